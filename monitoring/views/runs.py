from django.http import HttpResponse
from django.shortcuts import render

from monitoring.access import ConsoleRequest, requires
from monitoring.models import Role


@requires(Role.VIEWER)
def runs(request: ConsoleRequest) -> HttpResponse:
    return render(request, "base.html")
