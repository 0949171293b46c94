"""/healthz, the banners that warn of a missing scheduler or worker, and the Workers page."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from monitoring.accounts.access import ConsoleRequest, public, requires
from monitoring.health import capacity
from monitoring.models.rights import Right
from monitoring.views.poll_cache import shared_poll
from monitoring.views.polling import render_live, render_part
from windows import clock
from windows.diagnosis import StatusSnapshot
from windows.engine.write_lock import write_lock_holder
from windows.models import Attempt, Scheduler

MAX_JOBS = 100


@public
@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        problem = "" if Scheduler.live().exists() else "No scheduler has ticked lately. Is it down?"
        if problem and (holder := write_lock_holder()):
            problem = f"No scheduler has ticked lately. {holder} holds the database's write lock."
    except DatabaseError:
        problem = "The database does not answer."
    return JsonResponse({"ok": not problem, "problem": problem or None}, status=503 if problem else 200)


@requires(Right.READ)
@shared_poll
def banners(request: ConsoleRequest) -> HttpResponse:
    snapshot = StatusSnapshot(clock.now())
    context = {
        "has_scheduler": Scheduler.live().exists(),
        "has_worker": bool(snapshot.workers),
        "unserved": capacity.unserved_queues(snapshot) if snapshot.workers else [],
    }
    return render_part(request, "monitoring/banners.html", context)


@requires(Right.READ)
def workers(request: ConsoleRequest) -> HttpResponse:
    snapshot, live = StatusSnapshot(clock.now()), Attempt.objects.filter(ended_at=None)
    context = {
        "snapshot": snapshot,
        "schedulers": capacity.schedulers(),
        "workers": capacity.worker_states(),
        "unserved": capacity.unserved_queues(snapshot),
        "pools": capacity.pool_states(snapshot),
        "running": live.count(),
        "attempts": live.select_related("window__trigger", "worker").order_by("started_at")[:MAX_JOBS],
    }
    return render_live(request, "monitoring/workers.html", context)
