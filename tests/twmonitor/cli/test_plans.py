import json

import pytest

from tests.support.world import HOUR


@pytest.fixture(autouse=True)
def story(world):
    """Load's third hour has failed, and Sum's second window waits for it."""
    world.trigger("Load")
    world.trigger("Sum", "Load", interval=2, dependency_timeout=HOUR / 4)
    world.trigger("Other")
    world.tick(4 * HOUR)
    world.run_all(failing=[("Load", 2), ("Other", 0), ("Other", 3)])


def counts(selection):
    return {each["trigger"]: each["windows"] for each in selection}


def test_all_failures_since_a_time_are_rerun_and_a_script_may_find_none(cli, world):
    command = ("rerun", "--all", "--only", "failed", "--from", "2026-03-01T01:00")
    assert "Rerun 2 windows?" in cli(*command, code=1).stderr
    cli(*command, "--yes")
    assert sorted(world.run_all()) == [("Load", 2), ("Other", 3), ("Sum", 1)]
    assert "nothing to rerun" in cli(*command, "--yes").stdout
    assert "nothing to rerun" in cli(*command, code=1).stderr


def test_downstream_is_asked_about_even_for_one_window(cli, world):
    command = ("rerun", "Load", "2026-03-01", "--downstream")
    assert "not marked idempotent" in cli(*command, code=1).stderr
    plan = json.loads(cli(*command, "--cap", "1", "--yes", "--json").stdout)
    assert (counts(plan["selected"]), counts(plan["downstream"]), plan["cap"]) == ({"Load": 1}, {"Sum": 1}, 1)
    assert world.run_all() == [("Load", 0), ("Sum", 0)]


def test_a_plan_names_the_live_windows_that_it_holds_up(cli):
    plan = json.loads(cli("rerun", "Load", "--from", "2026-03-01T03:00", "--dry-run", "--json").stdout)
    assert (counts(plan["held_up"]), plan["batch"]) == ({"Sum": 1}, None)


def test_a_single_rerun_says_what_it_brought_back(cli, world):
    world.tick(HOUR / 2)
    assert world.statuses("Sum") == ["succeeded", "failed"]
    assert "Brought back 1 window" in cli("rerun", "Load", "2026-03-01T02:00").stdout
    assert world.statuses("Sum") == ["succeeded", "waiting"]


def test_a_waiver_says_which_windows_will_open_as_waived(cli, world):
    world.stop("Load")
    world.tick(2 * HOUR)
    result = cli("waive", "Load", "2026-03-01", "--to", "2026-03-02", "--reason", "Gone.", "--yes")
    assert "2 windows not opened yet will open as waived" in result.stdout
    world.start("Load")
    world.tick()
    assert world.statuses("Load") == ["succeeded"] * 6


@pytest.mark.parametrize(
    "command", ["accept Sum 2026-03-01", "accept --all --yes", "rerun Sum --only stale --yes"], ids=str
)
def test_a_stale_window_is_accepted_or_rerun(cli, world, command):
    world.tick(HOUR / 10)
    world.rerun("Load", 0)
    world.run_all()
    cli(*command.split(), "--dry-run")
    assert world.stale() == {("Sum", 0)}
    cli(*command.split())
    assert world.run_all() == ([("Sum", 0)] if "rerun" in command else [])
    assert not world.stale()


@pytest.mark.parametrize(
    "command",
    [
        "rerun",
        "rerun Load",
        "rerun --all --yes",
        "rerun Load --all --only failed",
        "rerun Load 2026-03-01 --from 2026-03-01",
        "rerun Load --only failed --json",
        "cancel Load --yes",
        "waive Load 2026-03-01T02:00",
    ],
)
def test_an_unclear_selection_is_bad_usage_and_changes_nothing(cli, world, command):
    cli(*command.split(), code=2)
    assert world.run_all() == []


def test_rerunning_one_success_says_what_goes_stale_and_that_it_may_duplicate_data(cli, world):
    result = cli("rerun", "Load", "2026-03-01T00:00")
    assert "That leaves stale 1 window of Sum." in result.stdout
    assert "Load has already run this window" in result.stderr
    assert "duplicate" not in cli("rerun", "Other", "2026-03-01T00:00").stderr  # it had failed


def test_a_range_lists_the_waivers_that_it_leaves_and_the_flag_that_undoes_them(cli, world):
    world.waive("Other", 0)
    command = ("rerun", "Other", "2026-03-01", "--to", "2026-03-01T02:00", "--yes")
    assert "leaves out 1 waived window. --include-waived" in cli(*command).stdout
    assert world.run_all() == [("Other", 1)]
    cli(*command, "--include-waived")
    assert world.run_all() == [("Other", 0), ("Other", 1)]


def test_what_ran_elsewhere_is_listed_apart_goes_stale_and_runs_only_when_included(cli, world):
    world.trigger("Export", "Other", start=False)
    world.start("Export", world.now)
    command = ("rerun", "Other", "2026-03-01T01:00", "--downstream", "--yes", "--json")
    plan = json.loads(cli(*command).stdout)
    assert (plan["windows"], counts(plan["elsewhere"]), counts(plan["left_stale"])) == (1, *2 * [{"Export": 1}])
    world.run_all()
    [stale] = json.loads(cli("runs", "--stale", "--json").stdout)
    assert (stale["trigger"], stale["stale"], stale["reason"], stale["run_id"]) == ("Export", True, "elsewhere", "")
    assert "1 ran again since" in cli("explain", "Export", "2026-03-01T01:00").stdout
    cli(*command, "--include-elsewhere")
    assert (world.run_all(), world.stale()) == ([("Other", 1), ("Export", 1)], set())


@pytest.mark.parametrize("command", ["rerun", "cancel", "waive --reason why", "invalidate --reason why"])
def test_a_repair_of_times_before_the_start_says_so(cli, command):
    refused = cli(*command.split(), "Load", "2025-01-01", "--to", "2025-02-01", code=1)
    assert "no window lies in those times" in refused.stderr
