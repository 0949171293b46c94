from datetime import timedelta

import pytest

from tests.support.world import DAY, HOUR, PREVIOUS_HOUR, START

WEEK, SECOND = 7 * DAY, timedelta(seconds=1)


@pytest.fixture
def blocked(world):
    world.trigger("Load", windows=1)
    world.trigger("Report", "Load", windows=1)
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    return world


def test_a_run_fails_after_waiting_seven_days(blocked):
    blocked.tick(WEEK - SECOND)
    assert blocked.statuses("Report") == ["waiting"]
    blocked.tick(SECOND)
    window = blocked.window("Report", 0)
    assert (window.status, window.reason, window.attempts) == ("failed", "dependency_timeout", 0)


def test_the_clock_runs_from_when_the_wait_began_not_from_window_time(world):
    world.trigger("Load", start_time=START - 30 * DAY, start=False)
    world.trigger("Report", "Load", start_time=START - 30 * DAY, windows=1)
    world.tick()
    world.tick(WEEK - SECOND)
    assert world.statuses("Report") == ["waiting"]


def test_the_clock_begins_again_when_the_trigger_is_started(blocked):
    blocked.stop("Report")
    blocked.tick(2 * WEEK)
    blocked.start("Report")
    blocked.tick(WEEK - SECOND)
    assert blocked.statuses("Report") == ["waiting"]
    blocked.tick(SECOND)
    assert blocked.statuses("Report") == ["failed"]


def test_an_edited_time_out_applies_to_runs_that_are_already_waiting(blocked):
    blocked.edit("Report", dependency_timeout=None)
    blocked.tick(2 * WEEK)
    assert blocked.statuses("Report") == ["waiting"]
    blocked.edit("Report", dependency_timeout=2 * WEEK + SECOND)
    blocked.tick()
    assert blocked.statuses("Report") == ["waiting"]
    blocked.tick(SECOND)
    assert blocked.statuses("Report") == ["failed"]


def test_a_run_behind_a_healthy_backlog_or_a_window_not_yet_due_does_not_time_out(world):
    world.trigger("Chain", PREVIOUS_HOUR, windows=3)
    world.trigger("Month", frequency="Month")
    world.trigger("Day", "Month", frequency="Day", windows=1)
    world.tick(DAY)
    world.claim()
    world.tick(WEEK)
    assert (world.statuses("Chain"), world.statuses("Day")) == (["running", "waiting", "waiting"], ["waiting"])
    assert world.window("Day", 0).wake_at == world.now + WEEK


def test_of_two_runs_at_their_deadline_only_the_one_behind_a_failure_times_out(world):
    world.trigger("Load", windows=2)
    world.trigger("Report", "Load", windows=2)
    world.tick(2 * HOUR)
    world.cancel("Load", 1)
    world.tick(WEEK)
    assert world.statuses("Report") == ["waiting", "failed"]


def test_rerunning_the_blocker_brings_back_what_timed_out_behind_it(blocked):
    blocked.tick(WEEK)
    blocked.rerun("Load", 0)
    assert blocked.run_all() == [("Load", 0), ("Report", 0)]
    assert blocked.window("Report", 0).past_runs.get().reason == "dependency_timeout"


@pytest.mark.parametrize(
    ("blocker", "cure"),
    [
        ({"start": False}, lambda world: world.start("Load")),
        ({"start": False}, lambda world: world.start("Load", first=START + HOUR)),
        ({"windows": 0}, lambda world: world.edit("Load", end_time=START + HOUR)),
        ({"windows": 0}, lambda world: world.edit("Report", needs=[])),
    ],
    ids=["a start", "a take-over", "a later end", "a removed dependency"],
)
def test_whatever_removes_a_blocker_brings_back_what_timed_out(world, blocker, cure):
    world.trigger("Load", **{"windows": 1} | blocker)
    world.trigger("Report", "Load", windows=1)
    world.trigger("Mail", "Report", windows=1)
    world.tick(HOUR)
    world.tick(WEEK)
    assert world.statuses("Report") == world.statuses("Mail") == ["failed"]
    cure(world)
    world.tick()
    assert world.run_all()[-2:] == [("Report", 0), ("Mail", 0)]
