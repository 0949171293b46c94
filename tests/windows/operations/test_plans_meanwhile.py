"""Plans and batches, where they meet other changes."""

import pytest

from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.diagnosis.batch_progress import progress_of
from windows.models import Pipeline
from windows.operations import Only, finish_batch, plan_accept, plan_batch_cancel, plan_rerun, plan_waive, preview
from windows.operations.archiving import archive
from windows.refusal import Refusal


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr("windows.engine.batch_steps.STEP", 2)


def all_stale(world, *names):
    return plan_rerun(world.select(**dict.fromkeys(names, range(100))), world.now, only=Only.STALE)


def pair(world, hours=1, **fields):
    world.trigger("A")
    world.trigger("B", "A", **fields)
    world.tick(hours * HOUR)
    world.run_all()


def test_rerunning_all_stale_takes_in_a_window_that_was_running_when_the_plan_was_made(world):
    world.trigger("Balance", PREVIOUS_HOUR)
    world.tick(2 * HOUR)
    world.run_all()
    world.rerun("Balance", 0)
    world.run_all()
    world.tick(HOUR)
    running = world.claim()
    plan = all_stale(world, "Balance")
    world.finish(running)
    world.execute_plan(plan)
    assert world.run_all() == [("Balance", 1), ("Balance", 2)]
    assert world.stale() == set()


def test_a_plan_counts_a_running_dependent_among_what_will_be_stale(world):
    world.trigger("A")
    world.trigger("B", "A")
    world.tick(HOUR)
    world.finish(world.claim())
    running = world.claim()
    promised = operations.preview_rerun(world["A"], 0, world.now).left_stale
    world.rerun("A", 0)
    world.finish(running)
    world.run_all()
    assert world.named(promised) == world.stale() == {("B", 0)}


def test_a_failure_in_a_trigger_that_the_plan_does_not_name_does_not_hide_growth_into_it(world):
    world.trigger("A")
    world.trigger("B", "A", frequency="Day")
    world.trigger("C", "B", start=False, interval=12)
    world.tick(DAY)
    world.run_all()
    world.rerun("A", 0)
    world.run_all()
    world.start("C")
    world.tick()
    world.finish(world.claim(), FAILURE)
    plan = all_stale(world, "A", "B", "C")
    assert world.run_all() == [("C", 1)]
    with pytest.raises(Refusal, match="C has now run on the old data too"):
        world.execute_plan(plan)


def test_a_plan_is_refused_once_a_trigger_downstream_in_it_is_archived(world):
    pair(world)
    plan = plan_rerun(world.select(A=range(1)), world.now, downstream=True)
    archive([world["B"].pk], "tester", world.now)
    with pytest.raises(Refusal, match="B has been archived"):
        world.execute_plan(plan)


def test_a_batch_under_way_gives_no_run_to_a_trigger_that_has_been_archived(world, small_steps):
    pair(world, 2)
    batch = world.execute_plan(plan_rerun(world.select(A=range(2)), world.now, downstream=True))
    archive([world["B"].pk], "tester", world.now)
    finish_batch(batch)
    world.run_all()
    assert world.statuses("B") == 2 * ["succeeded"]
    [progress] = progress_of([batch])
    assert (progress.state, progress.fell_short) == ("finished", True)


@pytest.mark.parametrize("action", ["rerun", "waive"])
def test_a_plan_leaves_out_the_windows_that_a_batch_under_way_has_yet_to_reach(world, small_steps, action):
    world.trigger("A")
    world.tick(5 * HOUR)
    world.run_all(failing=[("A", index) for index in range(5)])
    windows = world.select(A=range(5))
    first = plan_rerun(windows, world.now) if action == "rerun" else plan_waive(windows, world.now, "Gone.")
    world.execute_plan(first)
    assert plan_rerun(windows, world.now, only=Only.FAILED).size == 0


def test_a_cascade_succeeds_though_a_running_window_of_its_plan_went_on_to_retry(world):
    world.trigger("A")
    world.trigger("B", "A", retry_count=1, retry_interval=HOUR / 2)
    world.tick(HOUR)
    world.finish(world.claim())
    running = world.claim()
    plan = plan_rerun(world.select(A=range(1)), world.now, downstream=True)
    world.finish(running, FAILURE)
    batch = world.execute_plan(plan)
    world.tick(HOUR / 2)
    assert world.run_all() == [("A", 0), ("B", 0)]
    assert not progress_of([batch])[0].fell_short


def test_a_batch_whose_run_was_waived_does_not_turn_green_when_that_window_is_rerun(world):
    pair(world)
    batch = world.execute_plan(plan_rerun(world.select(A=range(1)), world.now))
    world.waive("A", 0)
    world.rerun("A", 0)
    [progress] = progress_of([batch])
    assert (progress.succeeded, progress.waived, progress.fell_short) == (0, 1, True)


def test_a_second_cancel_of_a_batch_is_told_who_got_there_first(world):
    pair(world)
    batch = world.execute_plan(plan_rerun(world.select(A=range(1)), world.now))
    world.execute_plan(plan_batch_cancel(batch.pk, world.now))
    with pytest.raises(Refusal, match=f"tester has already cancelled batch {batch.pk}"):
        world.execute_plan(plan_batch_cancel(batch.pk, world.now))


def stale_then_other_input(world):
    """B is stale, as A was rerun, and so is C. X, which B does not need yet, ran after it."""
    world.trigger("A")
    world.trigger("B", "A")
    world.trigger("C", "B")
    world.tick(HOUR)
    world.run_all()
    world.trigger("X")
    world.tick(HOUR / 60)
    world.rerun("A", 0)
    world.run_all()


def test_accept_does_not_clear_what_a_dependency_added_after_its_plan_made_stale(world):
    stale_then_other_input(world)
    plan = plan_accept(world.select(B=range(1)), world.now)
    world.edit("B", needs=["A", "X"])
    with pytest.raises(Refusal, match="dependencies"):
        operations.accept(plan, "tester", world.now)


def test_an_acceptance_does_not_cover_what_a_later_dependency_upstream_makes_stale(world):
    stale_then_other_input(world)
    operations.accept(plan_accept(world.select(B=range(1), C=range(1)), world.now), "tester", world.now)
    world.edit("B", needs=["A", "X"])
    assert world.stale() == {("B", 0), ("C", 0)}


def test_moving_a_take_over_back_makes_stale_what_was_built_on_the_windows_that_now_run_here(world):
    world.trigger("A", start=False)
    world.trigger("B", "A")
    world.tick(2 * HOUR)
    world.start("A", first=START + 2 * HOUR)
    world.tick()
    assert world.run_all() == [("B", 0), ("B", 1)]
    world.start("A", first=START + HOUR)
    world.tick()
    assert world.run_all() == [("A", 1)]
    assert world.stale() == {("B", 1)}


def test_a_plan_gives_no_time_while_no_worker_serves_its_queue(world):
    world.trigger("A")
    world.tick(HOUR)
    world.run_all()
    Pipeline.objects.update(queue="gpu")
    world.edit("A")
    shown = preview(plan_rerun(world.select(A=range(1)), world.now), world.now)
    assert (shown.estimate, shown.is_stuck) == (None, True)
    assert "No worker serves the queue gpu, so the runs of A will wait for one." in shown.warnings


@pytest.mark.parametrize("stopped", ["A", "B"])
def test_a_plan_that_waits_for_maintenance_allows_for_it_and_calls_for_nobody(world, stopped):
    pair(world)
    world.rerun("A", 0)
    operations.stop([world[stopped].pk], "tester", world.now, until=world.now + DAY)
    shown = preview(plan_rerun(world.select(B=range(1)), world.now), world.now)
    assert not shown.is_stuck
    assert DAY <= shown.estimate < DAY + HOUR
    assert any("until 2026-03-02T01:00:00Z" in warning for warning in shown.warnings)
    assert not any("will not finish by itself" in warning for warning in shown.warnings)
