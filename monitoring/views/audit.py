"""The audit log."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse

from monitoring.access import ConsoleRequest, requires
from monitoring.keyset import leaf_of
from monitoring.models import Role
from monitoring.views.live import render_live
from windows.models import Event, EventKind, Graph
from windows.refusal import Refusal
from windows.timing import Span


class Entry(NamedTuple):
    event: Event
    span: Span | None  # of its windows, if it has any and their trigger still exists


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
        """What people did. The engine's own events, such as failures, would bury that, so they show only by kind."""
        if self.errors:
            return Event.objects.none()
        person, name, kind = (self.cleaned_data[field] for field in ("person", "trigger", "kind"))
        events = Event.objects.filter(kind=kind) if kind else Event.objects.all()
        if person or not kind:
            events = events.exclude(actor="").filter(actor__icontains=person)
        if name:
            named = Q(trigger_name__iexact=name)
            with suppress(Refusal):  # a deleted trigger has only its name
                named |= Q(trigger=graph.named(name).pk)
            events = events.filter(named)
        return events


@requires(Role.VIEWER)
def audit(request: ConsoleRequest) -> HttpResponse:
    graph, filters = Graph.load(), AuditFilter(request.GET)
    leaf = leaf_of(filters.events(graph), request.GET.get("before", ""))
    context = {
        "filters": filters,
        "is_filtered": any(filters.cleaned_data.values()),
        "kinds": EventKind.choices,
        "names": sorted(trigger.name for trigger in graph.values()),
        "leaf": leaf,
        "entries": entries_of(graph, leaf.rows),
    }
    return render_live(request, "monitoring/audit.html", context)


def entries_of(graph: Graph, events: Iterable[Event]) -> list[Entry]:
    def span(event: Event) -> Span | None:
        trigger = graph.get(event.trigger_id or 0)
        return trigger.grid.span(event.windows.bounds) if trigger and event.indexes else None

    return [Entry(event, span(event)) for event in events]
