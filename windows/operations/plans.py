"""What a bulk action would do, worked out by ranges and changing nothing."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from django.db.models import Max

from windows.diagnosis import Survey
from windows.diagnosis.causes import timed_out_behind
from windows.diagnosis.walks import Passable
from windows.models import FINISHED, UNFINISHED, Action, Event, Selection, Trigger
from windows.models.selection import count, merged, without
from windows.refusal import Refusal
from windows.timing import IndexSet

BACKFILL_WITHOUT_ASKING = 1000
MOST_WINDOWS = 2_000_000


@dataclass(frozen=True)
class Plan:
    action: Action
    last_event: int  # what people did after this may have overtaken the plan
    windows: Selection
    skipped: Selection  # selected and open, but in a status that the action does not apply to
    revived: Selection = field(default_factory=dict)  # timed out behind `windows`, and brought back with them

    @property
    def size(self) -> int:
        return count(self.everything)

    @property
    def everything(self) -> Selection:
        return merged(self.windows, self.revived)

    def to_json(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {name: [[pk, each.to_json()] for pk, each in values[name].items()] for name in _SELECTIONS}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        selections = {name: {pk: IndexSet.from_json(pairs) for pk, pairs in data[name]} for name in _SELECTIONS}
        values: dict[str, Any] = data | selections | {"action": Action(data["action"])}
        return cls(**values)


_SELECTIONS = ("windows", "skipped", "revived")


def plan_rerun(selection: Selection, now: datetime) -> Plan:
    last_event, survey = _last_event(), Survey(now)
    windows, skipped = _sort(survey, selection, lambda trigger: eligible(survey, Action.RERUN, trigger))
    if count(windows) > MOST_WINDOWS:
        raise Refusal(
            f"That is {count(windows):,} windows, and the most at once is {MOST_WINDOWS:,}. Narrow the range."
        )
    return Plan(Action.RERUN, last_event, windows, skipped, timed_out_behind(survey, windows))


def plan_cancel(selection: Selection, now: datetime) -> Plan:
    last_event, survey = _last_event(), Survey(now)
    return Plan(
        Action.CANCEL, last_event, *_sort(survey, selection, lambda each: eligible(survey, Action.CANCEL, each))
    )


def eligible(survey: Survey, action: Action, trigger: Trigger) -> IndexSet:
    if action == Action.CANCEL:
        return survey.having(trigger, *UNFINISHED)
    taken_over = IndexSet.between(0, min(trigger.first_index, trigger.due_stop(survey.now)))
    return survey.having(trigger, *FINISHED) | (taken_over - survey.opened(trigger))


def _sort(survey: Survey, selection: Selection, applies_to: Passable) -> tuple[Selection, Selection]:
    triggers = [survey.graph[pk] for pk in selection if pk in survey.graph]
    survey.cover(trigger.pk for trigger in triggers)
    windows = merged({trigger.pk: selection[trigger.pk] & applies_to(trigger) for trigger in triggers})
    return windows, without({each.pk: selection[each.pk] & survey.opened(each) for each in triggers}, windows)


def _last_event() -> int:
    return Event.objects.aggregate(last=Max("id"))["last"] or 0
