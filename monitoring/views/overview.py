"""The Overview page."""

from datetime import timedelta
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils import timezone

from monitoring.health.handover import Handover
from monitoring.models import Incident, Kind
from monitoring.overview.cards import cards_of
from monitoring.overview.rows import Row, Standing, rows_of
from monitoring.people.access import ConsoleRequest, requires
from monitoring.people.rights import Right
from monitoring.triggers.choice import Choice, annotations_in
from monitoring.views.live import render_live
from monitoring.views.sharing import shared_poll
from windows.diagnosis import Survey, stale_windows
from windows.diagnosis.forecast import forecasts
from windows.models.selection import count

CARDS = 5
ROWS = 20
LINES = 3
RECENTLY = timedelta(hours=1)


@requires(Right.READ)
@shared_poll
def overview(request: ConsoleRequest) -> HttpResponse:
    survey, choice = Survey(timezone.now()), Choice.of(request.GET)
    handover = Handover(survey, choice)
    chosen = {each.pk for each in handover.triggers}
    late = {each.trigger_id for each in handover.incidents if each.kind == Kind.LATE}
    rows = [row for row in rows_of(survey, request.zone, forecasts(survey), late) if row.trigger.pk in chosen]
    context = {
        "survey": survey,
        "choice": choice,
        "annotation": choice.annotation,
        "annotations": annotations_in(survey.graph, choice.annotation),
        "handover": handover,
        "rows": Paginator(rows, ROWS).get_page(request.GET.get("page")),
        "batches": handover.batches[:LINES],
        **_incidents(request, handover),
        **_verdict(handover, rows),
        **_stale(survey, chosen),
    }
    return render_live(request, "monitoring/overview.html", context)


def _incidents(request: ConsoleRequest, handover: Handover) -> dict[str, Any]:
    survey, choice, matching = handover.survey, handover.choice, handover.incidents
    page = Paginator(matching, CARDS).get_page(request.GET.get("incidents"))
    shown = list(page)
    # The browser names the card that is being used, so that it neither closes nor moves to the next page under a hand.
    held = request.headers.get("X-Incident", "")[:15]
    if held.isdecimal() and all(each.pk != int(held) for each in shown):
        shown += Incident.objects.filter(pk=int(held))
    cleared = Incident.objects.filter(
        choice.incidents(survey.graph), closed_at__gt=survey.now - RECENTLY, successor=None
    )
    return {
        "open_count": len(matching),
        "other_count": choice.narrows and max(Incident.objects.filter(closed_at=None).count() - len(matching), 0),
        "page": page,
        "cards": cards_of(survey, shown, request.zone),
        "cleared": cleared.order_by("-closed_at")[:LINES],
    }


def _verdict(handover: Handover, rows: list[Row]) -> dict[str, Any]:
    return {
        "is_watched": bool(handover.survey.workers) and handover.has_scheduler,
        "started": handover.started,
        "planned": sum(row.standing == Standing.MAINTENANCE for row in rows),
        "troubled": sum(row.is_troubled for row in rows),
        "failing": sum(row.standing == Standing.FAILED for row in rows),
        "catching_up": sum(row.standing == Standing.CATCHING_UP for row in rows),
    }


def _stale(survey: Survey, chosen: set[int]) -> dict[str, Any]:
    stale = {pk: indexes for pk, indexes in stale_windows(survey).items() if pk in chosen}
    named = survey.graph.upstream_first(stale)[:LINES]
    return {
        "stale_count": count(stale),
        "stale": [(trigger, len(stale[trigger.pk])) for trigger in named],
        "stale_others": len(stale) - len(named),
    }
