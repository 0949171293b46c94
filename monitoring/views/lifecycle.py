"""Starting, stopping, renaming and deleting. A GET shows what would happen, and a POST to the same address does it."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from monitoring.accounts.access import ConsoleRequest, requires
from monitoring.models.rights import Right
from monitoring.times import as_typed
from monitoring.triggers.choice import Choice
from monitoring.views.redirects import local_page
from windows import clock, operations
from windows.definitions.limits import BACKFILL_WITHOUT_ASKING
from windows.models import Graph, Trigger
from windows.operations import StartPlan, renaming
from windows.operations.backfills import backfill_size
from windows.refusal import Refusal
from windows.timing import Span, parse_time
from windows.wording import counted

PRESETS = {"1 hour": timedelta(hours=1), "4 hours": timedelta(hours=4), "1 day": timedelta(days=1)}


@requires(Right.OPERATE)
def start(request: ConsoleRequest) -> HttpResponse:
    now = clock.now()
    chosen = [each for each in _chosen(request, Graph.load()) if not (each.is_started or each.archived_at)]
    ids, typed = [each.pk for each in chosen], request.POST.get("from", "").strip()
    new = [each.pk for each in chosen if not each.has_windows]
    context: dict[str, Any] = {"typed": typed, "has_new": bool(new), "limit": BACKFILL_WITHOUT_ASKING}
    try:
        first_times = dict.fromkeys(new, _time(typed, request, now)) if typed else None
        plans = operations.plan_start(ids, now, first_times)
        backfill = backfill_size(plan.backfill for plan in plans)
        context |= {"plans": [(plan, *_outlook(plan)) for plan in plans], "backfill": backfill}
        # A time typed since the plan was drawn gets a plan of its own first.
        if plans and request.POST.get("planned") == typed and "replan" not in request.POST:
            ticked = request.POST.get("backfill", "")
            shown = int(ticked) if ticked.isdecimal() and len(ticked) < 19 else 0
            # The page warns of partial input above its Start button, so pressing that agrees to it.
            consent = operations.Consent(backfill="backfill" in request.POST, backfill_shown=shown, partial_input=True)
            operations.start(ids, request.user.name, now, first_times, consent)
            return _done(request, "Started", chosen, _back(request))
    except operations.NeedsConsent:
        later = ", or give a later time to begin from" if new else ""
        context["problem"] = f"Nothing was started. Tick the backfill to run it all{later}."
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return _ask(request, "start", chosen, context)


@requires(Right.OPERATE)
def stop(request: ConsoleRequest) -> HttpResponse:
    graph, now, is_post = Graph.load(), clock.now(), request.method == "POST"
    is_all = "all" in request.GET
    chosen = [each for each in _chosen(request, graph) if each.is_started or (each.resume_at and not is_all)]
    ids, planned = {each.pk for each in chosen}, [each for each in chosen if each.resume_at]
    latest = max((each.resume_at for each in chosen if each.resume_at), default=None)
    until = request.POST.get("until", as_typed(latest, request.zone) if latest and not is_post else "").strip()
    reason, minute = request.POST.get("reason", ""), now.replace(second=0, microsecond=0)
    context: dict[str, Any] = {
        "until": until,
        "reason": reason,
        "planned": planned,
        "presets": {label: as_typed(minute + length, request.zone) for label, length in PRESETS.items()},
        "behind": [each for each in graph.upstream_first(graph.with_descendants(ids) - ids) if each.is_started],
    }
    if chosen and is_post:
        try:
            end = _time(until, request, now) if until else None
            operations.stop(ids, request.user.name, now, until=end, reason=reason)
            return _done(request, "Stopped", chosen, _back(request))
        except Refusal as refusal:
            context["problem"] = str(refusal)
    return _ask(request, "stop", chosen, context)


@requires(Right.EDIT_TRIGGERS)
def rename(request: ConsoleRequest) -> HttpResponse:
    graph = Graph.load()
    chosen = _chosen(request, graph)[:1]
    ids, typed = {each.pk for each in chosen}, request.POST.get("to", chosen[0].name if chosen else "").strip()
    context: dict[str, Any] = {"typed": typed, "behind": graph.upstream_first(graph.with_dependents(ids) - ids)}
    if chosen and request.method == "POST":
        try:
            renaming.rename(chosen[0].pk, typed, request.user.name, clock.now())
            messages.success(request, f"Renamed {chosen[0].name} to {typed}.")
            return redirect("trigger", chosen[0].pk)
        except Refusal as refusal:
            context["problem"] = str(refusal)
    return _ask(request, "rename", chosen, context)


@requires(Right.EDIT_TRIGGERS)
def delete(request: ConsoleRequest) -> HttpResponse:
    graph = Graph.load()
    chosen, context = _chosen(request, graph), dict[str, Any]()
    ids = {each.pk for each in chosen}
    if chosen and request.method == "POST":
        try:
            operations.delete(ids, request.user.name, clock.now())
            return _done(request, "Deleted", chosen, reverse("triggers"))
        except Refusal as refusal:
            context["problem"] = str(refusal)
    return _ask(request, "delete", chosen, context | {"behind": graph.upstream_first(graph.with_dependents(ids) - ids)})


def _chosen(request: ConsoleRequest, graph: Graph) -> list[Trigger]:
    named = set(request.GET.getlist("trigger"))
    if "all" in request.GET:
        named = {str(each.pk) for each in Choice.of(request.GET).among(graph)}
        # One that has come to match since the page was drawn is not what the person agreed to.
        named &= set(request.POST.get("shown", "").split()) if request.method == "POST" else named
    return graph.upstream_first(pk for pk in graph if str(pk) in named)


def _time(typed: str, request: ConsoleRequest, now: datetime) -> datetime:
    try:
        return now if typed.lower() == "now" else parse_time(typed, request.zone)
    except ValueError as error:
        raise Refusal(str(error)) from None


def _outlook(plan: StartPlan) -> tuple[Span | None, datetime | None]:
    """The time that its due windows cover, and when the first of its windows is due."""
    trigger = plan.trigger
    index = plan.first_index if plan.is_first else trigger.next_index
    span = trigger.grid.span(range(index, index + plan.due)) if plan.due else None
    return span, trigger.due_at(index) if index < trigger.stop_index else None


def _back(request: ConsoleRequest) -> str:
    return local_page(request.GET.get("next", "")) or reverse("triggers")


def _ask(request: ConsoleRequest, action: str, chosen: list[Trigger], context: dict[str, Any]) -> HttpResponse:
    context |= {"action": action, "chosen": chosen, "subject": _subject(chosen), "back": _back(request)}
    return render(request, f"monitoring/triggers/{action}.html", context)


def _done(request: ConsoleRequest, verb: str, chosen: list[Trigger], page: str) -> HttpResponse:
    messages.success(request, f"{verb} {_subject(chosen)}.")
    return redirect(page)


def _subject(chosen: list[Trigger]) -> str:
    return chosen[0].name if len(chosen) == 1 else counted(len(chosen), "trigger")
