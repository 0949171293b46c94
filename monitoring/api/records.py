"""The audit log and the handover."""

from ninja import Query
from pydantic import Field

from monitoring.api.auth import ApiRequest
from monitoring.api.errors import ApiError
from monitoring.api.inputs import Name
from monitoring.api.pagination import Paging, newest
from monitoring.api.routing import operation
from monitoring.api.schemas import Batch, Event, Incident, Instant, Json, Page, Schema, Standing
from monitoring.audit import AuditFilter
from monitoring.health.handover import Handover
from monitoring.models.rights import Right
from monitoring.triggers.choice import Choice
from windows import clock
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.reports import event_json
from windows.models import EventKind, Graph


class AuditQuery(Paging):
    trigger: Name = Field("", description="It may since have been deleted.")
    person: Name = ""
    kind: Name = Field("", description=f"One of: {', '.join(EventKind.values)}.")


class OpenIncident(Incident):
    muted_by: str | None


class Stop(Standing):
    triggers: list[str]


class Worker(Schema):
    name: str
    state: str = Field(description="live, stopping or silent")
    slots: int
    busy: int
    queues: list[str]


class UnservedQueue(Schema):
    queue: str
    queued: int


class Pool(Schema):
    name: str
    size: int
    running: int
    waiting: int


class Summary(Schema):
    at: Instant
    triggers: int
    started: int
    incident_count: int
    muted_count: int
    incidents: list[OpenIncident]
    stops: list[Stop]
    waivers: list[Event]
    more_waivers: bool
    batch_count: int
    batches: list[Batch]
    scheduler_live: bool
    alerts_off: bool
    without_redis: list[str]
    workers: list[Worker]
    unserved_queues: list[UnservedQueue]
    pools: list[Pool]


@operation("GET", "audit", Right.READ, Page[Event])
def list_audit(request: ApiRequest, query: Query[AuditQuery]) -> Json:
    """Who did what, newest first, as `twmonitor audit --json` gives it."""
    graph, filters = Graph.load(), AuditFilter(request.GET)
    events = filters.events(graph)
    for field, errors in filters.errors.items():
        raise ApiError(422, str(errors[0]), field)
    return newest(request, query, events, lambda shown: (event_json(graph, each) for each in shown))


@operation("GET", "status", Right.READ, Summary)
def get_status(request: ApiRequest, annotation: Name = "") -> Json:
    """The summary for a change of shift, as `twmonitor status --json` gives it."""
    handover = Handover(StatusSnapshot(clock.now()), Choice(annotation=annotation.strip()))
    if handover.choice.narrows and not handover.triggers:
        raise ApiError(404, f'No trigger has the annotation "{annotation}".')
    return handover.to_json()
