"""A trigger's `maxConcurrency` slots, which queued and running runs hold."""

from datetime import datetime
from typing import Any

from django.db.models import Count, QuerySet

from windows.models import HOLDING_SLOT, Status, Trigger, Window
from windows.models.statements import compiled, update


def fill_slots(trigger: Trigger, now: datetime) -> None:
    """Give each free slot to a ready run: oldest first, and bulk reruns last."""
    if not trigger.is_started:
        return
    free = trigger.max_concurrency - sum(taken for _, taken in _slots_taken(trigger.pk))
    if free > 0:
        for (window_id,) in _next_ready(trigger.pk, limit=free):
            update(Window, window_id, status=Status.QUEUED, since=now)


def empty_slots(trigger: Trigger, now: datetime) -> None:
    """Take back the slots of runs that have not started."""
    Window.objects.filter(trigger=trigger.pk).having(Status.QUEUED).update(status=Status.READY, since=now)


@compiled
def _slots_taken(trigger_id: int) -> QuerySet[Window, Any]:
    holders = Window.objects.filter(trigger=trigger_id).having(*HOLDING_SLOT)
    return holders.values_list("status").annotate(taken=Count("*"))


@compiled
def _next_ready(trigger_id: int, *, limit: int) -> QuerySet[Window, Any]:
    ready = Window.objects.filter(trigger=trigger_id, status=Status.READY)
    return ready.order_by("bulk", "index").values_list("id")[:limit]
