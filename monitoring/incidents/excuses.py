"""Lateness that maintenance caused. It is no incident while it gains ground and has time left, and one after that."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime

from monitoring.incidents.outages import workers_returned_at
from windows.diagnosis import Cause, RootCause, Survey
from windows.diagnosis.maintenance import backlog
from windows.models import Selection, Trigger
from windows.models.selection import NONE, merged, without


def excuse(
    survey: Survey, causes: list[RootCause], known: Collection[int], stalled: Collection[int]
) -> tuple[list[RootCause], Selection]:
    """The causes that owe nothing to maintenance, and the triggers that fail to catch up, with their own late windows.

    A trigger in `known` has an incident already, which maintenance does not clear.
    """
    causes = [each for each in causes if not each.is_maintenance or each.trigger.pk in known]
    overdue: Selection = {}
    # Those with time left go first, so that a window behind two stops has the later deadline.
    for trigger in sorted(_catching_up(survey), key=lambda each: is_out_of_time(survey, each)):
        behind = left_behind(survey, trigger)
        moving = [each for each in causes if each.reason == Cause.IN_PROGRESS]
        ours = [each for each in moving if each.trigger.pk == trigger.pk or each.trigger.pk not in known]
        taken = merged(*({each.trigger.pk: each.windows & behind.get(each.trigger.pk, NONE)} for each in ours))
        causes = [
            replace(each, windows=rest) for each in causes if (rest := each.windows - taken.get(each.trigger.pk, NONE))
        ]
        is_served = any(survey.workers_of(survey.graph[pk]) for pk in taken)
        is_failing = any(pk in stalled for pk in taken) or (is_served and is_out_of_time(survey, trigger))
        if taken and (trigger.pk in known or is_failing):
            overdue[trigger.pk] = taken.get(trigger.pk, NONE)
    return causes, overdue


def caught_up(survey: Survey, troubled: Collection[int]) -> Iterator[Trigger]:
    """Those whose catching up is over: the backlog is gone, or its time is up and none of it has an incident."""
    for trigger in _catching_up(survey):
        if trigger.pk in troubled:
            continue
        left = left_behind(survey, trigger)
        if is_out_of_time(survey, trigger) or not without(left, _waiting(survey, left)):
            yield trigger


def left_behind(survey: Survey, trigger: Trigger) -> Selection:
    """What is due and unmet of the backlog, and of the windows that have queued up behind it."""
    return backlog(survey, trigger, trigger.catch_up_from, survey.now) if trigger.catch_up_by else {}


def is_out_of_time(survey: Survey, trigger: Trigger) -> bool:
    if not (trigger.catch_up_by and trigger.started_at) or survey.now < trigger.catch_up_by:
        return False
    # Time without a worker does not count.
    queues = {survey.graph[pk].queue for pk in survey.graph.with_descendants([trigger.pk])}
    began: datetime = max(workers_returned_at(queue, survey.now, trigger.started_at) for queue in queues)
    return survey.now - began >= trigger.catch_up_by - trigger.started_at


def _waiting(survey: Survey, windows: Selection) -> Selection:
    return {pk: survey.blocked(survey.graph[pk]) for pk in windows}


def _catching_up(survey: Survey) -> list[Trigger]:
    return survey.graph.upstream_first(each.pk for each in survey.graph.values() if each.catch_up_by)
