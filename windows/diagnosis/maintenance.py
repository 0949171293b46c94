"""The backlog that maintenance leaves, in its trigger and downstream, and how long that may take to clear."""

from datetime import datetime, timedelta

from windows.diagnosis.forecast import estimate
from windows.diagnosis.snapshot import StatusSnapshot
from windows.diagnosis.walks import downstream
from windows.models import UNFINISHED, Selection, Trigger
from windows.models.selection import union
from windows.timing import IndexSet

_MIN_MARGIN = timedelta(minutes=15)


def backlog_from(snapshot: StatusSnapshot, trigger: Trigger) -> int:
    """Where the backlog of maintenance begins. Reruns of windows that were due long before the stop are not in it."""
    if not (trigger.resume_at and trigger.stopped_at):
        return 0
    recent = IndexSet.between(trigger.due_stop(trigger.stopped_at - _margin(trigger)))
    return next(iter(snapshot.with_status(trigger, *UNFINISHED) & recent), trigger.next_index)


def backlog(snapshot: StatusSnapshot, trigger: Trigger, first: int, due_by: datetime) -> Selection:
    """The unmet windows due by then, of this trigger from `first` on, and of all that is built from those."""

    def due(other: Trigger) -> IndexSet:
        return IndexSet.between(0, other.due_stop(due_by) if other.started_at or other is trigger else 0)

    reached = downstream(snapshot, {trigger.pk: due(trigger) & IndexSet.between(first)}, due)
    return union({pk: indexes & snapshot.unmet(snapshot.graph[pk]) for pk, indexes in reached.items()})


def allowance(snapshot: StatusSnapshot, trigger: Trigger) -> timedelta:
    """How long a trigger that leaves maintenance now gets to catch up."""
    now, period = snapshot.now, trigger.grid.period.nominal
    windows = backlog(snapshot, trigger, backlog_from(snapshot, trigger), now)
    needed = estimate(snapshot, windows)
    if needed is None:
        return now - (trigger.stopped_at or now) + _margin(trigger)
    if own := windows.get(trigger.pk):
        # Windows keep coming due meanwhile: a trigger that is busy half the time takes twice as long.
        busy = (estimate(snapshot, {trigger.pk: own}) or timedelta(0)) / len(own) / period
        needed /= max(1 - busy, 0.1)
    return min(2 * needed, timedelta(days=30)) + _margin(trigger)


def _margin(trigger: Trigger) -> timedelta:
    return min(max(trigger.late_after or _MIN_MARGIN, _MIN_MARGIN), timedelta(days=30))
