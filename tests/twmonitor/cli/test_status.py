import json
from datetime import timedelta

from monitoring.incidents import actions
from tests.support.world import HOUR
from windows import operations


def test_status_is_current_with_no_scheduler_and_says_who_did_what(cli, world):
    for name in ("Load", "Export", "Import"):
        world.trigger(name, annotations=[name.lower()])
    world.tick(2 * HOUR)
    world.run_all(failing=[("Load", 0), ("Export", 0)])
    world.waive("Export", 0)
    ids = [world["Export"].pk, world["Import"].pk]
    operations.stop(ids, "ada", world.now, until=world.now + HOUR, reason="New disks")
    [incident] = json.loads(cli("status", "--json").stdout)["incidents"]
    actions.mute(incident["id"], world.now + HOUR, "grace", world.now)
    told = cli("status").stdout
    assert "no open incident, 1 muted. 1 of 3 triggers started.\nNo scheduler is running" in told
    assert "Muted by grace until 2026-03-01T03:00:00Z" in told
    assert "Export, Import: under maintenance by ada" in told
    assert "until 2026-03-01T03:00:00Z: New disks" in told
    assert "by tester: The source is gone." in told
    assert "Load" not in cli("status", "--annotation", "Export").stdout
    assert 'Did you mean "export"' in cli("status", "--annotation", "exprot", code=1).stderr


def test_a_storm_is_cut_to_ten_lines_and_a_count(cli, world):
    for number in range(12):
        world.trigger(f"T{number}")
    world.tick(HOUR + timedelta(minutes=1))
    world.run_all(failing=[(f"T{number}", 0) for number in range(12)])
    told = cli("status").stdout
    assert told.count(" failed") == 10
    assert "And 2 more: `twmonitor incidents`" in told


def test_archived_triggers_are_listed_only_when_asked_for(cli, world):
    world.trigger("Old", start=False, archived_at=world.now)
    assert json.loads(cli("triggers", "--json").stdout) == []
    assert "1 archived trigger" in cli("triggers").stderr
    assert "Archived" in cli("triggers", "--archived").stdout
