from windows.diagnosis.survey import Survey, once_per_survey
from windows.diagnosis.walks import downstream
from windows.models import Selection, Staleness, Trigger
from windows.models.selection import NONE, merged
from windows.timing import IndexSet


@once_per_survey
def stale_windows(survey: Survey) -> Selection:
    """Every succeeded window that was built before one of its inputs was, or from one that is stale."""
    marks = Staleness.marks()

    def can_be_stale(trigger: Trigger) -> IndexSet:
        return NONE if trigger.archived_at else survey.built(trigger) - marks.accepted.get(trigger.pk, NONE)

    marked = marks.outdated.keys() & survey.graph.keys()
    survey.cover(survey.graph.with_descendants(marked))
    seeds = merged({pk: marks.outdated[pk] & can_be_stale(survey.graph[pk]) for pk in marked})
    return downstream(survey, seeds, can_be_stale)


def is_stale(survey: Survey, trigger: Trigger, index: int) -> bool:
    return index in stale_windows(survey).get(trigger.pk, NONE)
