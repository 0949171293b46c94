"""A start's plan as JSON, for starting and for publishing."""

from pydantic import Field

from monitoring.api.schemas import Instant, Json, Schema
from windows import operations
from windows.timing import format_time


class StartPlan(Schema):
    trigger: str
    first_window: Instant = Field(description="Where the next window to open begins.")
    due: int = Field(description="How many windows open at once.")
    waived: int
    needs_backfill: bool
    warnings: list[str] = Field(description="Windows that will run on partial input or none.")
    unwaited: list[str] = Field(description="Ranges of upstreams that nothing will wait for.")
    stopped_upstreams: list[str]


def start_json(plan: operations.StartPlan) -> Json:
    trigger = plan.trigger
    return {
        "trigger": trigger.name,
        "first_window": format_time(trigger.grid.boundary(plan.first_index if plan.is_first else trigger.next_index)),
        "due": plan.due,
        "waived": plan.waived,
        "needs_backfill": plan.needs_backfill,
        "warnings": plan.warnings,
        "unwaited": [*map(str, plan.unwaited)],
        "stopped_upstreams": [each.name for each in plan.left_out],
    }
