"""Reading what requests name: triggers, times and windows."""

from datetime import datetime
from typing import Annotated

from django.utils import timezone
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from monitoring.api.errors import Problem
from windows.diagnosis import Survey
from windows.models import Graph, Trigger
from windows.operations.remarks import LONGEST_REMARK
from windows.refusal import Refusal
from windows.timing import IndexSet, format_time, parse_time
from windows.timing.instants import LATEST


def _time(text: str) -> str:
    if text.strip().lower() == "now":
        return format_time(timezone.now())
    parse_time(text)
    return text


# It stays text until its trigger is known, because that decides its time zone.
Time = Annotated[
    str,
    Field(description="ISO 8601, in the trigger's zone if it has no offset.", examples=["2026-03-01T10:00Z"]),
    AfterValidator(_time),
]
Name = Annotated[str, Field(max_length=300)]
Remark = Annotated[str, Field(max_length=LONGEST_REMARK)]
Reason = Annotated[str, Field(max_length=LONGEST_REMARK, pattern=r"\S")]
Id = Annotated[int, Field(ge=0, le=10**15)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


def named(graph: Graph, name: str) -> Trigger:
    try:
        return graph.named(name)
    except Refusal as refusal:
        raise Problem(404, str(refusal)) from None


def moment(trigger: Trigger | None, time: str) -> datetime:
    return parse_time(time, trigger.grid.zone) if trigger else parse_time(time)


def located(name: str, time: str) -> tuple[Survey, Trigger, int]:
    """The window of this trigger that holds this time, whether or not it has opened."""
    survey = Survey(timezone.now())
    trigger = named(survey.graph, name)
    index = trigger.grid.index_at(moment(trigger, time))
    if index < 0:
        raise Problem(404, f"{trigger.name} has no window at {time}: it begins at {format_time(trigger.start_time)}.")
    if index >= trigger.stop_index or trigger.grid.boundary(index + 1) >= LATEST:
        raise Problem(404, f"{trigger.name} has no window at {time}: its last window ends before that.")
    return survey, trigger, index


def between(trigger: Trigger, first: str | None, to: str | None) -> IndexSet:
    """From the window that holds `first` up to, but not including, the one that holds `to`."""
    start, end = (moment(trigger, each) if each else None for each in (first, to))
    if start and end and end <= start:
        raise Problem(422, 'must be later than "from".', "to")
    stop = min(trigger.grid.index_at(end), trigger.stop_index) if end else trigger.stop_index
    return IndexSet.between(max(trigger.grid.index_at(start), 0) if start else 0, stop)
