"""The plan page's form, and the lines in which it lists a plan."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import forms

from monitoring.runs.filters import Flag
from windows import operations
from windows.models import Action, Graph, Selection, Trigger
from windows.operations import Only, Plan
from windows.operations.plans import ACCEPT, MAX_CAP
from windows.timing import Span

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
        choices=[(only.value, only.value) for only in Only],
        coerce=Only,
        empty_value=None,
        error_messages={"invalid_choice": 'only: use "failed" or "stale".'},
    )
    cap = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_CAP,
        error_messages=dict.fromkeys(["invalid", "min_value", "max_value"], _BAD_CAP),
    )
    reason = forms.CharField(required=False)

    @property
    def window_options(self) -> list[Any]:
        """The options that decide which windows a plan holds."""
        return [self.cleaned_data.get(name) for name in (*FLAGS, "only")]

    def make_plan(self, action: str, selection: Selection, now: datetime, only: Only | None) -> Plan:
        """`only` is what the selection was filtered by."""
        chosen = self.cleaned_data
        if action == ACCEPT:
            return operations.plan_accept(selection, now)
        if action == Action.CANCEL:
            return operations.plan_cancel(selection, now)
        if action == Action.WAIVE:
            return operations.plan_waive(selection, now, chosen["reason"] or None)
        flags: dict[str, Any] = {name: bool(chosen[name]) for name in FLAGS}
        return operations.plan_rerun(selection, now, only=chosen["only"] or only, cap=chosen["cap"], **flags)


@dataclass(frozen=True)
class PlanLine:
    """One trigger's part of a plan."""

    trigger: Trigger
    count: int
    spans: list[Span]
    more: int  # ranges that are not among `spans`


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
