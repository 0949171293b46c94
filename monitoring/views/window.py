"""The dependency view of one window."""

from typing import Any

from django.http import HttpResponse

from monitoring.accounts.access import ConsoleRequest, requires
from monitoring.models.rights import Right
from monitoring.views.polling import render_live, render_part, shared_poll
from monitoring.window.tree import Tree
from monitoring.window_refs import trigger_at, window_refs
from windows import clock
from windows.diagnosis import StatusSnapshot


def window_context(request: ConsoleRequest, trigger_id: int, index: int) -> dict[str, Any]:
    """What monitoring/window.html needs, whichever tab fills it."""
    snapshot = StatusSnapshot(clock.now())
    trigger = trigger_at(snapshot.graph, trigger_id, index)
    [ref] = window_refs(snapshot.graph, [(trigger_id, index)])
    return {"snapshot": snapshot, "trigger": trigger, "index": index, "ref": ref}


@requires(Right.READ)
@shared_poll
def window(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    context = window_context(request, trigger_id, index)
    snapshot, trigger = context["snapshot"], context["trigger"]
    snapshot.prefetch(snapshot.graph.with_ancestors(snapshot.graph.with_dependents([trigger_id])))
    tree = Tree(snapshot, request.GET.getlist("open"))
    context |= {"needs": tree.needs(trigger, index), "needed_by": tree.needed_by(trigger, index)}
    return render_live(request, "monitoring/tree.html", context)


@requires(Right.READ)
@shared_poll
def summary(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    return render_part(request, "monitoring/window.html#summary", window_context(request, trigger_id, index))
