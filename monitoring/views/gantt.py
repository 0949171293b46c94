"""The Timeline, the Gantt tab of the dependency view, and the figure that each of them polls."""

from collections.abc import Callable
from functools import wraps
from math import ceil
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.http import urlencode

from monitoring.accounts.access import ConsoleRequest, View, requires
from monitoring.gantt import default_span, lanes, query
from monitoring.gantt.figure import figure
from monitoring.gantt.reading import read_scene
from monitoring.gantt.scene import WindowKey
from monitoring.gantt.viewport import Viewport
from monitoring.models.rights import Right
from monitoring.triggers.choice import Choice, annotations_in
from monitoring.views.poll_cache import shared_poll
from monitoring.views.polling import unless_shown
from monitoring.views.window import window_context
from monitoring.window_refs import trigger_at
from windows import clock
from windows.diagnosis import StatusSnapshot
from windows.models import Graph, Status, Trigger, Window
from windows.refusal import Refusal
from windows.timing import Span
from windows.wording import counted


def polled_figure(view: Callable[..., dict[str, Any]]) -> View:
    """Answers with the view's figure, with 204 if the browser already shows it, or with what is wrong in the URL."""

    @wraps(view)
    def answer(request: ConsoleRequest, **kwargs: int) -> HttpResponse:
        try:
            response = JsonResponse(view(request, **kwargs), json_dumps_params={"separators": (",", ":")})
        except Refusal as refusal:
            return JsonResponse({"problem": str(refusal)}, status=400)
        return unless_shown(request, response)

    return answer


@requires(Right.READ)
def timeline(request: ConsoleRequest) -> HttpResponse:
    graph = Graph.load()
    choice = Choice.of(request.GET)
    context: dict[str, Any] = {
        "names": [trigger.name for trigger in Choice().among(graph)],
        "presets": default_span.PRESETS,
        "annotation": choice.annotation,
        "annotations": annotations_in(graph, choice.annotation),
    }
    try:
        chosen = query.triggers(request.GET, graph)
        page, pages = _paging(request, len(_lanes(request, graph)))
    except Refusal as refusal:
        return render(request, "monitoring/gantt/timeline.html", context | {"problem": str(refusal)}, status=400)
    return render(request, "monitoring/gantt/timeline.html", context | {"chosen": chosen, "page": page, "pages": pages})


@requires(Right.READ)
@shared_poll
@polled_figure
def timeline_figure(request: ConsoleRequest) -> dict[str, Any]:
    snapshot = StatusSnapshot(clock.now())
    graph = snapshot.graph
    ids = _lanes(request, graph)
    triggers = lanes.page_of(graph, ids, _paging(request, len(ids))[0])
    span = query.span(request.GET, request.zone)
    preset = "" if span else query.preset(request.GET) or default_span.fitting_preset(triggers)
    span = span or default_span.recent(preset, triggers, snapshot.now)
    return _drawn(request, snapshot, triggers, span, query.selection(request.GET, graph)) | {
        "preset": preset,
        "notice": _failures_in(graph, ids - {trigger.pk for trigger in triggers}),
    }


@requires(Right.READ)
def window_gantt(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    return render(request, "monitoring/gantt/window.html", window_context(request, trigger_id, index))


@requires(Right.READ)
@shared_poll
@polled_figure
def window_figure(request: ConsoleRequest, trigger_id: int, index: int) -> dict[str, Any]:
    snapshot = StatusSnapshot(clock.now())
    trigger = trigger_at(snapshot.graph, trigger_id, index)
    triggers, left_out = lanes.around(snapshot.graph, trigger)
    span = query.span(request.GET, request.zone) or default_span.explaining(snapshot, trigger, index)
    selected = query.selection(request.GET, snapshot.graph) or WindowKey(trigger_id, index)
    text = f"Not shown: {counted(left_out, 'more related trigger')}. The Timeline has them all."
    notice = {"text": text, "search": ""} if left_out else None
    return _drawn(request, snapshot, triggers, span, selected) | {"notice": notice}


def _drawn(
    request: ConsoleRequest, snapshot: StatusSnapshot, triggers: list[Trigger], span: Span, selected: WindowKey | None
) -> dict[str, Any]:
    view = Viewport(span, query.width(request.GET), request.zone)
    return figure(read_scene(snapshot, triggers, span, selected), view, snapshot.now)


def _lanes(request: ConsoleRequest, graph: Graph) -> set[int]:
    """The named triggers, added to those that the filters keep."""
    named, choice = query.triggers(request.GET, graph), Choice.of(request.GET)
    triggers = named + (choice.among(graph) if choice.narrows or not named else [])
    if graph and not triggers:
        raise Refusal("No trigger matches." if choice.narrows else "Every trigger is archived.")
    return {trigger.pk for trigger in triggers}


def _paging(request: ConsoleRequest, count: int) -> tuple[int, int]:
    pages = max(ceil(count / lanes.MAX_LANES), 1)
    return min(query.page(request.GET), pages), pages


def _failures_in(graph: Graph, hidden: set[int]) -> dict[str, str] | None:
    """A failure on another page of lanes must not look like a quiet night."""
    if not hidden:
        return None
    failing = hidden.intersection(
        Window.objects.with_status(Status.FAILED).values_list("trigger", flat=True).distinct()
    )
    names = sorted(graph[pk].name for pk in failing)
    if not names:
        return None
    return {
        "text": f"Failed windows in {counted(len(names), 'trigger')} on other pages",
        "search": urlencode({"trigger": names[: lanes.MAX_LANES // 2]}, doseq=True),
    }
