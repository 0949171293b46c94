"""What a bulk action would do, worked out by ranges and changing nothing."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from django.db.models import Max

from windows.diagnosis import Survey, stale_windows, walks
from windows.diagnosis.batches import batch_numbered, unfinished_in
from windows.diagnosis.causes import revived_by_rerun, timed_out_behind
from windows.models import FINISHED, UNFINISHED, Action, Event, Selection, Status, Trigger
from windows.models.selection import NONE, count, merged, without
from windows.operations.remarks import remark
from windows.refusal import Refusal
from windows.timing import IndexSet

MOST_WINDOWS = 2_000_000


class Only(StrEnum):
    FAILED = "failed"
    STALE = "stale"


@dataclass(frozen=True)
class Plan:
    action: Action
    last_event: int  # what people did after this may have overtaken the plan
    windows: Selection
    skipped: Selection  # selected and open, but in a status that the action does not apply to
    downstream: Selection = field(default_factory=dict)  # built from `windows`, and rerun after them
    revived: Selection = field(default_factory=dict)  # timed out behind the others, and brought back with them
    reason: str = ""
    cap: int | None = None  # the most runs of the batch that may hold slots at once
    ends_batch: int | None = None

    @property
    def size(self) -> int:
        return count(self.everything)

    @property
    def everything(self) -> Selection:
        return merged(self.windows, self.downstream, self.revived)

    def to_json(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {name: [[pk, each.to_json()] for pk, each in values[name].items()] for name in _SELECTIONS}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        selections = {name: {pk: IndexSet.from_json(pairs) for pk, pairs in data[name]} for name in _SELECTIONS}
        values: dict[str, Any] = data | selections | {"action": Action(data["action"])}
        return cls(**values)


_SELECTIONS = ("windows", "skipped", "downstream", "revived")


def plan_rerun(
    selection: Selection,
    now: datetime,
    *,
    only: Only | None = None,
    downstream: bool = False,
    cap: int | None = None,
    reason: str = "",
) -> Plan:
    if cap is not None and not 1 <= cap <= 1_000_000:
        raise Refusal("A batch's cap is a whole number from 1 up. Leave it out for no cap.")
    plan, survey = _plan(Action.RERUN, selection, now, only)
    built = _built_from(survey, plan.windows) if downstream else {}
    revived = revived_by_rerun(survey, merged(plan.windows, built))
    plan = replace(plan, downstream=built, revived=revived, cap=cap, reason=remark(reason))
    if plan.size > MOST_WINDOWS:
        raise Refusal(f"That is {plan.size:,} windows, and the most at once is {MOST_WINDOWS:,}. Narrow the range.")
    return replace(plan, skipped=without(plan.skipped, built))


def plan_cancel(selection: Selection, now: datetime) -> Plan:
    return _plan(Action.CANCEL, selection, now)[0]


def plan_waive(selection: Selection, now: datetime, reason: str) -> Plan:
    if not (reason := remark(reason)):
        raise Refusal("A waiver needs a reason, for whoever finds it later. Say why these windows need not run.")
    plan, survey = _plan(Action.WAIVE, selection, now)
    return replace(plan, revived=timed_out_behind(survey, plan.windows), reason=reason)


def plan_batch_cancel(batch_id: int, now: datetime) -> Plan:
    """Cancel whatever a rerun batch has not finished."""
    last_event, batch = _last_event(), batch_numbered(batch_id)
    if batch.action != Action.RERUN:
        raise Refusal(f"Batch {batch_id} is a {batch.action}, which has no runs of its own to cancel.")
    return Plan(Action.CANCEL, last_event, merged(*unfinished_in(batch)), {}, ends_batch=batch.pk)


def eligible(survey: Survey, action: Action, trigger: Trigger) -> IndexSet:
    due_stop = trigger.due_stop(survey.now)
    if action == Action.RERUN and trigger.archived_at:
        return NONE
    if action == Action.CANCEL:
        return survey.having(trigger, *UNFINISHED)
    if action == Action.WAIVE:
        unopened = IndexSet.between(trigger.next_index, due_stop) - IndexSet(trigger.waivers_ahead)
        return survey.having(trigger, *set(Status) - {Status.RUNNING, Status.SUCCEEDED}) | unopened
    taken_over = IndexSet.between(0, min(trigger.first_index, due_stop))
    return survey.having(trigger, *FINISHED) | (taken_over - trigger.opened)


def _plan(action: Action, selection: Selection, now: datetime, only: Only | None = None) -> tuple[Plan, Survey]:
    last_event, survey = _last_event(), Survey(now)
    survey.cover(selection.keys() & survey.graph.keys())
    windows, opened = {}, {}
    for pk in selection.keys() & survey.graph.keys():
        trigger, indexes = survey.graph[pk], selection[pk]
        if only == Only.STALE:
            indexes &= stale_windows(survey).get(pk, NONE)
        elif only == Only.FAILED:
            indexes &= survey.having(trigger, Status.FAILED)
        windows[pk], opened[pk] = indexes & eligible(survey, action, trigger), indexes & trigger.opened
    return Plan(action, last_event, merged(windows), without(opened, windows)), survey


def _built_from(survey: Survey, windows: Selection) -> Selection:
    # A waived window was built from nothing, so it also shields what was built from it.
    reached = walks.downstream(
        survey, windows, lambda each: NONE if each.archived_at else each.opened - survey.waived(each)
    )
    # One that has yet to start needs no new run: it will find the new inputs.
    has_run = {pk: each & survey.having(survey.graph[pk], *FINISHED, Status.RUNNING) for pk, each in reached.items()}
    return without(has_run, windows)


def _last_event() -> int:
    return Event.objects.aggregate(last=Max("id"))["last"] or 0
