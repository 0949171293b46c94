"""The shapes that several answers share. They describe the JSON of `reports`, and make none of their own."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from windows.models import Action, EventKind, State, Status

Json = dict[str, Any]
Instant = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Item = TypeVar("Item")


class Schema(BaseModel):
    # A key that the command line gains is passed on, and a test then asks for it to be described here.
    model_config = ConfigDict(extra="allow", json_schema_extra=lambda schema: schema.pop("additionalProperties"))


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, or null on the last.")


class FieldError(Schema):
    field: str
    message: str


class Error(Schema):
    message: str
    errors: list[FieldError]
    batch: int | None = Field(None, description="On a 409 for a plan: the batch that got there first.")


class Bounds(Schema):
    start: Instant | None = Field(alias="from")
    to: Instant | None


class Range(Bounds):
    windows: int


class Selected(Range):
    trigger: str
    ranges: list[Range]


class WindowName(Schema):
    trigger: str
    window_start: Instant
    window_end: Instant


class Run(WindowName):
    status: Status
    stale: bool
    waived: bool
    run_id: str
    attempts: int
    reason: str | None
    detail: str | None
    reruns: int
    started_at: Instant | None
    ended_at: Instant | None


class Standing(Schema):
    state: State
    state_reason: str
    stopped_by: str | None
    stopped_at: Instant | None
    resume_at: Instant | None


class Batch(Schema):
    id: int
    action: Action
    state: str = Field(description="running, finished or cancelled")
    actor: str
    created_at: Instant
    reason: str | None
    cap: int | None
    windows: int
    done: int
    runs: dict[str, int] = Field(description="The runs that it made, by status.")
    waived: int = Field(description="Those of its succeeded runs that were waived.")
    cancelled_by: str | None


class Event(Range):
    at: Instant
    actor: str
    action: EventKind
    trigger: str | None
    batch: int | None
    detail: str | None


class Note(Schema):
    at: Instant
    author: str
    text: str


class IncidentCause(Schema):
    number: int
    windows: int
    window_start: Instant
    detail: str
    last_line: str = Field(description="Of the log of its first window.")
    mixed: bool = Field(description="Its windows share only their reason and exit code.")


class Incident(Schema):
    id: int
    kind: str
    trigger: str | None
    title: str
    cause: str
    causes: list[IncidentCause] = Field(description="Its failed windows by cause, newest first.")
    windows: int
    window_start: Instant | None
    blocked: int
    impact: str
    forecast: str
    opened_at: Instant
    acknowledged_by: str | None
    muted_until: Instant | None
    notes: list[Note]
