"""Giving up a silent worker."""

from typing import Annotated

from pydantic import Field, StrictBool
from typing_extensions import TypedDict

from monitoring.api.auth import ApiRequest
from monitoring.api.errors import ApiError
from monitoring.api.inputs import Input, Name
from monitoring.api.routing import operation
from monitoring.models.rights import Right
from monitoring.schemas.fields import Doc
from windows import clock
from windows.operations.giving_up import give_up


class GivingUpSchema(Input):
    worker: Name = Field(description="Its name in /status.", examples=["etl-2:4711"])
    machine_is_off: StrictBool = Field(description="Your statement, for the audit log. It must be true.")


class GivenUpSchema(TypedDict):
    lost: Annotated[int, Doc("How many running jobs are recorded as lost.")]


@operation("POST", "workers/give-up", Right.OPERATE)
def give_up_worker(request: ApiRequest, body: GivingUpSchema) -> GivenUpSchema:
    """Ends a silent worker's lease now. If its machine is in fact on, a job may then run twice at once."""
    if not body.machine_is_off:
        raise ApiError(422, "must be true. Turn the machine off, or wait for the lease to end.", "machine_is_off")
    return {"lost": give_up(body.worker, request.actor, clock.now())}
