"""Queues that no worker serves."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Max
from django.db.models.functions import Now

from monitoring.models import Incident, Kind
from windows.diagnosis import Survey
from windows.models import Status, Window, Worker

SHORTEST_LATE_AFTER = timedelta(minutes=15)


def outage_key(queue: str) -> str:
    return f"{Kind.NO_WORKER}:{queue}"


def unserved(survey: Survey) -> dict[str, list[int]]:
    """The ids of the triggers on each queue that has no live worker."""
    found: dict[str, list[int]] = {}
    for trigger in survey.graph.values():
        if not survey.workers_of(trigger):
            found.setdefault(trigger.queue, []).append(trigger.pk)
    return found


def is_starved(queue: str, trigger_ids: list[int], now: datetime) -> bool:
    # Long enough for a worker to be restarted without paging anyone, however old the queue is.
    patience = timedelta(seconds=min(settings.LEASE_SECONDS, 60) / 2)
    queued = Window.objects.having(Status.QUEUED).filter(trigger__in=trigger_ids)
    recent = [each for each in Worker.objects.filter(seen_at__gt=Now() - patience) if queue in each.queues]
    if any(each.stopping and not each.ended for each in recent):
        # It is finishing its jobs, which may take hours.
        return queued.filter(urgent=True, since__lte=now - SHORTEST_LATE_AFTER).exists()
    return not recent and queued.filter(since__lte=now - patience).exists()


def workers_returned_at(queue: str, now: datetime, earliest: datetime) -> datetime:
    outages = Incident.objects.filter(key=outage_key(queue))
    if outages.filter(closed_at=None).exists():
        return now  # it goes on, or this very look closes it
    returned_at: datetime | None = outages.aggregate(at=Max("closed_at"))["at"]
    return max(returned_at or earliest, earliest)
