"""What was built from what, and which of it is out of date."""

from windows.diagnosis.survey import Survey, once_per_survey
from windows.diagnosis.walks import Passable, downstream
from windows.models import Selection, Staleness, Status, Trigger
from windows.models.selection import NONE, common, merged, without
from windows.timing import IndexSet

UNSTARTED = (Status.WAITING, Status.READY, Status.QUEUED, Status.RETRYING)


@once_per_survey
def stale_windows(survey: Survey) -> Selection:
    """Every succeeded window that was built before one of its inputs was, or from one that is stale."""
    marks = Staleness.marks()

    # Windows that have not succeeded pass it on too: asking for a rerun does not make what lies behind it fresh.
    def passable(trigger: Trigger) -> IndexSet:
        return _lineage(survey, trigger) - marks.accepted.get(trigger.pk, NONE)

    marked = marks.outdated.keys() & survey.graph.keys()
    survey.cover(survey.graph.with_descendants(marked))
    seeds = merged({pk: marks.outdated[pk] & passable(survey.graph[pk]) for pk in marked})
    return _met(survey, downstream(survey, seeds, passable))


def is_stale(survey: Survey, trigger: Trigger, index: int) -> bool:
    return index in stale_windows(survey).get(trigger.pk, NONE)


def built_from(survey: Survey, windows: Selection, spared: Passable = lambda trigger: NONE) -> Selection:
    """The windows that have run on these, directly or by way of each other. The walk stops at those `spared`."""
    reached = downstream(survey, windows, lambda trigger: _lineage(survey, trigger) - spared(trigger))
    # One that has yet to start needs no new run: it will find the new inputs.
    unstarted = {pk: survey.having(survey.graph[pk], *UNSTARTED) for pk in reached}
    return without(reached, merged(windows, unstarted))


def built_meanwhile(survey: Survey, windows: Selection, spared: Passable) -> Selection:
    """What a cascade takes in: all that has run here on `windows`, which it has yet to rerun, and is not `spared`."""
    found = built_from(survey, windows, lambda trigger: spared(trigger) | survey.elsewhere(trigger))
    return without(found, {pk: survey.having(survey.graph[pk], Status.CANCELLED) for pk in found})


def stale_after(survey: Survey, rerun: Selection) -> Selection:
    """Which of these windows, and of those built from them, will be stale once these have run again."""
    built = built_from(survey, rerun)
    left_behind = without(built, {pk: survey.having(survey.graph[pk], Status.FAILED, Status.CANCELLED) for pk in built})
    outdated = merged(left_behind, without(stale_windows(survey), rerun))
    reached = downstream(survey, outdated, lambda trigger: _lineage(survey, trigger) | rerun.get(trigger.pk, NONE))
    return merged(left_behind, common(rerun, reached))


def _lineage(survey: Survey, trigger: Trigger) -> IndexSet:
    """The windows that bad data can reach. A waived one was built from nothing, so it shields what lies behind it."""
    return NONE if trigger.archived_at else (trigger.opened | survey.elsewhere(trigger)) - survey.waived(trigger)


def _met(survey: Survey, windows: Selection) -> Selection:
    return without(windows, {pk: survey.unmet(survey.graph[pk]) for pk in windows})
