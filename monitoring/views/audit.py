"""The audit log."""

from django.http import HttpResponse

from monitoring.accounts.access import ConsoleRequest, requires
from monitoring.audit import AuditFilter, entries_of
from monitoring.models.rights import Right
from monitoring.pagination import IdPage
from monitoring.views.polling import render_live
from windows.models import EventKind, Graph


@requires(Right.READ)
def audit(request: ConsoleRequest) -> HttpResponse:
    graph, filters = Graph.load(), AuditFilter(request.GET)
    page = IdPage(filters.events(graph), request.GET.get("before", ""))
    context = {
        "filters": filters,
        "is_filtered": any(filters.cleaned_data.values()),
        "kinds": EventKind.choices,
        "names": sorted(trigger.name for trigger in graph.values()),
        "page": page,
        "entries": entries_of(graph, page.rows),
    }
    return render_live(request, "monitoring/audit.html", context)
