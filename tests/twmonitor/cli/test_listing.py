import json

import pytest

from tests.support.world import DAY, HOUR, START
from twmonitor.cli.listing import STATUSES
from windows.models import Status


@pytest.fixture
def story(world):
    world.trigger("Load")
    world.trigger("Sum", "Load", interval=2)
    world.tick(4 * HOUR)
    world.run_all(failing=[("Load", 2)])


def listed(cli, *arguments):
    runs = json.loads(cli("runs", "--json", *arguments).stdout)
    return " ".join(f"{run['trigger']}{run['window_start'][12]}" for run in runs)


@pytest.mark.usefixtures("story")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "Sum2 Load3 Load2 Sum0 Load1 Load0"),
        ("--limit 2", "Sum2 Load3"),
        ("--trigger sum", "Sum2 Sum0"),
        ("--status FAILED --status waiting", "Sum2 Load2"),
        ("--from 2026-03-01T01:30 --to 2026-03-01T03:30", "Load2 Sum0 Load1"),
        ("--trigger Load --from 2026-03-01T01:30 --to 2026-03-01T03:30", "Load2 Load1"),
        ("--from 0001-01-01 --to 9999-12-31 --status failed", "Load2"),
        ("--status running", ""),
    ],
)
def test_runs_are_filtered_and_listed_newest_first(cli, arguments, expected):
    assert listed(cli, *arguments.split()) == expected


def test_a_date_is_read_in_each_triggers_own_zone(cli, world):
    world.trigger("Tokyo", frequency="Day", time_zone="Asia/Tokyo", start_time=START - 9 * HOUR)
    world.trigger("London", frequency="Day")
    world.tick(4 * DAY)
    runs = json.loads(cli("runs", "--json", "--from", "2026-03-02", "--to", "2026-03-03").stdout)
    assert [run["window_start"] for run in runs] == ["2026-03-02T00:00:00Z", "2026-03-01T15:00:00Z"]


def test_the_table_says_when_it_leaves_rows_out_and_json_leaves_none_out(cli, world):
    world.trigger("Load")
    world.tick(60 * HOUR)
    result = cli("runs")
    assert len(result.stdout.splitlines()) == 51
    assert "--limit" in result.stderr
    assert len(listed(cli).split()) == 60


def test_every_status_can_be_asked_for():
    assert list(STATUSES) == Status.values


@pytest.mark.usefixtures("story")
def test_triggers_are_listed_with_their_counts(cli):
    load, total = json.loads(cli("triggers", "--json").stdout)
    assert load["windows"] == {"succeeded": 3, "failed": 1, "cancelled": 0, "unfinished": 0}
    assert total["depends_on"] == ["Load"]
    row = " ".join(cli("triggers").stdout.splitlines()[2].split())
    assert row == "Sum Started 2 hours 1 0 0 0 1 blocked 2026-03-01T06:00:00Z Load"


@pytest.mark.usefixtures("story")
def test_runs_mark_stale_and_waived_windows_and_say_why_one_waits(cli, world):
    assert "Waiting for Load 2026-03-01T02:00:00Z, which failed." in cli("runs", "--status", "waiting").stdout
    world.waive("Load", 2)
    world.tick(HOUR / 2)
    world.rerun("Load", 0)
    world.run_all()
    table = cli("runs").stdout
    assert table.count("succeeded (stale)") == table.count("succeeded (waived)") == 1
    assert listed(cli, "--stale") == "Sum0"
    assert [each["stale"] for each in json.loads(cli("triggers", "--json").stdout)] == [0, 1]
    assert "1 ran again since" in cli("explain", "Sum", "2026-03-01").stdout


def test_an_empty_database_lists_nothing(cli):
    assert cli("triggers").stdout == cli("runs", "--from", "now").stdout == listed(cli) == ""
