from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.diagnosis.batch_progress import progress_of, running_batches
from windows.engine.waiting import STEP
from windows.models import Batch, Window
from windows.operations import Only, plan_batch_cancel, plan_rerun, preview
from windows.runners.job import CANCELLED


def cascade(world, **ranges):
    return plan_rerun(world.select(**ranges), world.now, downstream=True)


def test_one_action_repairs_a_chain_that_has_been_stuck_for_twenty_days(world):
    world.trigger("Balance", ("self", "-06:00:00"), interval=6)
    world.tick(6 * HOUR)
    world.run_all(failing=[("Balance", 0)])
    for _ in range(20):
        world.tick(DAY)
    assert world.statuses("Balance") == 53 * ["failed"] + 28 * ["waiting"]
    assert world.root_causes("Balance", 80) == world.root_causes("Balance", 30) == [("Balance", 0, "failed")]
    world.rerun("Balance", 0)
    assert world.run_all() == [("Balance", index) for index in range(81)]


def test_a_cascade_holds_every_later_day_of_a_cumulative_trigger_and_all_that_they_feed(world):
    world.trigger("Total", ("self", "-1.00:00:00"), frequency="Day")
    world.trigger("Pair", "Total", frequency="Day", interval=2)
    world.trigger("Unrelated", frequency="Day")
    world.tick(6 * DAY)
    world.run_all()
    plan = cascade(world, Total=range(3, 4))
    assert world.named(plan.downstream) == {("Total", 4), ("Total", 5), ("Pair", 1), ("Pair", 2)}
    world.execute_plan(plan)
    ran = world.run_all()
    assert sorted(ran) == sorted(world.named(plan.everything))
    assert ran.index(("Total", 3)) < ran.index(("Pair", 1))
    assert ran[-2:] == [("Total", 5), ("Pair", 2)]
    assert world.stale() == set()


def test_a_cascade_stops_at_a_waived_window(world):
    world.trigger("Chain", PREVIOUS_HOUR)
    world.tick(4 * HOUR)
    world.waive("Chain", 2)
    world.run_all()
    assert world.named(cascade(world, Chain=range(1)).downstream) == {("Chain", 1)}


def test_a_running_window_gets_its_new_run_as_the_old_ends_and_releases_nothing_between(world):
    world.trigger("A")
    world.trigger("B", "A")
    world.trigger("C", "B")
    world.tick(HOUR)
    world.finish(world.claim())
    running = world.claim()
    world.execute_plan(cascade(world, A=range(1)))
    world.finish(running)
    assert world.statuses("B") + world.statuses("C") == ["waiting", "waiting"]
    assert world.run_all() == [("A", 0), ("B", 0), ("C", 0)]


def test_only_failed_leaves_the_rest_alone(world):
    world.trigger("Load")
    world.tick(4 * HOUR)
    world.run_all(failing=[("Load", 1), ("Load", 3)])
    plan = plan_rerun(world.select(Load=range(3)), world.now, only=Only.FAILED)
    assert (world.named(plan.windows), plan.skipped) == ({("Load", 1)}, {})


def test_a_batchs_cap_holds_across_triggers_and_leaves_room_for_live_windows(world):
    world.trigger("A")
    world.trigger("B")
    world.tick(3 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(A=range(3), B=range(3)), world.now, cap=2))
    jobs = [world.claim(), world.claim()]
    assert world.claim() is None
    world.tick(HOUR)
    assert sorted(world.run_all()) == [("A", 3), ("B", 3)]
    done = 0
    while jobs:
        world.finish(jobs.pop())
        world.tick()
        jobs += filter(None, [world.claim(), world.claim()])
        assert len(jobs) <= 2
        done += 1
    assert done == 6


def test_a_capped_batch_does_not_hold_up_a_later_one(world):
    world.trigger("Load", max_concurrency=3)
    world.tick(8 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(Load=range(6)), world.now, cap=1))
    world.execute_plan(plan_rerun(world.select(Load=range(6, 8)), world.now))
    assert world.statuses("Load") == ["queued"] + 5 * ["ready"] + 2 * ["queued"]


def test_a_window_of_a_cancelled_batch_runs_when_it_is_rerun_later(world):
    world.trigger("Load")
    world.tick(4 * HOUR)
    world.run_all()
    batch = world.execute_plan(plan_rerun(world.select(Load=range(4)), world.now))
    world.finish(world.claim(), FAILURE)
    running = world.claim()
    [progress] = progress_of(running_batches())
    assert (progress.state, progress.done, progress.runs) == ("running", 1, {"failed": 1, "running": 1, "queued": 2})
    world.execute_plan(plan_batch_cancel(batch.pk, world.now))
    world.finish(running, CANCELLED)
    assert world.statuses("Load") == ["failed", "cancelled", "succeeded", "succeeded"]
    assert (running_batches(), progress_of([Batch.objects.get(pk=batch.pk)])[0].state) == ([], "cancelled")
    for index in (1, 3):
        world.rerun("Load", index)
    assert world.run_all() == [("Load", 1), ("Load", 3)]


def test_cancelling_a_large_batch_drops_what_it_has_not_reached(world):
    world.trigger("Load", start_time=START - (STEP + 5) * HOUR)
    world.tick()
    world.tick()
    Window.objects.update(status="succeeded")
    batch = world.execute_plan(plan_rerun(world.select(Load=range(STEP + 5)), world.now))
    operations.finish_batch(world.execute_plan(plan_batch_cancel(batch.pk, world.now)))
    world.tick()
    assert set(world.statuses("Load")) == {"succeeded"}


def test_a_preview_gives_the_time_the_live_windows_held_up_and_the_risk_of_duplicates(world):
    world.trigger("Balance", PREVIOUS_HOUR)
    world.trigger("Safe", "Balance", idempotent=True, windows=3)
    world.tick(3 * HOUR)
    while job := world.claim():
        world.traveller.shift(HOUR / 6)
        world.finish(job)
    found = preview(cascade(world, Balance=range(1)), world.now - HOUR / 6)
    assert found.estimate == 4 * HOUR / 6
    assert world.named(found.held_up) == {("Balance", 3)}
    assert [warning.split()[0] for warning in found.warnings] == ["Balance"]


def test_an_archived_trigger_is_neither_stale_nor_rerun(world):
    world.trigger("Load")
    world.trigger("Old", "Load")
    world.tick(HOUR)
    world.run_all()
    world.stop("Old")
    world.edit("Old", archived_at=world.now)
    plan = cascade(world, Load=range(1), Old=range(1))
    assert world.named(plan.everything) == {("Load", 0)}
    world.execute_plan(plan)
    assert (world.run_all(), world.stale()) == ([("Load", 0)], set())
