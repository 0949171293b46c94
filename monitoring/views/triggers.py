"""The list of triggers, and each trigger's page."""

from django.http import HttpResponse
from django.shortcuts import redirect

from monitoring.access import ConsoleRequest, requires
from monitoring.models import Role


@requires(Role.VIEWER)
def triggers(request: ConsoleRequest) -> HttpResponse:
    return redirect("home")


@requires(Role.VIEWER)
def trigger(request: ConsoleRequest, trigger_id: int) -> HttpResponse:
    return redirect("home")
