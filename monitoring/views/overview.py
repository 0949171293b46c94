"""The Overview page."""

from datetime import timedelta
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils import timezone

from monitoring.access import ConsoleRequest, requires
from monitoring.models import Incident, Kind, Role
from monitoring.overview.cards import cards_of
from monitoring.overview.rows import Row, Standing, rows_of
from monitoring.views.live import render_live
from windows.diagnosis import Survey, stale_windows
from windows.diagnosis.batches import progress_of, running_batches
from windows.diagnosis.forecast import forecasts
from windows.models import Scheduler
from windows.models.selection import count
from windows.names import name_key

CARDS = 5
ROWS = 20
LINES = 3
RECENTLY = timedelta(hours=1)


@requires(Role.VIEWER)
def overview(request: ConsoleRequest) -> HttpResponse:
    survey, name = Survey(timezone.now()), request.GET.get("name", "").strip()
    incidents = list(Incident.objects.filter(closed_at=None).order_by("-pk"))
    late = {each.trigger_id for each in incidents if each.kind == Kind.LATE}
    rows = rows_of(survey, request.zone, forecasts(survey), late)
    wanted, batches = name_key(name), running_batches()
    context = {
        "survey": survey,
        "name": name,
        "rows": Paginator([row for row in rows if wanted in row.trigger.key], ROWS).get_page(request.GET.get("page")),
        "batches": progress_of(batches[:LINES]),
        "batch_count": len(batches),
        **_incidents(request, survey, incidents, wanted),
        **_verdict(survey, rows),
        **_stale(survey),
    }
    return render_live(request, "monitoring/overview.html", context)


def _incidents(request: ConsoleRequest, survey: Survey, incidents: list[Incident], wanted: str) -> dict[str, Any]:
    matching = [each for each in incidents if wanted in name_key(each.subject)]
    matching.sort(key=lambda each: each.is_muted(survey.now))
    page = Paginator(matching, CARDS).get_page(request.GET.get("incidents"))
    shown = list(page)
    # The browser names the card that is being used, so that it neither closes nor moves to the next page under a hand.
    held = request.headers.get("X-Incident", "")[:15]
    if held.isdecimal() and all(each.pk != int(held) for each in shown):
        shown += Incident.objects.filter(pk=int(held))
    cleared = Incident.objects.filter(closed_at__gt=survey.now - RECENTLY, successor=None)
    return {
        "open_count": len(incidents),
        "page": page,
        "cards": cards_of(survey, shown, request.zone),
        "cleared": cleared.order_by("-closed_at")[:LINES],
    }


def _verdict(survey: Survey, rows: list[Row]) -> dict[str, Any]:
    return {
        "is_watched": bool(survey.workers) and Scheduler.live().exists(),
        "started": sum(row.trigger.is_started for row in rows),
        "troubled": sum(row.is_troubled for row in rows),
        "failing": sum(row.standing == Standing.FAILED for row in rows),
        "catching_up": sum(row.standing == Standing.CATCHING_UP for row in rows),
    }


def _stale(survey: Survey) -> dict[str, Any]:
    stale = stale_windows(survey)
    named = survey.graph.upstream_first(stale)[:LINES]
    return {
        "stale_count": count(stale),
        "stale": [(trigger, len(stale[trigger.pk])) for trigger in named],
        "stale_others": len(stale) - len(named),
    }
