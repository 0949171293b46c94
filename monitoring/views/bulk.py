"""Repairing many windows: a plan to read, then that plan."""

import re
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core import signing
from django.forms import Form
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from monitoring import times
from monitoring.people.access import ConsoleRequest, requires
from monitoring.people.rights import Right
from monitoring.places import parse_keys, selection_of
from monitoring.runs.filters import RunFilter
from monitoring.runs.planning import ACCEPT, ACTIONS, Options, lines_of, plan_for
from monitoring.views.addresses import local_page
from windows import clock, operations
from windows.diagnosis import Survey
from windows.models import Action, Selection
from windows.models.selection import count
from windows.operations.overtaking import CHANGED, AlreadyDone
from windows.operations.remarks import LONGEST_REMARK, remark
from windows.refusal import Refusal
from windows.wording import counted, roughly

PLAN_SECONDS = 3600
SALT = "monitoring.plan.2"  # changes with the shape of what is signed
DOING = {Action.RERUN: "Rerunning", Action.CANCEL: "Cancelling", Action.WAIVE: "Waiving"}
SKIPPED_FOR = {"rerun": "unfinished", "cancel": "finished", "waive": "running or succeeded", ACCEPT: "not stale"}


@requires(Right.OPERATE)
def plan(request: ConsoleRequest, action: str) -> HttpResponse:
    if action not in ACTIONS:
        raise Http404("There is no such action.")
    survey = Survey(clock.now())
    filters, options = RunFilter(request.GET, survey, request.zone), Options(request.GET)
    keys, batch = parse_keys(request.GET.getlist("window")), request.GET.get("ends", "")
    batch = batch if action == Action.CANCEL and re.fullmatch("[0-9]{1,15}", batch) else ""
    page = local_page(request.GET.get("next", ""))
    back = page or (reverse("batch", args=[batch]) if batch else f"{reverse('runs')}?{filters.query()}".rstrip("?"))
    if filters.errors:
        messages.error(request, _errors(filters))
        return HttpResponseRedirect(back)
    is_all = "all" in request.GET
    # With its times in UTC, so that planning again means the same windows whatever the user's zone is by then.
    asked = filters.query(
        all=["1"] * is_all,
        window=[f"{pk}:{index}" for pk, index in keys],
        ends=[batch] * bool(batch),
        next=[page] * bool(page),
    )
    selection = filters.matches() if is_all else selection_of(keys)
    context = {
        "action": action,
        "batch": batch,
        "options": options,
        "longest_reason": LONGEST_REMARK,
        "is_empty": not (selection or batch),
        "skipped_for": SKIPPED_FOR[action],
        "filters": filters,
        "address": f"{request.path}?{asked}",
        "next": page,
        "back": back,
        # Taken here, so that they stay above the plan and do not fade as a toast would.
        "notices": list(messages.get_messages(request)),
        "messages": [],
    }
    try:
        if options.errors:
            raise Refusal(_errors(options))
        if action == ACCEPT:
            context |= _acceptance(survey, selection)
        elif batch:
            context |= _described(request, survey, operations.plan_batch_cancel(int(batch), survey.now), options)
        else:
            only = operations.Only.STALE if is_all and filters.cleaned_data["stale"] else None
            context |= _described(request, survey, plan_for(action, selection, options, survey, only), options)
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return render(request, "monitoring/plan.html", context)


@requires(Right.OPERATE)
@require_POST
def confirm(request: ConsoleRequest) -> HttpResponse:
    options, page = Options(request.POST), local_page(request.POST.get("next", ""))
    try:
        signed = signing.loads(request.POST.get("plan", ""), salt=SALT, max_age=PLAN_SECONDS)
        if ACCEPT in signed:
            return _accept(request, signed[ACCEPT], page)
        return _carry_out(request, signed, options, page)
    except signing.BadSignature:
        messages.error(request, "That plan is out of date, so nothing was done. Look at the new plan.")
    except AlreadyDone as done:
        # A second press, or a colleague's: show what the first did, and offer nothing again.
        messages.add_message(request, messages.SUCCESS if done.actor == request.user.name else messages.INFO, str(done))
        return HttpResponseRedirect(
            reverse("batch", args=[done.batch_id]) if done.batch_id else page or reverse("runs")
        )
    except Refusal as refusal:
        messages.error(request, str(refusal))
    if not (address := local_page(request.POST.get("address", ""))):
        return HttpResponseRedirect(page or reverse("runs"))
    typed = {name: text[:LONGEST_REMARK] for name in options.fields if (text := request.POST.get(name))}
    return HttpResponseRedirect(f"{address}&{urlencode(typed)}")


def _carry_out(request: ConsoleRequest, signed: dict[str, Any], options: Options, page: str) -> HttpResponse:
    if options.errors:
        raise Refusal(_errors(options))
    # Confirm can be pressed after an option has changed and before its plan has arrived.
    if options.reach != signed["reach"]:
        raise Refusal(CHANGED)
    planned, reason = operations.Plan.from_json(signed["plan"]), remark(options.cleaned_data["reason"])
    if planned.action == Action.WAIVE and not reason:
        raise Refusal("A waiver needs a reason. Say why these windows need not run.")
    cap = options.cleaned_data["cap"] if planned.action == Action.RERUN else None
    batch = operations.carry_out(replace(planned, reason=reason, cap=cap), request.user.name, clock.now())
    progress = reverse("batch", args=[planned.ends_batch or batch.pk])
    done = f"{DOING[planned.action]} {counted(batch.size, 'window')}."
    messages.success(request, format_html('{} <a href="{}">See progress</a>', done, progress) if page else done)
    return HttpResponseRedirect(page or progress)


def _accept(request: ConsoleRequest, signed: list[Any], page: str) -> HttpResponse:
    accepted = count(operations.accept(operations.AcceptPlan.from_json(signed), request.user.name, clock.now()))
    messages.success(request, f"Accepted {counted(accepted, 'stale window')}.")
    return HttpResponseRedirect(page or reverse("runs"))


def _described(request: ConsoleRequest, survey: Survey, planned: operations.Plan, options: Options) -> dict[str, Any]:
    preview = operations.preview(planned, survey.now, partial(times.moment, zone=request.zone, seconds=False))
    parts = {
        name: getattr(planned, name) for name in ("windows", "downstream", "elsewhere", "revived", "waived", "skipped")
    }
    parts |= {"held_up": preview.held_up, "released": preview.released, "left_stale": preview.left_stale}
    return {name: lines_of(survey.graph, selection) for name, selection in parts.items()} | {
        # What a waiver brings back is rerun, not waived.
        "size": count(planned.windows) if planned.action == Action.WAIVE else planned.size,
        "estimate": None if preview.estimate is None else roughly(preview.estimate),
        "warnings": preview.warnings,
        "is_stuck": preview.is_stuck,
        "is_cascade": planned.is_cascade,
        "signed": signing.dumps({"plan": planned.to_json(), "reach": options.reach}, salt=SALT, compress=True),
    }


def _acceptance(survey: Survey, selection: Selection) -> dict[str, Any]:
    planned = operations.plan_accept(selection, survey.now)
    return {
        "size": count(planned.windows),
        "windows": lines_of(survey.graph, planned.windows),
        "skipped": lines_of(survey.graph, planned.skipped),
        "signed": signing.dumps({ACCEPT: planned.to_json()}, salt=SALT, compress=True),
    }


def _errors(form: Form) -> str:
    return " ".join(str(error) for errors in form.errors.values() for error in errors)
