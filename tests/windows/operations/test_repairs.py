import json

import pytest

from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.engine.waiting import STEP
from windows.models import Event, Window
from windows.operations import Plan, plan_cancel, plan_rerun
from windows.refusal import Refusal
from windows.runners.job import CANCELLED
from windows.timing import IndexSet


@pytest.fixture
def loaded(world):
    """Three hours of Load, all succeeded."""
    world.trigger("Load")
    world.tick(3 * HOUR)
    world.run_all()
    return world


def test_a_rerun_is_a_new_run_of_the_same_window_and_keeps_the_old(loaded):
    old = loaded.window("Load", 1)
    loaded.rerun("Load", 1)
    new = loaded.window("Load", 1)
    assert (new.start, new.end, new.attempts) == (old.start, old.end, 0)
    assert new.run_id != old.run_id
    assert list(new.past_runs.values_list("run_id", "status")) == [(old.run_id, "succeeded")]
    assert [(event.kind, event.actor) for event in Event.about(loaded["Load"], 1)] == [("rerun", "tester")]


def test_a_double_click_makes_one_run_even_if_the_first_has_already_finished(loaded):
    seen = loaded.window("Load", 0).run_id
    operations.rerun(loaded["Load"], 0, "tester", loaded.now, seen)
    with pytest.raises(Refusal, match="rerun since you looked, by tester"):
        operations.rerun(loaded["Load"], 0, "colleague", loaded.now, seen)
    with pytest.raises(Refusal, match="already has an unfinished run"):
        operations.rerun(loaded["Load"], 0, "tester", loaded.now)
    loaded.run_all()
    with pytest.raises(Refusal, match="rerun since you looked"):
        operations.rerun(loaded["Load"], 0, "tester", loaded.now, seen)


def test_a_window_that_has_not_opened_cannot_be_rerun(loaded):
    with pytest.raises(Refusal, match="has not opened"):
        loaded.rerun("Load", 3)


def test_a_range_skips_and_lists_unfinished_windows(loaded):
    loaded.rerun("Load", 1)
    plan = plan_rerun(loaded.select(Load=range(10)), loaded.now)
    pk = loaded["Load"].pk
    assert (plan.windows, plan.skipped) == ({pk: IndexSet.of([0, 2])}, {pk: IndexSet.of([1])})
    assert Plan.from_json(json.loads(json.dumps(plan.to_json()))) == plan


def test_a_plan_is_refused_once_somebody_has_acted_on_its_windows(loaded):
    plan = plan_rerun(loaded.select(Load=range(3)), loaded.now)
    loaded.rerun("Load", 2)
    loaded.run_all()
    with pytest.raises(Refusal, match="Things have changed"):
        loaded.execute_plan(plan)
    assert loaded.statuses("Load") == 3 * ["succeeded"]


def test_a_plan_does_not_grow_to_take_in_windows_that_finished_later(loaded):
    plan = plan_rerun(loaded.select(Load=range(10)), loaded.now)
    loaded.tick(HOUR)
    loaded.run_all()
    loaded.execute_plan(plan)
    assert loaded.run_all() == [("Load", 0), ("Load", 1), ("Load", 2)]


def test_a_large_rerun_is_stored_whole_and_finished_by_the_tick(world):
    world.trigger("Chain", PREVIOUS_HOUR, start_time=START - (STEP + 5) * HOUR)
    world.tick()
    world.tick()
    Window.objects.update(status="succeeded", watch_trigger=None, wake_at=None)
    world.execute_plan(plan_rerun(world.select(Chain=range(STEP + 5)), world.now))
    assert world.statuses("Chain").count("succeeded") == 5
    world.tick()
    assert world.statuses("Chain") == ["queued"] + (STEP + 4) * ["waiting"]


def test_cancel_works_in_every_unfinished_status(world):
    world.trigger("Load", retry_count=1, max_concurrency=2, start_time=START - 4 * HOUR)
    world.trigger("Report", "Load", start_time=START - HOUR)
    world.tick()
    world.finish(world.claim(), FAILURE)
    job = world.claim()
    assert world.statuses("Load") + world.statuses("Report") == ["retrying", "running", "queued", "ready", "waiting"]
    world.execute_plan(plan_cancel(world.select(Load=range(4), Report=range(1)), world.now))
    world.finish(job, CANCELLED)
    world.tick(HOUR / 2)
    assert world.statuses("Load") + world.statuses("Report") == 5 * ["cancelled"]


def test_a_cancelled_job_holds_its_slot_until_it_has_ended_and_is_not_retried(world):
    world.trigger("Load", retry_count=1, max_concurrency=1)
    world.tick(2 * HOUR)
    job = world.claim()
    world.cancel("Load", 0)
    assert world.statuses("Load") == ["running", "ready"]
    with pytest.raises(Refusal, match="unfinished"):
        world.rerun("Load", 0)
    world.finish(job, FAILURE)
    assert world.statuses("Load") == ["cancelled", "queued"]


def test_a_job_that_succeeded_before_the_cancel_reached_it_has_succeeded(world):
    world.trigger("Load")
    world.tick(HOUR)
    job = world.claim()
    world.cancel("Load", 0)
    world.finish(job)
    assert world.statuses("Load") == ["succeeded"]


def test_cancelling_a_rerun_before_it_starts_lets_the_earlier_result_stand(loaded):
    first = loaded.window("Load", 0).run_id
    loaded.stop("Load")
    loaded.trigger("Report", "Load", windows=1)
    for _ in range(2):
        loaded.rerun("Load", 0)
        loaded.tick()
        assert loaded.statuses("Report") == ["waiting"]
        loaded.cancel("Load", 0)
        assert loaded.statuses("Report") == ["queued"]
    window = loaded.window("Load", 0)
    assert (window.status, window.run_id) == ("succeeded", first)
    assert list(window.past_runs.values_list("status", flat=True)) == ["cancelled", "cancelled"]


def test_a_window_from_before_a_take_over_counts_as_met_until_it_is_rerun(world):
    world.trigger("Load", start_time=START - DAY, start=False)
    world.start("Load", first=START - HOUR / 2)
    world.trigger("Day", "Load", start_time=START - DAY, interval=24)
    world.tick()
    world.execute_plan(plan_rerun(world.select(Load=range(3, 5)), world.now))
    assert world.run_all(failing=[("Load", 4)]) == [("Load", 23), ("Load", 3), ("Load", 4)]
    assert world.root_causes("Day", 0) == [("Load", 4, "failed")]
