"""What publishing a draft would do, for the person who has to confirm it."""

from typing import Any

from windows.definitions.changes import Difference, differences
from windows.definitions.trigger import TriggerDefinition
from windows.operations.apply import PublishResult


def review(published: PublishResult) -> dict[str, Any]:
    trigger, plan = published.trigger, published.plan
    is_new = any(change.is_new for change in published.changes)
    edits = [difference for change in published.changes for difference in change.differences]
    # A new trigger's partial input is put as a question, beside its start.
    asked = plan.warnings if plan and is_new else []
    context = {
        "published": published,
        "trigger": trigger,
        "plan": plan,
        "is_new": is_new,
        "differences": _as_differences(published.project.triggers[trigger.key].definition) if is_new else edits,
        "warnings": [warning for warning in published.project.findings.warnings if warning.message not in asked],
    }
    if plan and (first := trigger.next_index) < trigger.stop_index:
        context |= {"due": trigger.grid.span(range(first, first + plan.due)), "next_due": trigger.due_at(first)}
    return context


def _as_differences(definition: TriggerDefinition) -> list[Difference]:
    """A line for each field, dependency and parameter."""
    properties = definition.to_json()["properties"]
    fields = properties.pop("typeProperties")
    for at, (entry, written) in enumerate(zip(definition.schedule.depends_on, fields.pop("dependsOn"), strict=True)):
        spans = [f"{key} {written[key]}" for key in ("offset", "size") if key in written]
        fields[f"dependsOn[{at}]"] = ", ".join([entry.upstream_name or "itself", *spans])
    fields["pipeline"] = definition.pipeline_name
    fields |= {f"parameters.{name}": value for name, value in definition.properties.pipeline.parameters.items()}
    fields |= {key: value for key, value in properties.items() if key not in ("type", "pipeline")}
    return differences({}, fields)
