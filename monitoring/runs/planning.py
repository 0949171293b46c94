"""What the plan page is asked for, and the plan that answers it."""

from dataclasses import dataclass
from typing import Any

from django import forms

from monitoring.runs.filters import Flag
from windows import operations
from windows.diagnosis import StatusSnapshot
from windows.models import Action, Graph, Selection, Trigger
from windows.operations import Only, Plan
from windows.operations.comments import clean_comment
from windows.timing import Span

ACCEPT = "accept"  # done at once, so it is no batch and no `Action`
ACTIONS = (*Action.values, ACCEPT)
FLAGS = ("downstream", "include_waived", "include_elsewhere")
MAX_RANGES = 4
_BAD_CAP = "The cap is a whole number from 1 to 1,000,000. Leave it empty for no cap."


class PlanForm(forms.Form):
    downstream = Flag()
    include_waived = Flag()
    include_elsewhere = Flag()
    only = forms.TypedChoiceField(
        required=False,
        choices=[(each.value, each.value) for each in Only],
        coerce=Only,
        empty_value=None,
        error_messages={"invalid_choice": 'only: use "failed" or "stale".'},
    )
    cap = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=1_000_000,
        error_messages=dict.fromkeys(["invalid", "min_value", "max_value"], _BAD_CAP),
    )
    reason = forms.CharField(required=False)

    @property
    def reach(self) -> list[Any]:
        """The options that decide which windows a plan holds."""
        return [self.cleaned_data.get(name) for name in (*FLAGS, "only")]


@dataclass(frozen=True)
class PlanLine:
    """One trigger's part of a plan."""

    trigger: Trigger
    count: int
    spans: list[Span]
    more: int  # ranges that are not among `spans`


def plan_for(action: str, selection: Selection, options: PlanForm, snapshot: StatusSnapshot, only: Only | None) -> Plan:
    """`only` is what the selection was filtered by."""
    chosen = options.cleaned_data
    if action == Action.CANCEL:
        return operations.plan_cancel(selection, snapshot.now)
    if action == Action.WAIVE:
        # The plan is read before its reason is typed. Confirming supplies the real one, and insists on it.
        return operations.plan_waive(selection, snapshot.now, clean_comment(chosen["reason"]) or "to be given")
    flags: dict[str, Any] = {name: bool(chosen[name]) for name in FLAGS}
    return operations.plan_rerun(selection, snapshot.now, only=chosen["only"] or only, cap=chosen["cap"], **flags)


def plan_lines(graph: Graph, selection: Selection) -> list[PlanLine]:
    return [
        PlanLine(
            trigger,
            len(indexes),
            [trigger.grid.span(part) for part in indexes.ranges[:MAX_RANGES]],
            len(indexes.ranges[MAX_RANGES:]),
        )
        for trigger in graph.upstream_first(selection)
        if (indexes := selection[trigger.pk])
    ]
