"""Moving runs between waiting and ready as the windows that they need come and go."""

from collections import defaultdict
from typing import Any

from django.db.models import F, QuerySet

from windows.engine.dependency_check import DependencyChecker, deadline, waiting_on
from windows.engine.locks import LockedTriggers
from windows.engine.stopping import disabling_on_error
from windows.models import Status, Trigger, Window
from windows.models.statements import add, compiled, update
from windows.timing import IndexSet

# The most windows that one transaction handles one by one.
STEP = 1000

# A run whose ranges are still to be checked watches window `trigger id` of this trigger, which does not exist.
# The tick works through such runs a step at a time, so no change is too large for one transaction.
UNCHECKED = 0


def release_dependents(held: LockedTriggers, trigger: Trigger, met: IndexSet) -> None:
    """Call this when windows become met, holding their trigger's dependents."""
    if met:
        add(Trigger, trigger.pk, "unmet_rows", -len(met))
    if trigger.dependents:
        for indexes in met.ranges:
            _wake(held, trigger.pk, indexes)


def hold_back_dependents(held: LockedTriggers, trigger: Trigger, unmet: IndexSet) -> None:
    """Call this when windows cease to be met, holding their trigger's dependents."""
    add(Trigger, trigger.pk, "unmet_rows", len(unmet))
    for edge in trigger.dependents:
        dependent = held.graph[edge.trigger_id]
        with disabling_on_error(held, dependent):
            affected = edge.link.needed_by(unmet, range(dependent.next_index))
            for rows in Window.objects.with_status(Status.READY, Status.QUEUED).slices(dependent, affected):
                _uncheck(held, dependent, rows)
            check_unchecked(held, dependent)


def recheck_all(held: LockedTriggers, trigger: Trigger) -> None:
    """Call this when a trigger's ranges have changed."""
    rows = Window.objects.filter(trigger=trigger.pk)
    rows.with_status(Status.WAITING).update(**waiting_on(UNCHECKED, trigger.pk))
    if trigger.upstreams:
        _uncheck(held, trigger, rows.with_status(Status.READY, Status.QUEUED))
    check_unchecked(held, trigger)


def check_unchecked(held: LockedTriggers, trigger: Trigger) -> None:
    _wake(held, UNCHECKED, range(trigger.pk, trigger.pk + 1))


def triggers_with_unchecked_runs() -> list[int]:
    return [pk for (pk,) in _unchecked()]


def _uncheck(held: LockedTriggers, trigger: Trigger, rows: QuerySet[Window]) -> None:
    if rows.order_by().update(**waiting_on(UNCHECKED, trigger.pk), since=held.now, wake_at=deadline(trigger, held.now)):
        held.to_fill.add(trigger.pk)


def _wake(held: LockedTriggers, watched_id: int, watched: range) -> None:
    blockers = DependencyChecker()
    blockers.assume_met(watched_id, watched)
    watchers = _watchers(watched_id, watched.start, watched.stop, limit=STEP)
    by_trigger = defaultdict(list)
    for trigger_id, window_id, index in watchers:
        by_trigger[trigger_id].append((window_id, index))
    for trigger_id, windows in by_trigger.items():
        trigger = held.graph[trigger_id]
        with disabling_on_error(held, trigger):
            for window_id, index in windows:
                place = blockers.placement(trigger, index, held.now)
                if place["status"] == Status.READY:
                    held.to_fill.add(trigger_id)
                else:
                    del place["since"], place["wake_at"]  # it is the same wait, on the same clock
                update(Window, window_id, **place)
    if len(watchers) == STEP and watched_id != UNCHECKED:
        _watching(watched_id, watched.start, watched.stop).update(watch_trigger=UNCHECKED, watch_index=F("trigger"))


def _watching(trigger_id: int, start: int, stop: int) -> QuerySet[Window]:
    return Window.objects.filter(watch_trigger=trigger_id, watch_index__gte=start, watch_index__lt=stop)


@compiled
def _watchers(trigger_id: int, start: int, stop: int, *, limit: int) -> QuerySet[Window, Any]:
    return _watching(trigger_id, start, stop).order_by("index").values_list("trigger", "id", "index")[:limit]


@compiled
def _unchecked() -> QuerySet[Window, Any]:
    return Window.objects.filter(watch_trigger=UNCHECKED).values_list("watch_index").distinct()
