from datetime import timedelta

import pytest

from tests.support.world import FAILURE, HOUR, PREVIOUS_HOUR, START
from windows.diagnosis.redaction import overrides_of, redact_detail
from windows.diagnosis.stalls import stall_of
from windows.engine import batch_steps, waiting
from windows.models import Attempt, Batch, Event, Graph, Pipeline, Scheduler, Worker
from windows.operations import Only, plan_batch_cancel, plan_rerun
from windows.operations.editing import editing
from windows.operations.previews import preview
from windows.refusal import Refusal

PARAMETERS = {"mode": "daily", "limit": 5}
SECURE = {"type": "SecureString", "value": "correct horse"}


def rerun(world, options=None, **ranges):
    return world.execute_plan(plan_rerun(world.select(**ranges), world.now, **options or {}))


def given(job):
    return {name: parameter.value for name, parameter in job.parameters.items()}


def run_one(world):
    world.finish(job := world.claim())
    return world.window_of(job), given(job)


def test_a_value_reaches_that_run_and_its_retries_and_no_other(world):
    world.trigger("Load", PREVIOUS_HOUR, parameters=PARAMETERS, retry_count=1, retry_interval=timedelta(0))
    world.trigger("Sum", "Load", interval=2, parameters=PARAMETERS)
    world.tick(2 * HOUR)
    world.run_all()
    rerun(world, {"downstream": True, "parameters": {"mode": "@utcNow()", "limit": "7"}}, Load=range(1))
    world.finish(first := world.claim(), FAILURE)
    values = {"mode": "@utcNow()", "limit": 7}
    assert given(first) == Attempt.objects.latest("pk").parameters == values
    assert [run_one(world) for _ in range(3)] == [
        (("Load", 0), values),
        (("Load", 1), PARAMETERS),
        (("Sum", 0), PARAMETERS),
    ]
    world.rerun("Load", 0)
    assert run_one(world) == (("Load", 0), PARAMETERS)
    assert world.window("Load", 0).past_runs.latest("pk").overrides == values


def test_values_reach_every_step_of_a_batch_and_go_with_a_cancelled_rerun(world, monkeypatch):
    monkeypatch.setattr(batch_steps, "STEP", 2)
    world.trigger("Load", parameters=PARAMETERS)
    world.tick(4 * HOUR)
    world.run_all()
    batch = rerun(world, {"parameters": {"mode": "full"}}, Load=range(4))
    world.tick()
    assert [run_one(world)[1]["mode"] for _ in range(3)] == ["full"] * 3
    world.execute_plan(plan_batch_cancel(batch.pk, world.now))
    assert world.window("Load", 3).overrides is None


def test_windows_of_one_batch_share_a_job_only_if_they_were_given_the_same_values(world):
    trigger = world.trigger("Load", PREVIOUS_HOUR, parameters=PARAMETERS, idempotent=True)
    with editing(world.now) as edit:
        Pipeline.objects.update(max_windows=10)
        edit.changed([trigger.pk])
    world.tick(5 * HOUR)
    world.run_all()
    rerun(world, {"downstream": True, "parameters": {"mode": "full"}}, Load=range(2))
    assert [run_one(world) for _ in range(2)] == [
        (("Load", 0), PARAMETERS | {"mode": "full"}),
        (("Load", 2), PARAMETERS),
    ]
    assert world.statuses("Load") == ["succeeded"] * 5


def test_a_secure_or_undeclared_parameter_is_refused_even_if_it_became_so_after_the_plan(world):
    world.trigger("Load", parameters={"mode": "daily", "key": SECURE, "login": {"user": "a", "password": SECURE}})
    world.trigger("Other")
    world.tick(HOUR)
    world.run_all()
    for parameters in ({"key": "hunter2"}, {"login": '{"password": "hunter2"}'}):
        with pytest.raises(Refusal, match="is secure") as refusal:
            rerun(world, {"parameters": parameters}, Load=range(1))
        assert "hunter2" not in str(refusal.value)
    with pytest.raises(Refusal, match='Other: There is no parameter "mode"'):
        rerun(world, {"parameters": {"mode": "full"}}, Load=range(1), Other=range(1))
    plan = plan_rerun(world.select(Load=range(1)), world.now, parameters={"mode": "full"})
    for declared, message in (({"mode": SECURE}, "is secure"), ({}, "no longer has")):
        world.edit("Load", parameters=declared)
        with pytest.raises(Refusal, match=message):
            world.execute_plan(plan)
    assert not Batch.objects.exists()


def test_a_value_is_audited_and_masked_once_its_parameter_is_made_secure(world):
    world.trigger("Load", parameters=PARAMETERS)
    world.tick(HOUR)
    world.run_all()
    rerun(world, {"parameters": {"mode": "hunter2"}, "reason": "A fix."}, Load=range(1))
    event = Event.objects.get(kind="rerun")
    assert redact_detail(Graph.load(), event) == 'A fix.\nParameter mode = "hunter2"'
    world.edit("Load", parameters={"mode": SECURE})
    assert redact_detail(Graph.load(), event) == "A fix.\nParameter mode = ********"
    assert overrides_of(world["Load"], world.window("Load", 0)) == {"mode": "********"}
    assert "hunter2" in world.claim().secure_values()


@pytest.mark.parametrize("slots", [1, 4])
def test_newest_first_holds_across_a_batchs_steps_and_live_windows_still_go_first(world, monkeypatch, slots):
    monkeypatch.setattr(batch_steps, "STEP", 3)
    world.trigger("Load", start=False, max_concurrency=slots)
    world.tick(10 * HOUR)
    world.start("Load", START + 10 * HOUR)
    rerun(world, {"only": Only.MISSING, "newest_first": True}, Load=range(10))
    ran = []
    for turn in range(11):
        job = world.claim()
        world.tick(HOUR if turn == 4 else timedelta(0))
        world.finish(job)
        ran.append(world.window_of(job)[1])
    assert ran == [9, 8, 7, 6, 5, 10, 4, 3, 2, 1, 0]


def test_newest_first_holds_for_more_than_a_step_of_runs_that_wait_for_one_window(world, monkeypatch):
    world.trigger("Day", interval=6)
    world.trigger("Load", "Day", max_concurrency=2)
    world.tick(6 * HOUR)
    world.run_all()
    monkeypatch.setattr(waiting, "STEP", 2)
    rerun(world, {"downstream": True, "newest_first": True}, Day=range(1))
    assert world.run_all()[:3] == [("Day", 0), ("Load", 5), ("Load", 4)]


def test_a_chain_cannot_run_newest_first(world):
    world.trigger("Load")
    world.trigger("Balance", "Load", PREVIOUS_HOUR)
    world.tick(2 * HOUR)
    world.run_all()
    options = {"downstream": True, "newest_first": True}
    with pytest.raises(Refusal, match="Balance depends on its own earlier windows"):
        rerun(world, options, Load=range(2))
    rerun(world, options | {"leave_out": [world["Balance"].pk]}, Load=range(2))
    assert world.run_all() == [("Load", 1), ("Load", 0)]


def test_a_batch_has_stalled_only_when_none_of_it_can_go_on(world):
    world.trigger("Load")
    world.trigger("Sum", "Load")
    world.tick(2 * HOUR)
    world.run_all()
    batch = rerun(world, {"downstream": True}, Load=range(2))
    world.finish(world.claim(), FAILURE)
    assert stall_of(batch, world.now) is None
    world.run_all()
    assert "waits for Load" in stall_of(batch, world.now).why
    world.rerun("Load", 0)
    assert stall_of(batch, world.now) is None
    world.stop("Load")
    assert not stall_of(batch, world.now).needs_process


def test_a_batch_that_waits_for_a_retry_has_stalled_if_no_scheduler_runs(world):
    world.trigger("Load", retry_count=1, retry_interval=HOUR)
    world.tick(HOUR)
    world.run_all()
    batch = rerun(world, Load=range(1))
    world.finish(world.claim(), FAILURE)
    assert "No scheduler" in stall_of(batch, world.now).why
    Scheduler.objects.create(host="here", pid=1)
    assert stall_of(batch, world.now) is None


def test_a_running_job_is_progress_only_while_some_worker_lives(world):
    world.trigger("Load")
    world.tick(HOUR)
    world.run_all()
    batch = rerun(world, Load=range(1))
    world.claim()
    Worker.objects.update(stopping=True)
    assert stall_of(batch, world.now) is None
    Worker.objects.update(ended=True)
    assert stall_of(batch, world.now).needs_process


def test_a_backfill_that_begins_within_a_day_warns_of_the_hours_that_it_leaves_out(world):
    world.trigger("Load", start=False, idempotent=True)
    world.trigger("Daily", "Load", interval=24, start=False, idempotent=True)
    world.tick(48 * HOUR)
    world.start("Load", world.now)
    world.start("Daily", world.now)

    def warnings(first):
        hours = world.select(Load=range(first, 48))
        plan = plan_rerun(hours, world.now, only=Only.MISSING, downstream=True, include_elsewhere=True)
        shown = preview(plan, world.now)
        world.execute_plan(plan)
        world.run_all()
        return shown.warnings

    [warning] = warnings(19)
    assert "Daily will not wait for 19 windows of Load that never ran here, from 2026-03-01T00:00:00Z" in warning
    assert "will not wait for 12 windows" in warnings(12)[0]
    assert warnings(0) == []
