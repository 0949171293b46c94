"""The tick: all that happens because time has passed. Any number of processes may run it at once."""

from collections.abc import Callable, Collection
from datetime import datetime
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from windows.diagnosis import StatusSnapshot
from windows.engine.batch_steps import continue_batch
from windows.engine.deadlines import handle_deadlines, overdue
from windows.engine.locks import LockedTriggers, lock_triggers
from windows.engine.opening import open_due
from windows.engine.results import rescue_attempts
from windows.engine.slots import triggers_under_their_cap
from windows.engine.starting import due_to_resume, resume
from windows.engine.stopping import disabling_on_error
from windows.engine.waiting import STEP, check_unchecked, triggers_with_unchecked_runs
from windows.models import Batch, Status, Trigger, Window
from windows.models.statements import compiled

_TRIGGERS_PER_TRANSACTION = 25


def tick(now: datetime) -> None:
    if resuming := due_to_resume(now):
        snapshot = StatusSnapshot(now)
        _for_each(resuming, now, lambda held, trigger: resume(held, snapshot, trigger))
    # Newest first and a share each, so that backfills, however many, do not delay a window that has just come due.
    due = [pk for (pk,) in _due(now)]
    _for_each(due, now, lambda held, trigger: _open(held, trigger, max(STEP // len(due), 2)))
    _for_each(triggers_with_unchecked_runs(), now, check_unchecked)
    for batch in Batch.objects.filter(pending__isnull=False).order_by("pk")[:3]:
        continue_batch(batch, now, wait=False)
    _for_each(triggers_under_their_cap(), now, lambda held, trigger: held.to_fill.add(trigger.pk))
    windows = overdue(now)
    _for_each(windows, now, lambda held, trigger: handle_deadlines(held, trigger, windows[trigger.pk]))
    rescue_attempts(now)


def has_queued_runs() -> bool:
    return bool(_any_queued())


def _open(held: LockedTriggers, trigger: Trigger, limit: int) -> None:
    if trigger.is_started:
        open_due(held, trigger, limit)


def _for_each(trigger_ids: Collection[int], now: datetime, step: Callable[[LockedTriggers, Trigger], None]) -> None:
    """A trigger that somebody holds is left for the next tick."""
    remaining = iter(trigger_ids)
    while group := list(islice(remaining, _TRIGGERS_PER_TRANSACTION)):
        with lock_triggers(group, now, wait=False) as held:
            for trigger in list(held.graph.values()):
                with disabling_on_error(held, trigger), transaction.atomic():
                    step(held, trigger)


@compiled
def _due(now: datetime) -> QuerySet[Trigger, Any]:
    return Trigger.objects.filter(next_due_at__lte=now).order_by("-next_due_at").values_list("pk")


@compiled
def _any_queued() -> QuerySet[Window, Any]:
    return Window.objects.with_status(Status.QUEUED).values_list("trigger")[:1]
