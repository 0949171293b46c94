"""The audit log, as the console, the API and the command line filter and list it."""

from collections.abc import Iterable
from typing import NamedTuple

from django import forms
from django.db.models import Q, QuerySet

from windows.diagnosis.redaction import redact_detail
from windows.models import Event, EventKind, Graph
from windows.refusal import Refusal
from windows.timing import Span


class AuditEntry(NamedTuple):
    event: Event
    span: Span | None  # of its windows, if it has any and their trigger still exists
    detail: str


class AuditFilter(forms.Form):
    person = forms.CharField(required=False, max_length=300)
    trigger = forms.CharField(required=False, max_length=300)
    kind = forms.CharField(required=False)

    def clean_kind(self) -> str:
        kind: str = self.cleaned_data["kind"].lower()
        if kind and kind not in EventKind.values:
            raise forms.ValidationError(f'There is no kind "{kind}". Use one of: {", ".join(EventKind.values)}.')
        return kind

    def events(self, graph: Graph) -> QuerySet[Event]:
        if not self.errors:
            try:
                return audit_events(graph, *(self.cleaned_data[field] for field in ("trigger", "person", "kind")))
            except Refusal as refusal:
                self.add_error("trigger", str(refusal))
        return Event.objects.none()


def audit_events(graph: Graph, trigger_name: str | None = None, person: str = "", kind: str = "") -> QuerySet[Event]:
    """The audit log, newest first. Events with no actor, such as failures, are listed only if `kind` asks for them."""
    events = Event.objects.filter(kind=kind) if kind else Event.objects.all()
    if person or not kind:
        events = events.exclude(actor="").filter(actor__icontains=person)
    if trigger_name:
        named = Q(trigger=None, trigger_name__iexact=trigger_name)  # a deleted trigger has only its name
        try:
            named |= Q(trigger=graph.named(trigger_name).pk)
        except Refusal:
            if not Event.objects.filter(named).exists():
                raise
        events = events.filter(named)
    return events.order_by("-pk")


def entries_of(graph: Graph, events: Iterable[Event]) -> list[AuditEntry]:
    def span(event: Event) -> Span | None:
        trigger = graph.get(event.trigger_id or 0)
        return trigger.grid.span(event.windows.bounds) if trigger and event.indexes else None

    return [AuditEntry(event, span(event), redact_detail(graph, event)) for event in events]
