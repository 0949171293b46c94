"""The dependency view of one window."""

from typing import Any

from django.http import HttpResponse

from monitoring.people.access import ConsoleRequest, requires
from monitoring.people.rights import Right
from monitoring.places import places_at, trigger_at
from monitoring.views.live import render_live, render_part
from monitoring.views.sharing import shared_poll
from monitoring.window.tree import Tree
from windows import clock
from windows.diagnosis import Survey


def window_context(request: ConsoleRequest, trigger_id: int, index: int) -> dict[str, Any]:
    """What monitoring/window.html needs, whichever tab fills it."""
    survey = Survey(clock.now())
    trigger = trigger_at(survey.graph, trigger_id, index)
    [place] = places_at(survey.graph, [(trigger_id, index)])
    return {"survey": survey, "trigger": trigger, "index": index, "place": place}


@requires(Right.READ)
@shared_poll
def window(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    context = window_context(request, trigger_id, index)
    survey, trigger = context["survey"], context["trigger"]
    survey.cover(survey.graph.with_ancestors(survey.graph.with_dependents([trigger_id])))
    tree = Tree(survey, request.GET.getlist("open"))
    context |= {"needs": tree.needs(trigger, index), "needed_by": tree.needed_by(trigger, index)}
    return render_live(request, "monitoring/tree.html", context)


@requires(Right.READ)
@shared_poll
def summary(request: ConsoleRequest, trigger_id: int, index: int) -> HttpResponse:
    return render_part(request, "monitoring/window.html#summary", window_context(request, trigger_id, index))
