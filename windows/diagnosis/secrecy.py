"""A parameter that is secure today was the same secret before it was marked so, and history must not show it."""

import json
from typing import Any

from windows.definitions.changes import Difference
from windows.definitions.findings import Place
from windows.definitions.parameters import MASK, masked
from windows.models import Event, EventKind, Graph, Trigger


def secure_parameters(trigger: Trigger) -> dict[str, Any]:
    """Those that hold a secure value in its current version, masked."""
    return {name: hidden for name, each in trigger.parameters.items() if (hidden := masked(each)) != each}


def shown_values(trigger: Trigger, values: dict[str, Any]) -> dict[str, Any]:
    """The parameters of an earlier version or of an attempt."""
    secure = secure_parameters(trigger)
    return {name: MASK if name in secure and each != secure[name] else each for name, each in values.items()}


def shown_differences(trigger: Trigger, differences: list[Difference]) -> list[Difference]:
    return [Difference(each.field, MASK, MASK) if _reveals(trigger, str(each)) else each for each in differences]


def shown_detail(graph: Graph, event: Event) -> str:
    trigger = graph.get(event.trigger_id or 0)
    if event.kind != EventKind.APPLIED or trigger is None:
        return event.detail
    return "\n".join(
        str(Difference(line.partition(": ")[0], MASK, MASK)) if _reveals(trigger, line) else line
        for line in event.detail.split("\n")
    )


def _reveals(trigger: Trigger, difference: str) -> bool:
    """Whether it is a change to a secure parameter, to a part of one, or to a whole that holds one."""
    is_whole = difference.startswith(("pipeline: ", "pipeline.parameters: "))
    for name in secure_parameters(trigger):
        field = Place("").at("pipeline", "parameters", name).field
        if difference.startswith((f"{field}: ", f"{field}.", f"{field}[")):
            return True
        if is_whole and json.dumps(name, ensure_ascii=False) in difference:
            return True
    return False
