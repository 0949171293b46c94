"""Rerunning or cancelling many windows: a plan to read, then exactly that plan."""

from typing import Any

from django.contrib import messages
from django.core import signing
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from monitoring.access import ConsoleRequest, requires
from monitoring.filters import RunFilter
from monitoring.models import Role
from monitoring.places import parse_keys, selection_of
from monitoring.views.accounts import back
from windows import operations
from windows.diagnosis import Survey
from windows.models import Action, Graph, Selection
from windows.refusal import Refusal
from windows.wording import counted

PLANNERS = {Action.RERUN.value: operations.plan_rerun, Action.CANCEL.value: operations.plan_cancel}
PLAN_SECONDS = 3600
SALT = "monitoring.plan"
MOST_RANGES = 4


@requires(Role.OPERATOR)
def plan(request: ConsoleRequest, action: str) -> HttpResponse:
    if action not in PLANNERS:
        raise Http404("There is no such action.")
    survey = Survey(timezone.now())
    filters = RunFilter(request.GET, survey, request.zone)
    listing = f"{reverse('runs')}?{filters.query()}".rstrip("?")
    try:
        planned = PLANNERS[action](_selection(request, filters), survey.now)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return HttpResponseRedirect(listing)
    context = {
        "action": action,
        "size": planned.size,
        "windows": _by_trigger(survey.graph, planned.windows),
        "revived": _by_trigger(survey.graph, planned.revived),
        "skipped": _by_trigger(survey.graph, planned.skipped),
        "signed": signing.dumps(planned.to_json(), salt=SALT, compress=True),
        "listing": listing,
    }
    return render(request, "monitoring/plan.html", context)


@requires(Role.OPERATOR)
@require_POST
def confirm(request: ConsoleRequest) -> HttpResponse:
    try:
        planned = operations.Plan.from_json(
            signing.loads(request.POST.get("plan", ""), salt=SALT, max_age=PLAN_SECONDS)
        )
        batch = operations.carry_out(planned, request.user.name, timezone.now())
    except signing.BadSignature:
        messages.error(request, "That plan is out of date, so nothing was changed. Choose the windows again.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        doing = "Rerunning" if batch.action == Action.RERUN else "Cancelling"
        messages.success(request, f"{doing} {counted(batch.size, 'window')}.")
    return back(request)


def _selection(request: ConsoleRequest, filters: RunFilter) -> Selection:
    if filters.errors:
        raise Refusal(" ".join(str(error) for errors in filters.errors.values() for error in errors))
    if "all" in request.GET:
        return filters.matches()
    return selection_of(parse_keys(request.GET.getlist("window")))


def _by_trigger(graph: Graph, selection: Selection) -> list[dict[str, Any]]:
    return [
        {
            "trigger": trigger,
            "count": len(indexes),
            "spans": [trigger.grid.span(part) for part in indexes.ranges[:MOST_RANGES]],
            "more": len(indexes.ranges[MOST_RANGES:]),
        }
        for trigger in graph.upstream_first(selection)
        if (indexes := selection[trigger.pk])
    ]
