from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from monitoring.access import ConsoleRequest, public, requires
from monitoring.models import Role
from monitoring.views.live import render_part
from windows.models import Scheduler, Worker


@public
@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        problem = "" if Scheduler.live().exists() else "No scheduler has ticked lately. Is it, or its broker, down?"
    except DatabaseError:
        problem = "The database does not answer."
    return JsonResponse({"ok": not problem, "problem": problem or None}, status=503 if problem else 200)


@requires(Role.VIEWER)
def banners(request: ConsoleRequest) -> HttpResponse:
    context = {"has_scheduler": Scheduler.live().exists(), "has_worker": Worker.live().filter(stopping=False).exists()}
    return render_part(request, "monitoring/banners.html", context)
