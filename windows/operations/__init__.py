"""All that people can do. The console, the API and the command line call these, and nothing below them."""

from windows.operations.lifecycle import StartPlan, delete, plan_start, start, stop
from windows.operations.plans import Plan, plan_cancel, plan_rerun
from windows.operations.repairs import cancel, carry_out, rerun, see_through

__all__ = [
    "Plan",
    "StartPlan",
    "cancel",
    "carry_out",
    "delete",
    "plan_cancel",
    "plan_rerun",
    "plan_start",
    "rerun",
    "see_through",
    "start",
    "stop",
]
