"""Queues that no worker serves."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Max

from monitoring.incidents.downtime import scheduler_returned_at
from monitoring.incidents.idle_workers import idle_key
from monitoring.models import Incident, IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.models import Attempt, Status, Window, Worker
from windows.models.process import seen_within

MIN_LATE_AFTER = timedelta(minutes=15)


def outage_key(queue: str) -> str:
    return f"{IncidentKind.NO_WORKER}:{queue}"


def unserved_queues(snapshot: StatusSnapshot) -> dict[str, list[int]]:
    """The ids of the triggers on each queue that has no live worker."""
    found: dict[str, list[int]] = {}
    for trigger in snapshot.graph.values():
        if not snapshot.workers_of(trigger):
            found.setdefault(trigger.queue, []).append(trigger.pk)
    return found


def abandoned_queues(snapshot: StatusSnapshot) -> set[str]:
    """The queues that have had no worker for longer than a restart takes. One that keeps crashing is still there."""
    queues = unserved_queues(snapshot).keys()
    return queues - {queue for worker in _recent_workers() for queue in worker.queues} if queues else set()


def is_starved(queue: str, trigger_ids: list[int], now: datetime) -> bool:
    queued = Window.objects.with_status(Status.QUEUED).filter(trigger__in=trigger_ids)
    recent = [worker for worker in _recent_workers() if queue in worker.queues]
    if any(worker.stopping and not worker.ended for worker in recent):
        # It is finishing its jobs, which may take hours.
        return queued.filter(urgent=True, since__lte=now - MIN_LATE_AFTER).exists()
    if now - scheduler_returned_at(now, now - _patience()) < _patience():
        return False  # its workers may be starting too
    # A remote job that nobody follows holds its slot, so there may be no queued run to show for it.
    adrift = Attempt.objects.filter(ended_at=None, adrift=True, window__trigger__in=trigger_ids)
    return not recent and (queued.filter(since__lte=now - _patience()).exists() or adrift.exists())


def _patience() -> timedelta:
    """Long enough for a worker to be restarted without paging anyone, however old the queue is."""
    return timedelta(seconds=settings.PATIENCE_SECONDS / 2)


def _recent_workers() -> list[Worker]:
    return list(Worker.objects.filter(seen_within(_patience())))


def workers_returned_at(queue: str, now: datetime, earliest: datetime) -> datetime:
    """When the queue last came back into service, which takes a worker and a scheduler."""
    outages = Incident.objects.filter(key__in=[outage_key(queue), idle_key(queue)])
    if outages.filter(closed_at=None).exists():
        return now  # it goes on, or this very look closes it
    returned_at: datetime | None = outages.aggregate(at=Max("closed_at"))["at"]
    return scheduler_returned_at(now, max(returned_at or earliest, earliest))
