"""The page on which a person gives up a silent worker."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from monitoring.accounts.access import ConsoleRequest, requires
from monitoring.forms import GiveUpForm
from monitoring.models.rights import Right
from windows import clock
from windows.operations import giving_up
from windows.refusal import Refusal
from windows.wording import counted


@requires(Right.OPERATE)
def give_up(request: ConsoleRequest) -> HttpResponse:
    name = request.GET.get("worker", "")
    context: dict[str, Any] = {"name": name}
    try:
        context["attempts"] = giving_up.plan_give_up(name)
        if GiveUpForm(request.POST).value("machine_is_off"):
            lost = giving_up.give_up(name, request.user.name, clock.now())
            messages.success(request, f"Gave up worker {name}, with {counted(lost, 'running job')}.")
            return redirect("workers")
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return render(request, "monitoring/give_up.html", context)
