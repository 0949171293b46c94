"""An entry of the audit log."""

from monitoring.schemas.fields import Instant
from monitoring.schemas.ranges import RangeSchema, bounds_json
from windows.diagnosis.redaction import redact_detail
from windows.models import Event, EventKind, Graph
from windows.timing import format_time


class EventSchema(RangeSchema):
    at: Instant
    actor: str
    action: EventKind
    trigger: str | None
    batch: int | None
    detail: str | None


def event_json(graph: Graph, event: Event) -> EventSchema:
    return {
        "at": format_time(event.at),
        "actor": event.actor,
        "action": EventKind(event.kind),
        "trigger": event.trigger_name or None,
        "windows": len(event.windows),
        **bounds_json(graph.get(event.trigger_id or 0), event.windows.bounds),
        "batch": event.batch_id,
        "detail": redact_detail(graph, event) or None,
    }
