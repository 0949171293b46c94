"""A trigger's `maxConcurrency` slots, which queued runs and running jobs hold."""

from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Exists, F, Func, OuterRef, Q, QuerySet, Subquery

from windows.diagnosis.failure_streak import deciding_retries
from windows.engine import transitions
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.models import Batch, Status, Trigger, Window
from windows.models.refresh import REFRESH_LANE
from windows.models.statements import compiled
from windows.models.status import HOLDING_SLOT

_LIVE_OR_RETRIED = Q(urgent=True) | Q(failures__gt=0)


def fill_slots(trigger: Trigger, now: datetime) -> None:
    """Give each free slot to a ready run: oldest first, and bulk reruns last, in their own order and within caps."""
    if not trigger.is_started:
        return
    next_ready = _next_ready
    if deciding_retries(trigger):
        next_ready = _next_live_or_retried
        if Window.objects.filter(trigger=trigger.pk).with_status(Status.QUEUED).exclude(_LIVE_OR_RETRIED).exists():
            transitions.unqueue(trigger, now)
    after_lane = -1
    while ready := next_ready(trigger.pk, after_lane, limit=trigger.max_concurrency):
        free, is_capped = max(trigger.max_concurrency - ready[0][-1], 0), False
        if _take_back_slots(trigger, ready[free:], now):
            continue
        for after_lane, rows in groupby(ready[:free], itemgetter(0)):
            window_ids = [window_id for _, window_id, *_ in rows]
            is_batch = 0 < after_lane < REFRESH_LANE
            room = _room_in_batch(after_lane, len(window_ids)) if is_batch else len(window_ids)
            transitions.queue(window_ids[:room], now)
            if is_capped := room < len(window_ids):
                break
        if not is_capped:
            return


def triggers_under_their_cap() -> list[int]:
    """Triggers with ready runs of a capped batch that has room, as when one of its runs ended in another trigger."""
    roomy = [pk for pk, cap in _capped_with_ready_runs() if _batch_holders(pk)[0][0] < cap]
    if not roomy:
        return []
    ready = Window.objects.filter(status=Status.READY, batch__in=roomy)
    return list(ready.values_list("trigger", flat=True).distinct())


def _take_back_slots(trigger: Trigger, without_slot: list[Any], now: datetime) -> bool:
    """For a run that a worker would take at once, from the queued runs behind it in line. Says whether there were any.

    Those may hold their slots until every other backlog has had its turn, or for as long as a shared job takes.
    """
    for lane, _, index, is_urgent, _ in without_slot:
        if is_urgent or (trigger.max_windows > 1 and not lane):
            return transitions.unqueue(trigger, now, Q(urgent=False), Q(lane__gt=0) | Q(index__gt=index)) > 0
    return False


def _room_in_batch(batch_id: int, wanted: int) -> int:
    [(cap,)] = _batch_cap(batch_id)
    if cap is None:
        return wanted
    # Lock before counting, or two triggers each see the last free place.
    if not advisory_lock(LockTopic.BATCH, batch_id, wait=False):
        return 0
    return int(min(max(cap - _batch_holders(batch_id)[0][0], 0), wanted))


@compiled
def _next_ready(trigger_id: int, after_lane: int, *, limit: int) -> QuerySet[Window, Any]:
    return _in_line(trigger_id, after_lane)[:limit]


@compiled
def _next_live_or_retried(trigger_id: int, after_lane: int, *, limit: int) -> QuerySet[Window, Any]:
    return _in_line(trigger_id, after_lane).filter(_LIVE_OR_RETRIED)[:limit]


def _in_line(trigger_id: int, after_lane: int) -> QuerySet[Window, Any]:
    """Ready runs, each with the number of the trigger's slots that are taken."""
    holders, count = Window.objects.filter(trigger=trigger_id).leaders(), Func(F("id"), function="COUNT")
    # A status at a time: asked for both, PostgreSQL may read the trigger's whole backlog.
    queued, running = (Subquery(holders.with_status(status).values_list(count)) for status in HOLDING_SLOT)
    ready = Window.objects.filter(trigger=trigger_id, status=Status.READY, lane__gt=after_lane)
    return ready.order_by("lane", "rank", "index").values_list("lane", "id", "index", "urgent", queued + running)


@compiled
def _batch_cap(batch_id: int) -> QuerySet[Batch, Any]:
    return Batch.objects.filter(pk=batch_id).values_list("cap")


@compiled
def _batch_holders(batch_id: int) -> QuerySet[Window, Any]:
    holders = Window.objects.filter(batch=batch_id).holding_slots()
    return holders.values_list(Func(F("id"), function="COUNT"))


@compiled
def _capped_with_ready_runs() -> QuerySet[Batch, Any]:
    ready = Window.objects.filter(status=Status.READY, batch=OuterRef("pk"))
    return Batch.objects.filter(Exists(ready), cap__isnull=False).values_list("pk", "cap")
