"""Root causes, and their inverse: what waits behind a window."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from windows.diagnosis.survey import Survey
from windows.diagnosis.walks import Passable, downstream, upstream
from windows.models import Selection, Status, Trigger
from windows.models.selection import NONE, merged, without
from windows.timing import IndexSet


class Cause(StrEnum):
    """In order: a window has the first that fits."""

    FAILED = "failed"
    CANCELLED = "cancelled"
    ENDED = "ended"
    STOPPED = "stopped"
    NOT_DUE = "not_due"
    IN_PROGRESS = "in_progress"

    @property
    def clears_itself(self) -> bool:
        return self in (Cause.NOT_DUE, Cause.IN_PROGRESS)


@dataclass(frozen=True)
class RootCause:
    trigger: Trigger
    windows: IndexSet
    reason: Cause

    @property
    def is_maintenance(self) -> bool:
        return self.reason == Cause.STOPPED and self.trigger.resume_at is not None


def root_causes(survey: Survey, trigger: Trigger, index: int) -> list[RootCause]:
    """What holds up a window that waits, timed out or has yet to open, worst first."""
    survey.cover(survey.graph.with_ancestors([trigger.pk]))
    if index < trigger.next_index and index not in survey.blocked(trigger):
        return []
    return root_causes_of(survey, {trigger.pk: IndexSet.of([index])})


def root_causes_of(survey: Survey, windows: Selection, blocked: Passable | None = None) -> list[RootCause]:
    blocked = blocked or survey.blocked
    causes = [
        cause
        for pk, unmet in upstream(survey, windows, blocked).items()
        for cause in classify(survey, survey.graph[pk], unmet - blocked(survey.graph[pk]))
    ]
    return sorted(causes, key=lambda cause: (list(Cause).index(cause.reason), cause.trigger.key))


def root_causes_of_rerun(survey: Survey, windows: Selection) -> list[RootCause]:
    """What these windows would wait for if they were run now, apart from each other."""

    def waiting(trigger: Trigger) -> IndexSet:
        return survey.blocked(trigger) | windows.get(trigger.pk, NONE)

    return root_causes_of(survey, windows, waiting)


def classify(survey: Survey, trigger: Trigger, unmet: IndexSet) -> Iterator[RootCause]:
    """Sort unmet windows that are not blocked by why they have not succeeded."""
    fitting = {
        Cause.FAILED: survey.having(trigger, Status.FAILED),
        Cause.CANCELLED: survey.having(trigger, Status.CANCELLED),
        Cause.ENDED: IndexSet.between(trigger.stop_index),
        Cause.STOPPED: NONE if trigger.is_started else unmet - survey.having(trigger, Status.RUNNING),
        Cause.NOT_DUE: IndexSet.between(max(trigger.due_stop(survey.now), trigger.next_index)),
        Cause.IN_PROGRESS: unmet,
    }
    for reason, indexes in fitting.items():
        if found := unmet & indexes:
            yield RootCause(trigger, found, reason)
            unmet -= found


def impact(survey: Survey, windows: Selection) -> Selection:
    """The windows that wait, or gave up waiting, behind these."""

    def held_up(trigger: Trigger) -> IndexSet:
        return NONE if trigger.archived_at else survey.having(trigger, Status.WAITING) | survey.timed_out(trigger)

    return without(downstream(survey, windows, held_up), windows)


def impact_of(survey: Survey, trigger: Trigger, index: int) -> Selection:
    return impact(survey, {trigger.pk: IndexSet.of([index])}) if index in survey.unmet(trigger) else {}


def timed_out_behind(survey: Survey, windows: Selection) -> Selection:
    behind = impact(survey, windows).items()
    return {pk: found for pk, indexes in behind if (found := indexes & survey.timed_out(survey.graph[pk]))}


def revived_by_rerun(survey: Survey, windows: Selection) -> Selection:
    """Only a window that has not succeeded can have been a blocker."""
    survey.cover(windows)
    blockers = merged({pk: indexes & survey.unmet(survey.graph[pk]) for pk, indexes in windows.items()})
    return without(timed_out_behind(survey, blockers), windows)
