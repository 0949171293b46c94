"""What was built from what, and which of it is out of date."""

from windows.diagnosis.snapshot import StatusSnapshot, cached_per_snapshot
from windows.diagnosis.walks import WindowsOfTrigger, downstream
from windows.models import Selection, Staleness, Status, Trigger
from windows.models.selection import EMPTY, difference, intersection, union
from windows.timing import IndexSet

UNSTARTED = (Status.WAITING, Status.READY, Status.QUEUED, Status.RETRYING)


@cached_per_snapshot
def stale_windows(snapshot: StatusSnapshot) -> Selection:
    """Every succeeded window that was built before one of its inputs was, or from one that is stale."""
    marks = Staleness.marks()

    # Windows that have not succeeded pass it on too: asking for a rerun does not make what lies behind it fresh.
    def passable(trigger: Trigger) -> IndexSet:
        return _lineage(snapshot, trigger) - marks.accepted.get(trigger.pk, EMPTY)

    marked = marks.outdated.keys() & snapshot.graph.keys()
    snapshot.prefetch(snapshot.graph.with_descendants(marked))
    seeds = union({pk: marks.outdated[pk] & passable(snapshot.graph[pk]) for pk in marked})
    return _met(snapshot, downstream(snapshot, seeds, passable))


def is_stale(snapshot: StatusSnapshot, trigger: Trigger, index: int) -> bool:
    return index in stale_windows(snapshot).get(trigger.pk, EMPTY)


def built_from(
    snapshot: StatusSnapshot, windows: Selection, spared: WindowsOfTrigger = lambda trigger: EMPTY
) -> Selection:
    """The windows that have run on these, directly or by way of each other. The walk stops at those `spared`."""
    reached = downstream(snapshot, windows, lambda trigger: _lineage(snapshot, trigger) - spared(trigger))
    # One that has yet to start needs no new run: it will find the new inputs.
    unstarted = {pk: snapshot.with_status(snapshot.graph[pk], *UNSTARTED) for pk in reached}
    return difference(reached, union(windows, unstarted))


def built_meanwhile(snapshot: StatusSnapshot, windows: Selection, spared: WindowsOfTrigger) -> Selection:
    """What a cascade takes in: all that has run here on `windows`, which it has yet to rerun, and is not `spared`."""
    found = built_from(snapshot, windows, lambda trigger: spared(trigger) | snapshot.elsewhere(trigger))
    return difference(found, {pk: snapshot.with_status(snapshot.graph[pk], Status.CANCELLED) for pk in found})


def stale_after(snapshot: StatusSnapshot, rerun: Selection) -> Selection:
    """Which of these windows, and of those built from them, will be stale once these have run again."""
    built = built_from(snapshot, rerun)
    left_behind = difference(
        built, {pk: snapshot.with_status(snapshot.graph[pk], Status.FAILED, Status.CANCELLED) for pk in built}
    )
    outdated = union(left_behind, difference(stale_windows(snapshot), rerun))
    reached = downstream(snapshot, outdated, lambda trigger: _lineage(snapshot, trigger) | rerun.get(trigger.pk, EMPTY))
    return union(left_behind, intersection(rerun, reached))


def _lineage(snapshot: StatusSnapshot, trigger: Trigger) -> IndexSet:
    """The windows that bad data can reach. A waived one was built from nothing, so it shields what lies behind it."""
    return EMPTY if trigger.archived_at else (trigger.opened | snapshot.elsewhere(trigger)) - snapshot.waived(trigger)


def _met(snapshot: StatusSnapshot, windows: Selection) -> Selection:
    return difference(windows, {pk: snapshot.unmet(snapshot.graph[pk]) for pk in windows})
