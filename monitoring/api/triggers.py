"""Reading, checking and publishing triggers. Pipelines enter only through the command line."""

from typing import Annotated, Any

from django.conf import settings
from ninja import Body, Query, Status
from pydantic import BaseModel, Field

from monitoring.api.auth import ApiRequest
from monitoring.api.inputs import Name, named
from monitoring.api.pagination import Paging, page
from monitoring.api.routing import operation
from monitoring.api.schemas import Instant, Json, Page, Schema, Standing
from monitoring.api.starts import StartPlan, start_json
from monitoring.models.rights import Right
from monitoring.triggers.choice import Choice
from windows import clock
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.forecast import Outlook
from windows.diagnosis.redaction import redact_differences
from windows.diagnosis.reports import triggers_json
from windows.models import Graph
from windows.names import name_key
from windows.operations import apply
from windows.operations.consent import Consent, NeedsConsent
from windows.operations.export import exported
from windows.refusal import Refusal

EXAMPLE = {
    "name": "HourlyLoad",
    "properties": {
        "type": "TumblingWindowTrigger",
        "pipeline": {"pipelineReference": {"type": "PipelineReference", "referenceName": "LoadEvents"}},
        "typeProperties": {"frequency": "Hour", "interval": 1, "startTime": "2026-03-01T00:00Z", "maxConcurrency": 4},
    },
}
Definition = Annotated[dict[str, Any], Body(..., description="A trigger file's content.", examples=[EXAMPLE])]


class Forecast(Schema):
    outlook: Outlook
    clears_at: Instant | None
    sentence: str


class Trigger(Standing):
    name: str
    archived_at: Instant | None
    annotations: list[Any]
    pool: str | None
    queue: str
    frequency: str
    interval: int
    time_zone: str
    pipeline: str | None
    depends_on: list[str]
    next_due: Instant | None
    windows: dict[str, int] = Field(description="How many have succeeded, failed, been cancelled or are unfinished.")
    stale: int
    backlog: int
    forecast: Forecast | None


class DefinedTrigger(Trigger):
    version: int
    definition: dict[str, Any] = Field(description="Secure parameters are masked. Send a mask back to keep its value.")


class Finding(Schema):
    file: str
    field: str
    message: str
    snippet: str = ""


class Validation(Schema):
    triggers: list[str]
    errors: list[Finding]
    warnings: list[Finding]


class Difference(Schema):
    field: str
    old: str
    new: str


class Publication(Schema):
    name: str
    version: int
    dry_run: bool
    changes: list[Difference]
    warnings: list[Finding]
    plan: StartPlan | None = Field(description="What is due: at once if it is started, else at its start.")
    cannot_start: str | None
    needs_backfill: bool = Field(description="Whether the edit itself makes more than 1,000 windows due.")


class TriggerFilter(Paging):
    name: Name = Field("", description="A part of the name, or a pattern such as Sales*.")
    annotation: Name = ""
    pool: Name = ""
    needs: Name = Field("", description="Only those that depend on this trigger.")
    archived: bool = False


class Publishing(BaseModel):
    dry_run: bool = False
    start: bool = Field(False, description="Store and start it, or do neither.")
    backfill: bool = Field(False, description="Agree that the edit, or the start, makes over 1,000 windows due.")
    partial_input: bool = Field(False, description="Agree to windows that will run on partial input or none.")


class Updating(Publishing):
    version: int = Field(ge=1, lt=2**31, description="The version that this edit began from.")


@operation("GET", "triggers", Right.READ, Page[Trigger])
def list_triggers(request: ApiRequest, query: Query[TriggerFilter]) -> Json:
    """By name, as `twmonitor triggers --json` gives them."""
    snapshot = StatusSnapshot(clock.now())
    chosen = {each.name for each in Choice.of(request.GET).among(snapshot.graph) if each.key > query.cursor}
    rows = [each for each in triggers_json(snapshot, archived=True) if each["name"] in chosen]
    return page(request, query, rows, lambda row: name_key(row["name"]), list)


@operation("POST", "triggers", Right.EDIT_TRIGGERS, Publication, 201)
def create_trigger(request: ApiRequest, definition: Definition, query: Query[Publishing]) -> Status[Json]:
    """It can run only a pipeline that was applied on the host."""
    return Status(201, _publish(request, None, query))


@operation("GET", "triggers/{name}", Right.READ, DefinedTrigger)
def get_trigger(request: ApiRequest, name: Name) -> Json:
    return trigger_json(name)


@operation("PUT", "triggers/{name}", Right.EDIT_TRIGGERS, Publication)
def update_trigger(request: ApiRequest, name: Name, definition: Definition, query: Query[Updating]) -> Json:
    """Refused with 409 if `version` is no longer the current one."""
    return _publish(request, apply.BaseVersion(named(Graph.load(), name).pk, query.version), query)


@operation("POST", "validate", Right.EDIT_TRIGGERS, Validation)
def validate_trigger(request: ApiRequest, definition: Definition, trigger: Name = "") -> Json:
    """The errors and warnings of creating it or, with `trigger`, of updating that. It changes nothing."""
    graph = Graph.load()
    stored = named(graph, trigger) if trigger else None
    base = apply.BaseVersion(stored.pk, stored.version) if stored else None
    project = apply.validate_draft(request.document, base, graph, clock.now(), settings.DEFINITION_LIMITS)
    return {
        "triggers": [entry.name for entry in project.triggers.values()],
        "errors": [each.to_json() for each in project.findings.errors],
        "warnings": [each.to_json() for each in project.findings.warnings],
    }


def trigger_json(name: str) -> Json:
    snapshot = StatusSnapshot(clock.now())
    trigger = named(snapshot.graph, name)
    [facts] = (each for each in triggers_json(snapshot, archived=True) if each["name"] == trigger.name)
    # The version is read first, so a racing edit makes it too old for an update, never too new.
    return facts | {"version": trigger.version, "definition": next(iter(exported([trigger.pk])), {})}


def _publish(request: ApiRequest, base: apply.BaseVersion | None, wish: Publishing) -> Json:
    start, consent = wish.start, Consent(backfill=wish.backfill, partial_input=wish.partial_input)
    limits, now = settings.DEFINITION_LIMITS, clock.now()
    try:
        published = apply.publish(
            request.document, base, request.actor, now, wish.dry_run, limits=limits, start=start, consent=consent
        )
    except NeedsConsent as refusal:
        raise Refusal(f"{refusal} To agree, add backfill=true to the query.") from None
    trigger, differences = published.trigger, [each for change in published.changes for each in change.differences]
    return {
        "name": trigger.name,
        "version": trigger.version,
        "dry_run": wish.dry_run,
        "changes": [each._asdict() for each in redact_differences(trigger, differences)],
        "warnings": [each.to_json() for each in published.project.findings.warnings],
        "plan": published.plan and start_json(published.plan),
        "cannot_start": published.cannot_start or None,
        "needs_backfill": published.backfill is not None,
    }
