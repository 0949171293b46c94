"""What publishing a draft would do, for the person who has to confirm it."""

from typing import Any

from windows.definitions.changes import Difference, differences
from windows.definitions.parameters import is_secret
from windows.definitions.trigger import TriggerDefinition
from windows.operations.apply import Published


def review(published: Published) -> dict[str, Any]:
    trigger, plan = published.trigger, published.plan
    is_new = any(change.is_new for change in published.changes)
    found = [each for change in published.changes for each in change.differences]
    # A new trigger's partial input is put as a question, beside its start.
    asked = plan.warnings if plan and is_new else []
    context = {
        "published": published,
        "trigger": trigger,
        "plan": plan,
        "is_new": is_new,
        "differences": _all_of(published.project.triggers[trigger.key].definition) if is_new else found,
        "warnings": [each for each in published.project.findings.warnings if each.message not in asked],
    }
    if plan and (first := trigger.next_index) < trigger.stop_index:
        context |= {"due": trigger.grid.span(range(first, first + plan.due)), "next_due": trigger.due_at(first)}
    return context


def _all_of(definition: TriggerDefinition) -> list[Difference]:
    """Each value on a line of its own, without the type tags that only restate the shape."""
    properties = definition.to_json()["properties"]
    fields = properties.pop("typeProperties") | properties
    del fields["type"]
    found = differences(_hollow(fields), fields)
    return [each for each in found if not (each.field.endswith(".type") and each.new.endswith('Reference"'))]


def _hollow(value: Any) -> Any:
    if isinstance(value, list):
        return [_hollow(each) for each in value] if all(map(_has_parts, value)) else []
    return {key: _hollow(each) for key, each in value.items() if _has_parts(each)}


def _has_parts(value: Any) -> bool:
    return isinstance(value, dict | list) and not is_secret(value)
