"""What happens when a run's `wake_at` comes: a retry is due, or a wait has lasted its time-out."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.causes import impact, root_causes_of
from windows.engine import transitions
from windows.engine.dependency_check import DependencyChecker
from windows.engine.locks import LockedTriggers
from windows.engine.waiting import STEP
from windows.models import Event, EventKind, State, Status, Trigger, Window
from windows.models.selection import EMPTY, union
from windows.models.statements import compiled
from windows.timing import IndexSet, Timespan


def overdue(now: datetime) -> dict[int, list[int]]:
    """The ids of windows whose time has come, by trigger id."""
    found = defaultdict(list)
    for trigger_id, window_id in _overdue(now, limit=STEP):
        found[trigger_id].append(window_id)
    return found


def handle_deadlines(held: LockedTriggers, trigger: Trigger, window_ids: list[int]) -> None:
    checker, expired = DependencyChecker(), {}
    rows = Window.objects.filter(pk__in=window_ids).values_list("id", "index", "status", "wake_at")
    for window_id, index, status, wake_at in rows:
        if wake_at is None or wake_at > held.now:
            continue
        if status == Status.RETRYING:
            transitions.wait_or_ready(trigger, window_id, checker.blocker(trigger, index), held.now)
            held.to_fill.add(trigger.pk)
        else:
            expired[index] = window_id
    if expired:
        _time_out(held, trigger, expired)


def _time_out(held: LockedTriggers, trigger: Trigger, expired: dict[int, int]) -> None:
    """Fail the runs that wait behind something that will not clear by itself. The others get another time-out."""
    snapshot, indexes = StatusSnapshot(held.now), IndexSet.of(expired)
    causes = root_causes_of(snapshot, {trigger.pk: indexes})
    lasting = [cause for cause in causes if not (cause.reason.clears_itself or cause.is_maintenance)]
    stuck = union(*({cause.trigger.pk: cause.windows} for cause in lasting))
    failing = impact(snapshot, stuck).get(trigger.pk, EMPTY) & indexes
    transitions.extend_timeouts(trigger, [expired[index] for index in indexes - failing], held.now)
    if failing and trigger.dependency_timeout:
        detail = f"Its dependencies were not met within {Timespan.of(trigger.dependency_timeout)}."
        transitions.time_out([expired[index] for index in failing], detail, held.now)
        Event.record(EventKind.FAILED, trigger, held.now, windows=failing, detail=detail)


@compiled
def _overdue(now: datetime, *, limit: int) -> QuerySet[Window, Any]:
    rows = Window.objects.filter(wake_at__lte=now).exclude(trigger__state=State.DISABLED)
    return rows.order_by("wake_at").values_list("trigger", "id")[:limit]
