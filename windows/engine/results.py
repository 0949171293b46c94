"""Ending an attempt, and deciding what becomes of its run."""

from typing import Any, NamedTuple

from django.db.models import QuerySet

from windows.engine.dependency_check import DependencyChecker
from windows.engine.locks import LockedTriggers
from windows.engine.reruns import rerun_windows
from windows.engine.waiting import release_dependents
from windows.models import Attempt, Event, EventKind, Reason, Status, Trigger, Window
from windows.models.statements import add, compiled, update
from windows.runners.job import CANCELLED, Job, Outcome
from windows.timing import IndexSet

FREE_RETRIES = 3


class AttemptRef(NamedTuple):
    """What a `Job` says of its attempt, for those who have no job in hand."""

    trigger_id: int
    attempt_id: int
    token: int
    worker_id: int


class _LiveRun(NamedTuple):
    window_id: int
    position: int
    cancelling: bool
    next_batch_id: int | None
    failures: int
    losses: int


def record_result(held: LockedTriggers, attempt: Job | AttemptRef, outcome: Outcome) -> bool:
    """Hold the trigger and its dependents. The first result for an attempt stands; a later one gives False."""
    trigger_id, attempt_id = attempt.trigger_id, attempt.attempt_id
    if trigger_id not in held.graph or not (rows := _live_run(attempt_id, attempt.token)):
        return False
    trigger, run = held.graph[trigger_id], _LiveRun._make(rows[0])
    if outcome.reason in (Reason.WORKER_LOST, Reason.NOT_STARTED):
        remote = Attempt.objects.filter(pk=attempt_id, remote__isnull=False)
        if remote.exists():
            # The job runs on in its service. Unless another worker already has it, it is there to be picked up.
            remote.filter(worker=attempt.worker_id).update(adrift=True)
            return False
    update(Attempt, attempt_id, ended_at=held.now, **_result(outcome))
    held.to_fill.add(trigger_id)
    # A worker that picks up a remote job may find it cancelled, and not know that the cancel came from here.
    if run.cancelling and (outcome.status == Status.FAILED or outcome.reason == Reason.REMOTE):
        outcome = CANCELLED
    if outcome.status == Status.FAILED and not run.next_batch_id and _retry(held, trigger, run, outcome):
        return True
    update(Window, run.window_id, ended_at=held.now, since=held.now, cancelling=False, **_result(outcome))
    this = IndexSet.of([run.position])
    if run.next_batch_id:
        add(Trigger, trigger_id, "unmet_rows", -(outcome.status == Status.SUCCEEDED))  # as the rerun counts it back
        rerun_windows(held, trigger, [Window.objects.get(pk=run.window_id)], run.next_batch_id)
    elif outcome.status == Status.SUCCEEDED:
        release_dependents(held, trigger, this)
    elif outcome.status == Status.FAILED:
        Event.record(EventKind.FAILED, trigger, held.now, windows=this, detail=outcome.detail)
    return True


def _retry(held: LockedTriggers, trigger: Trigger, run: _LiveRun, outcome: Outcome) -> bool:
    idempotent = trigger.pipeline is not None and trigger.pipeline.idempotent
    if outcome.reason == Reason.NOT_STARTED:
        charge = {}
    elif outcome.reason == Reason.WORKER_LOST and idempotent and run.losses < FREE_RETRIES:
        charge = {"losses": run.losses + 1}
    elif run.failures < trigger.retry_count:
        charge = {"failures": run.failures + 1}
    else:
        return False
    if "failures" in charge and trigger.retry_interval:
        place = {"status": Status.RETRYING, "since": held.now, "wake_at": held.now + trigger.retry_interval}
    else:
        place = DependencyChecker().placement(trigger, run.position, held.now)
    update(Window, run.window_id, detail=outcome.detail, **charge, **place)
    return True


def _result(outcome: Outcome) -> dict[str, Any]:
    return {"status": outcome.status, "reason": outcome.reason, "detail": outcome.detail}


@compiled
def _live_run(attempt_id: int, token: int) -> QuerySet[Attempt, Any]:
    fields = ("id", "index", "cancelling", "next_batch", "failures", "losses")
    live = Attempt.objects.filter(pk=attempt_id, token=token, ended_at=None)
    return live.values_list(*(f"window__{name}" for name in fields))
