"""Pools and queues."""

from collections import Counter

import pytest

from tests.support.world import DAY, HOUR, START
from windows.diagnosis import StatusSnapshot, explain_status
from windows.diagnosis.forecast import forecasts
from windows.models import Window
from windows.operations import plan_rerun


def reason(world, name, index):
    return explain_status(StatusSnapshot(world.now), world[name], index, world.window(name, index))


def test_a_full_pool_holds_up_its_own_runs_and_nothing_else(world):
    world.pool("erp", 3)
    for name, pool in [("A", "erp"), ("B", "erp"), ("Free", "")]:
        world.trigger(name, pool=pool)
    world.tick(4 * HOUR)
    jobs = list(iter(world.claim, None))
    assert Counter(job.pipeline.pool for job in jobs) == {"erp": 3, "": 4}
    assert reason(world, "A", 3) == "Waiting for the pool erp, which is full at 3 jobs."
    world.finish(next(job for job in jobs if job.pipeline.pool))
    assert len(list(iter(world.claim, None))) == 1


def test_a_worker_takes_only_the_runs_of_its_queues(world):
    world.trigger("Cloud")
    world.trigger("Erp", queue="onprem")
    world.tick(HOUR)
    assert reason(world, "Erp", 0) == "No worker serves onprem."
    onprem = world.new_worker("onprem")
    assert [job.trigger_name for job in iter(lambda: world.claim(onprem), None)] == ["Erp"]
    assert world.run_all() == [("Cloud", 0)]


@pytest.mark.parametrize("is_served", [True, False])
def test_a_backlog_leaves_a_pools_next_place_to_a_newly_due_window_on_another_queue(world, is_served):
    world.pool("erp", 1)
    world.trigger("History", start_time=START - DAY, windows=24, pool="erp")
    world.trigger("Live", pool="erp", queue="onprem")
    onprem = world.new_worker("onprem" if is_served else "other")
    world.tick()
    job = world.claim()
    world.tick(HOUR)
    world.finish(job)
    assert (world.claim() or world.claim(onprem)).trigger_name == ("Live" if is_served else "History")


def test_the_forecast_allows_for_a_shared_pool(world):
    world.pool("erp", 2)
    for name in "AB":
        world.trigger(name, start_time=START - DAY, windows=11, pool="erp")
    world.tick()
    jobs = [world.claim(), world.claim()]
    world.tick(HOUR)
    for job in jobs:
        world.finish(job)
    assert {each.clears_at for each in forecasts(StatusSnapshot(world.now)).values()} == {world.now + 10 * HOUR}


def test_two_weeks_are_rerun_two_at_a_time_while_live_windows_start_on_time(world, monkeypatch):
    monkeypatch.setattr("windows.engine.batch_steps.STEP", 100)
    hours = 14 * 24
    world.trigger("Load", start_time=START - hours * HOUR, max_concurrency=4)
    world.tick()
    Window.objects.update(status="succeeded")
    world.execute_plan(plan_rerun(world.select(Load=range(hours)), world.now, cap=2))
    rerun, running = [], []
    while len(rerun) < hours:
        if len(rerun) % 50 == 0:
            world.tick(HOUR)
            live = world.claim()
            assert live.window.end == world.now
            world.finish(live)
        running += iter(world.claim, None)
        assert len(running) == min(2, hours - len(rerun))
        rerun.append(world.window_of(running[0])[1])
        world.finish(running.pop(0))
    assert rerun == list(range(hours))
