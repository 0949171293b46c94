"""Acting on many windows. A plan travels signed, so what is carried out is what was previewed."""

from django.core import signing
from pydantic import Field

from monitoring.api.auth import ApiRequest
from monitoring.api.errors import ApiError
from monitoring.api.inputs import Input, Name, Reason, Remark, Time, between, chosen
from monitoring.api.routing import operation
from monitoring.api.schemas import Json, Schema, Selected
from monitoring.models.rights import Right
from windows import clock, operations
from windows.diagnosis.reports import selection_json
from windows.models import Action, Graph, Selection
from windows.operations.plans import MAX_CAP
from windows.refusal import Refusal
from windows.trigger_filter import TriggerFilter

SALT = "api plan"


class Preview(Schema):
    action: Action
    windows: int
    selected: list[Selected]
    downstream: list[Selected]
    brought_back: list[Selected]
    elsewhere: list[Selected] = Field(description="From before a take-over. Rerun only with `include_elsewhere`.")
    skipped: list[Selected]
    waived: list[Selected] = Field(description="Left out, so that their waivers stand.")
    unopened: list[Selected]
    held_up: list[Selected]
    released: list[Selected]
    left_stale: list[Selected]
    includes_elsewhere: bool
    cascade: bool = Field(description="It also takes in what runs on the old data meanwhile, in the same triggers.")
    cap: int | None
    reason: str | None
    estimate_seconds: float | None
    warnings: list[str]


class Plan(Preview):
    plan: str = Field(description="Send this to plans/carry-out within an hour.")


class Outcome(Preview):
    batch: int


class Acceptance(Schema):
    accepted: list[Selected]


class Target(Input):
    triggers: list[Name] = Field(min_length=1, max_length=1000, description='Names or patterns. ["*"] is all.')
    annotations: list[Name] = Field([], max_length=100, description="Only triggers with all of these.")
    pool: Name | None = None
    first: Time | None = Field(None, alias="from", description="From the window that holds this.")
    to: Time | None = Field(None, description="Up to, but not including, the window that holds this.")

    def selection(self) -> Selection:
        trigger_filter = TriggerFilter(names=self.triggers, annotations=self.annotations, pool=self.pool)
        return between(chosen(Graph.load(), trigger_filter), self.first, self.to)


class Rerunning(Target):
    only: operations.Only | None = None
    downstream: bool = Field(False, description="Also rerun every window that was built from these.")
    include_waived: bool = Field(False, description="Undo the waivers among these too.")
    include_elsewhere: bool = Field(False, description="Also stale or downstream windows from before a take-over.")
    cap: int | None = Field(None, ge=1, le=MAX_CAP, description="Run at most this many at a time.")
    reason: Remark = ""


class Waiving(Target):
    first: Time = Field(alias="from")
    to: Time
    reason: Reason


class Signed(Input):
    plan: str


@operation("POST", "plans/rerun", Right.OPERATE, Plan)
def plan_rerun(request: ApiRequest, body: Rerunning) -> Json:
    """Changes nothing. It needs `from` or `only`."""
    if not (body.first or body.only):
        raise ApiError(422, 'Say which windows: give "from", or "only" with "failed" or "stale".', "from")
    options = body.model_dump(exclude=set(Target.model_fields))
    return sign_plan(operations.plan_rerun(body.selection(), clock.now(), **options))


@operation("POST", "plans/cancel", Right.OPERATE, Plan)
def plan_cancel(request: ApiRequest, body: Target) -> Json:
    """Changes nothing."""
    return sign_plan(operations.plan_cancel(body.selection(), clock.now()))


@operation("POST", "plans/waive", Right.OPERATE, Plan)
def plan_waive(request: ApiRequest, body: Waiving) -> Json:
    """Changes nothing."""
    return sign_plan(operations.plan_waive(body.selection(), clock.now(), body.reason))


@operation("POST", "plans/carry-out", Right.OPERATE, Outcome)
def carry_out_plan(request: ApiRequest, body: Signed) -> Json:
    """Does what the plan showed, as a batch. If it was overtaken or already done, the 409 names the `batch`."""
    try:
        plan = operations.Plan.unsign(body.plan, SALT)
    except signing.SignatureExpired:
        raise Refusal("That plan is over an hour old, so nothing was done. Make it again.") from None
    except signing.BadSignature:
        raise ApiError(422, "is not a plan that this server made. Send it exactly as it came.", "plan") from None
    return execute_and_describe(plan, request)


@operation("POST", "accept", Right.OPERATE, Acceptance)
def accept_windows(request: ApiRequest, body: Target) -> Json:
    """Keeps the stale ones among these windows as they are, at once. `runs?stale=true` lists them."""
    return accept_and_describe(body.selection(), request)


def sign_plan(plan: operations.Plan) -> Json:
    return _previewed(plan) | {"plan": plan.sign(SALT)}


def execute_and_describe(plan: operations.Plan, request: ApiRequest) -> Json:
    return _previewed(plan) | {"batch": operations.execute_plan(plan, request.actor, clock.now()).pk}


def accept_and_describe(selection: Selection, request: ApiRequest) -> Json:
    windows = operations.accept(operations.plan_accept(selection, clock.now()), request.actor, clock.now())
    return {"accepted": selection_json(Graph.load(), windows)}


def _previewed(plan: operations.Plan) -> Json:
    return operations.preview(plan, clock.now()).to_json(plan, Graph.load())
