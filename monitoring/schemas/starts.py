"""What starting a trigger does, or would do."""

from typing import Annotated

from typing_extensions import TypedDict

from monitoring.schemas.fields import Doc, Instant
from windows import operations
from windows.timing import format_time


class StartPlanSchema(TypedDict):
    trigger: str
    first_window: Annotated[Instant, Doc("Where the next window to open begins.")]
    due: Annotated[int, Doc("How many windows open at once.")]
    waived: int
    needs_backfill: bool
    warnings: Annotated[list[str], Doc("Windows that will run on partial input or none.")]
    unwaited: Annotated[list[str], Doc("Ranges of upstreams that nothing will wait for.")]
    stopped_upstreams: list[str]


def start_json(plan: operations.StartPlan) -> StartPlanSchema:
    trigger = plan.trigger
    return {
        "trigger": trigger.name,
        "first_window": format_time(trigger.grid.boundary(plan.first_index if plan.is_first else trigger.next_index)),
        "due": plan.due,
        "waived": plan.waived,
        "needs_backfill": plan.needs_backfill,
        "warnings": plan.warnings,
        "unwaited": [*map(str, plan.unwaited)],
        "stopped_upstreams": [upstream.name for upstream in plan.left_out],
    }
