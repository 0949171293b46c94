"""The dependency view of one window."""

from typing import Any

from django.http import Http404, HttpResponse
from django.utils import timezone

from monitoring import times
from monitoring.access import ConsoleRequest, requires
from monitoring.models import Role
from monitoring.views.live import render_live, render_part
from windows.diagnosis import Survey, why
from windows.models import Graph, Trigger, Window
from windows.timing.instants import LATEST


def trigger_at(graph: Graph, trigger_id: int, index: int) -> Trigger:
    """The trigger of a window named in a URL. The window need not have opened."""
    if trigger_id not in graph:
        raise Http404("There is no such trigger. It may have been deleted.")
    if graph[trigger_id].grid.boundary(index + 1) >= LATEST:
        raise Http404("There is no such window.")
    return graph[trigger_id]


def window_context(request: ConsoleRequest, trigger_id: int, index: int) -> dict[str, Any]:
    """What monitoring/window.html needs, whichever tab fills it. `window` is None until it opens."""
    survey = Survey(timezone.now())
    trigger = trigger_at(survey.graph, trigger_id, index)
    row = Window.objects.filter(trigger=trigger_id, index=index).first()
    return {
        "survey": survey,
        "trigger": trigger,
        "index": index,
        "span": trigger.grid.window(index),
        "window": row,
        "why": why(survey, trigger, index, row, lambda at: times.moment(at, request.zone)),
    }


@requires(Role.VIEWER)
def window(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    return render_live(request, "monitoring/window.html", window_context(request, trigger_id, index))


@requires(Role.VIEWER)
def summary(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    return render_part(request, "monitoring/window.html#summary", window_context(request, trigger_id, index))
