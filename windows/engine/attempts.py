"""Beginning an attempt of a trigger's best queued run, and storing its output. `results` ends it."""

from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Length

from windows import clock
from windows.definitions.parameters import MASK, Parameter, evaluate
from windows.engine import transitions
from windows.engine.dependency_check import DependencyChecker
from windows.engine.locks import LockedTriggers
from windows.engine.staleness import mark_dependents_outdated
from windows.models import Attempt, LogChunk, Reason, Status, Trigger, Window
from windows.models.process import new_token
from windows.models.statements import compiled, insert
from windows.runners.job import Job, Outcome
from windows.runners.output import HEAD, TAIL, Chunk
from windows.runners.remote import MAY_BE_RUNNING
from windows.timing import Span

# It adds nothing if the database does not know the attempt, whose id may by now be another's.
_INSERT_CHUNK = (
    'INSERT INTO windows_logchunk (attempt_id, "position", data) '
    "SELECT id, %s, %s FROM windows_attempt WHERE id = %s AND token = %s ON CONFLICT DO NOTHING"
)


def start_next_attempt(held: LockedTriggers, trigger: Trigger, worker_id: int) -> Job | None:
    if not (rows := _next_queued(trigger.pk)):
        return None
    [(window_id, index, run_id, attempts, reruns)] = rows
    # Read after the lock is held, so that no attempt seems to begin before what it needed had ended.
    now = clock.now()
    if blocker := DependencyChecker().blocker(trigger, index):
        transitions.wait_or_ready(trigger, window_id, blocker, now)
        held.to_fill.add(trigger.pk)
        return None
    if trigger.pipeline is None:
        raise LookupError(f'its pipeline "{trigger.pipeline_name}" is not defined.')
    window = trigger.grid.window(index)
    parameters, fault = _parameters(trigger, window, now)
    if attempts or reruns or index < trigger.needed_early_until:
        mark_dependents_outdated(trigger, index, now, is_rerun=bool(reruns))
    transitions.start(window_id, attempts + 1, now)
    token = new_token()
    attempt_id = insert(
        Attempt,
        token=token,
        window_id=window_id,
        run_id=run_id,
        number=attempts + 1,
        worker_id=worker_id,
        version=trigger.version,
        parameters={name: MASK if parameter.secure else parameter.value for name, parameter in parameters.items()},
        pool=trigger.pool,
        started_at=now,
    )
    return Job(
        attempt_id=attempt_id,
        token=token,
        worker_id=worker_id,
        trigger_id=trigger.pk,
        trigger_name=trigger.name,
        window=window,
        run_id=run_id,
        number=attempts + 1,
        started_at=now,
        pipeline=trigger.pipeline,
        pipeline_name=trigger.pipeline_name,
        parameters=parameters,
        zone=trigger.grid.zone,
        fault=fault,
        known_failures=_known_failures(window_id, run_id) if attempts and trigger.pipeline.remote else 0,
    )


def save_output(job: Job) -> list[Chunk]:
    """Store what is new, and drop the middle of a long log. Once committed, mark the chunks returned as saved."""
    chunks = job.output.unsaved()
    if chunks:
        with connection.cursor() as cursor:
            for position, data in chunks:
                cursor.execute(_INSERT_CHUNK, [position, data, job.attempt_id, job.token])
        tail_begins = chunks[-1].position + len(chunks[-1].data) - TAIL
        if tail_begins > HEAD:
            ours = LogChunk.objects.filter(attempt=job.attempt_id, attempt__token=job.token)
            middle = ours.filter(position__gte=HEAD, position__lt=tail_begins)
            middle.alias(ends=F("position") + Length("data")).filter(ends__lte=tail_begins).delete()
    return chunks


def _known_failures(window_id: int, run_id: str) -> int:
    """How many of the run's remote jobs are known to be over. After any other failure, the job may still be running."""
    failed = Attempt.objects.filter(window=window_id, run_id=run_id, reason__in=[Reason.REMOTE, Reason.TIMEOUT])
    return failed.exclude(detail__endswith=MAY_BE_RUNNING).count()


def _parameters(trigger: Trigger, window: Span, now: datetime) -> tuple[dict[str, Parameter], Outcome | None]:
    try:
        return evaluate(trigger.parameters, window, now, trigger.grid.zone), None
    except ValueError as error:
        # An expression can be right for one window and wrong for another. That fails the window, not the trigger.
        return {}, Outcome.failure(Reason.CANNOT_START, f"A parameter has no value for this window: {error}")


@compiled
def _next_queued(trigger_id: int) -> QuerySet[Window, Any]:
    queued = Window.objects.filter(trigger=trigger_id).with_status(Status.QUEUED)
    return queued.order_by("-urgent", "lane", "index").values_list("id", "index", "run_id", "attempts", "reruns")[:1]
