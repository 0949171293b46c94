import json
from datetime import timedelta

from windows.timing import parse_time

UTC_START, LOCAL = "2026-02-28T23:00:00Z", "2026-03-01T00:00:00+01:00 to 2026-04-01T00:00:00+02:00"


def test_a_local_month_is_printed_on_its_own_calendar_and_json_stays_in_utc(cli, world):
    world.trigger("Close", frequency="Month", time_zone="Europe/Berlin", start_time=parse_time(UTC_START))
    world.tick(timedelta(days=32))
    world.run_all(failing=[("Close", 0)])

    assert LOCAL.replace(" to ", "  ") in cli("runs").stdout
    assert LOCAL in cli("explain", "Close", LOCAL.split()[0]).stdout
    assert LOCAL in cli("rerun", "Close", "--only", "failed", "--dry-run").stdout
    incidents = cli("incidents").stdout
    assert "Close 2026-03-01 (Europe/Berlin), which failed" in incidents
    assert f"twmonitor logs Close {LOCAL.split()[0]}" in incidents
    assert json.loads(cli("runs", "--json").stdout)[0]["window_start"] == UTC_START

    world.waive("Close", 0)
    assert LOCAL in cli("status").stdout
    assert LOCAL.split()[0] in cli("audit").stdout
