"""Which windows were skipped. History may be full of them, so they are read only for the windows asked about."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from windows.diagnosis.islands import islands
from windows.diagnosis.snapshot import StatusSnapshot, cached_per_snapshot
from windows.models import Reason, Trigger, Window
from windows.models.selection import EMPTY
from windows.models.statements import compiled
from windows.timing import IndexSet

_LOOK_BACK = 1000


def skipped_among(snapshot: StatusSnapshot, trigger: Trigger, indexes: IndexSet) -> IndexSet:
    if not indexes or trigger.pk not in _triggers_with_skips(snapshot):
        return EMPTY
    bounds = indexes.bounds
    rows = Window.objects.with_reason(Reason.SKIPPED).filter(
        trigger=trigger.pk, index__gte=bounds.start, index__lt=bounds.stop
    )
    # One that was skipped after the snapshot was read still has its earlier status there.
    return (IndexSet.union(islands(rows, "reason").values()) & indexes) - snapshot.unmet(trigger)


def last_that_worked(snapshot: StatusSnapshot, trigger: Trigger, built: IndexSet, size: int) -> IndexSet:
    """The last of these successes to judge a job's duration by. Skips count only if there is nothing else."""
    recent = built.tail(_LOOK_BACK)
    return (recent - skipped_among(snapshot, trigger, recent) or recent).tail(size)


@cached_per_snapshot
def _triggers_with_skips(snapshot: StatusSnapshot) -> set[int]:
    return {pk for (pk,) in _skipping()}


@compiled
def _skipping() -> QuerySet[Trigger, Any]:
    skips = Window.objects.with_reason(Reason.SKIPPED).filter(trigger=OuterRef("pk"))
    return Trigger.objects.filter(Exists(skips)).values_list("pk")
