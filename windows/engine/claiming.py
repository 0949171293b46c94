"""Choosing the next run for a free worker, and beginning its attempt."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from windows.definitions.parameters import MASK, evaluate
from windows.engine.blockers import Blockers
from windows.engine.halting import disabling_on_error
from windows.engine.locks import Held
from windows.engine.staleness import note_attempt
from windows.models import HOLDING_SLOT, Attempt, Reason, Status, Trigger, Window
from windows.models.statements import compiled, insert, update
from windows.runners.job import Job, Outcome


@dataclass
class Claimant:
    """A worker, as far as choosing its work goes."""

    worker_id: int
    turn: int = 0
    last_turns: dict[int, int] = field(default_factory=dict)  # by trigger id


class Claim(NamedTuple):
    job: Job | None
    more: bool  # other queued runs were seen


class _Queue(NamedTuple):
    """One trigger's slot holders."""

    trigger_id: int
    queued: int
    urgent: int
    running: int


def claim(held: Held, claimant: Claimant) -> Claim:
    """Urgent runs go first. Beyond that, triggers take turns, and the one with the fewest jobs running is next."""
    held.fill_slots()
    queues = [queue for queue in map(_Queue._make, _queues()) if queue.queued]
    queues.sort(key=lambda queue: (not queue.urgent, queue.running, claimant.last_turns.get(queue.trigger_id, 0)))
    for queue in queues:
        held.try_lock([queue.trigger_id])
        if trigger := held.graph.get(queue.trigger_id):
            with disabling_on_error(held, trigger):
                if job := _begin_next(held, trigger, claimant):
                    claimant.last_turns[trigger.pk] = claimant.turn = claimant.turn + 1
                    return Claim(job, len(queues) > 1 or queue.queued > 1)
    return Claim(None, bool(queues))


def _begin_next(held: Held, trigger: Trigger, claimant: Claimant) -> Job | None:
    for window_id, index, run_id, attempts, reruns in _next_queued(trigger.pk):
        # Read after the lock is held, so that no attempt seems to begin before what it needed had ended.
        now = timezone.now()
        place = Blockers().placement(trigger, index, now)
        if place["status"] == Status.WAITING:
            update(Window, window_id, **place)
            held.to_fill.add(trigger.pk)
            return None
        if trigger.pipeline is None:
            raise LookupError(f'its pipeline "{trigger.pipeline_name}" is not defined.')
        window = trigger.grid.window(index)
        try:
            parameters, fault = evaluate(trigger.parameters, window, now), None
        except ValueError as error:
            # An expression can be right for one window and wrong for another. That fails the window, not the trigger.
            parameters, fault = (
                {},
                Outcome.failure(Reason.CANNOT_START, f"A parameter has no value for this window: {error}"),
            )
        if attempts or reruns or index < trigger.needed_early_until:
            note_attempt(trigger, index)
        first = {} if attempts else {"started_at": now}
        update(Window, window_id, status=Status.RUNNING, since=now, attempts=attempts + 1, **first)
        attempt_id = insert(
            Attempt,
            window_id=window_id,
            run_id=run_id,
            number=attempts + 1,
            worker_id=claimant.worker_id,
            version=trigger.version,
            parameters={name: MASK if each.secure else each.value for name, each in parameters.items()},
            started_at=now,
        )
        return Job(
            attempt_id=attempt_id,
            worker_id=claimant.worker_id,
            trigger_id=trigger.pk,
            trigger_name=trigger.name,
            window=window,
            run_id=run_id,
            number=attempts + 1,
            pipeline=trigger.pipeline,
            parameters=parameters,
            fault=fault,
        )
    return None


@compiled
def _queues() -> QuerySet[Window, Any]:
    holders = Window.objects.having(*HOLDING_SLOT).values_list("trigger")
    return holders.annotate(
        queued=Count("id", filter=Q(status=Status.QUEUED)),
        first=Count("id", filter=Q(status=Status.QUEUED, urgent=True)),
        running=Count("id", filter=Q(status=Status.RUNNING)),
    )


@compiled
def _next_queued(trigger_id: int) -> QuerySet[Window, Any]:
    queued = Window.objects.filter(trigger=trigger_id).having(Status.QUEUED)
    return queued.order_by("-urgent", "lane", "index").values_list("id", "index", "run_id", "attempts", "reruns")[:1]
