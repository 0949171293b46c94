"""What publishing a draft would do, for the person who has to confirm it."""

from functools import partial
from typing import Any

from monitoring import times
from windows.definitions.changes import DependencyEntry, Difference, differences
from windows.definitions.trigger import TriggerDefinition
from windows.diagnosis.explanations import describe
from windows.operations.apply import PublishResult
from windows.operations.previews import MAX_BLOCKERS


def review(published: PublishResult) -> dict[str, Any]:
    trigger, plan = published.trigger, published.plan
    is_new = any(change.is_new for change in published.changes)
    edits = [difference for change in published.changes for difference in change.differences]
    # A new trigger's partial input is put as a question, beside its start.
    asked = plan.warnings if plan and is_new else []
    zone = trigger.grid.zone
    when = partial(times.moment, zone=zone)
    causes = published.effects.blockers
    named = {cause.trigger for cause in causes}
    context = {
        "blockers": [describe(cause, when) for cause in causes[:MAX_BLOCKERS]],
        "more_blockers": len(causes[MAX_BLOCKERS:]),
        "stopped_upstreams": [upstream for upstream in plan.left_out if upstream not in named] if plan else [],
        "published": published,
        "trigger": trigger,
        "plan": plan,
        "is_new": is_new,
        "differences": _as_differences(published.project.triggers[trigger.key].definition) if is_new else edits,
        "warnings": [warning for warning in published.project.findings.warnings if warning.message not in asked],
    }
    if plan and (first := trigger.next_index) < trigger.stop_index:
        due = trigger.grid.span(range(first, first + plan.due))
        context |= {"due": times.period(due, zone), "next_due": when(trigger.due_at(first))}
    return context


def _as_differences(definition: TriggerDefinition) -> list[Difference]:
    """A line for each field, dependency and parameter."""
    properties = definition.to_json()["properties"]
    fields = properties.pop("typeProperties")
    fields |= {f"dependsOn[{at}]": DependencyEntry(entry) for at, entry in enumerate(fields.pop("dependsOn"))}
    fields["pipeline"] = definition.pipeline_name
    fields |= {f"parameters.{name}": value for name, value in definition.properties.pipeline.parameters.items()}
    fields |= {key: value for key, value in properties.items() if key not in ("type", "pipeline")}
    return differences({}, fields)
