"""The audit log."""

from django.http import HttpResponse

from monitoring.audit import AuditFilter, entries_of
from monitoring.people.access import ConsoleRequest, requires
from monitoring.people.rights import Right
from monitoring.views.leaves import leaf_of
from monitoring.views.live import render_live
from windows.models import EventKind, Graph


@requires(Right.READ)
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
