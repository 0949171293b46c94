"""What publishing a trigger does to those of its windows that are due and have not started."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.causes import RootCause, root_causes_of
from windows.models import Status, Trigger
from windows.models.selection import EMPTY
from windows.timing import IndexSet


class Unstarted(NamedTuple):
    blocked: IndexSet = EMPTY
    ready: IndexSet = EMPTY

    @classmethod
    def of(cls, snapshot: StatusSnapshot, trigger: Trigger) -> Self:
        return cls(snapshot.blocked(trigger), snapshot.with_status(trigger, Status.READY, Status.QUEUED))


@dataclass(frozen=True)
class EditEffects:
    released: IndexSet = EMPTY  # were blocked, and have all that they now need
    held_back: IndexSet = EMPTY  # were ready, and now wait
    blockers: list[RootCause] = field(default_factory=list)  # upstream, that will not clear until a person acts


def edit_effects(snapshot: StatusSnapshot, trigger: Trigger, before: Unstarted) -> EditEffects:
    """It goes by ranges, not statuses, since a large edit leaves most of its windows for the tick to check."""
    coming = IndexSet.between(trigger.next_index, trigger.due_stop(snapshot.now))
    windows = before.blocked | before.ready | coming
    waiting = windows & IndexSet.union(
        edge.link.needed_by(snapshot.unmet(snapshot.graph[edge.upstream_id]), windows.bounds)
        for edge in trigger.upstreams
    )
    causes = root_causes_of(snapshot, {trigger.pk: waiting}, if_rerun=True) if waiting else []
    blockers = [cause for cause in causes if cause.trigger != trigger and not cause.reason.clears_itself]
    return EditEffects(before.blocked - waiting, before.ready & waiting, blockers)
