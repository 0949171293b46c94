from collections import Counter

from django.db import DatabaseError
from django.db.models import Q
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from monitoring.access import ConsoleRequest, public, requires
from monitoring.models import Role
from monitoring.views.live import render_live, render_part
from windows.diagnosis import Survey
from windows.models import Attempt, Scheduler, Worker
from windows.models.process import SILENCE

MOST_JOBS = 100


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


@requires(Role.VIEWER)
def workers(request: ConsoleRequest) -> HttpResponse:
    silent = Q(seen_at__lte=Now() - SILENCE)
    live = Attempt.objects.filter(ended_at=None)
    busy = Counter(live.values_list("worker", flat=True))
    leases = Worker.objects.filter(ended=False).annotate(silent=silent).order_by("host", "pid")
    context = {
        "survey": Survey(timezone.now()),
        "schedulers": Scheduler.objects.annotate(silent=silent).order_by("silent", "host", "pid"),
        "workers": [(worker, busy[worker.pk]) for worker in leases],
        "running": busy.total(),
        "attempts": live.select_related("window__trigger", "worker").order_by("started_at")[:MOST_JOBS],
    }
    return render_live(request, "monitoring/workers.html", context)
