"""Queues whose runs do not start: no worker serves them, or the workers have free slots and take nothing."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Max
from django.db.models.functions import Now

from monitoring.incidents.checkpoints import Checkpoints, scheduler_returned_at
from monitoring.models import Incident, IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.snapshot import cached_per_snapshot
from windows.diagnosis.worker_loads import worker_loads
from windows.models import Attempt, Status, Trigger, Window, Worker
from windows.models.process import seen_within, shared_slots
from windows.runners.factory_limits import MAX_FOLLOWED, URGENT_RESERVE, subscription_of

MIN_LATE_AFTER = timedelta(minutes=15)
MAX_IDLE = timedelta(minutes=1)
_RECENT_ATTEMPTS = 500


def outage_key(queue: str) -> str:
    return f"{IncidentKind.NO_WORKER}:{queue}"


def idle_key(queue: str) -> str:
    return f"{IncidentKind.IDLE_WORKER}:{queue}"


def triggers_without_worker(snapshot: StatusSnapshot) -> dict[str, list[int]]:
    """The ids of the triggers on each queue that has no live worker."""
    found: dict[str, list[int]] = {}
    for trigger in snapshot.graph.values():
        if not snapshot.workers_of(trigger):
            found.setdefault(trigger.queue, []).append(trigger.pk)
    return found


def abandoned_queues(snapshot: StatusSnapshot) -> set[str]:
    """The queues that have had no worker for longer than a restart takes. One that keeps crashing is still there."""
    queues = triggers_without_worker(snapshot).keys()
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
    # Asked for these triggers' alone, SQLite would read all their windows.
    adrift = Attempt.objects.filter(ended_at=None, adrift=True).values_list("window__trigger", flat=True)
    return not recent and (queued.filter(since__lte=now - _patience()).exists() or bool(set(adrift) & set(trigger_ids)))


def _patience() -> timedelta:
    """Long enough for a worker to be restarted without paging anyone, however old the queue is."""
    return timedelta(seconds=settings.PATIENCE_SECONDS / 2)


def _recent_workers() -> list[Worker]:
    return list(Worker.objects.filter(seen_within(_patience())))


def workers_returned_at(queue: str, now: datetime, earliest: datetime) -> datetime:
    """When the queue last came back into service, which takes a worker and a scheduler."""
    outages = Incident.objects.filter(key__in=[outage_key(queue), idle_key(queue)])
    if outages.filter(closed_at=None).exists():
        return now  # it goes on, or this very `reconcile` closes it
    returned_at: datetime | None = outages.aggregate(at=Max("closed_at"))["at"]
    return scheduler_returned_at(now, max(returned_at or earliest, earliest))


def neglected_queues(snapshot: StatusSnapshot, checkpoints: Checkpoints) -> Iterator[str]:
    """The queues that have had both queued runs and free slots for a minute, with no run started."""
    for queue, workers in idle_workers(snapshot).items():
        since = checkpoints.keep(idle_key(queue)).at
        # A worker with many slots and quick jobs never fills them, however hard it works.
        if _took_work(workers, since):
            checkpoints.restart(idle_key(queue))
        elif snapshot.now - since >= MAX_IDLE:
            yield queue


def has_working_worker(snapshot: StatusSnapshot, queue: str) -> bool:
    return any(
        queue in worker.queues and worker not in idle_workers(snapshot).get(queue, []) for worker in snapshot.workers
    )


@cached_per_snapshot
def idle_workers(snapshot: StatusSnapshot) -> dict[str, list[Worker]]:
    """The workers with a free slot, for each queue that has a run which they could take."""
    snapshot.prefetch(snapshot.graph)
    queued = [snapshot.graph[pk] for pk in snapshot.select(snapshot.unsettled, Status.QUEUED)]
    if not queued:
        return {}
    settled = list(Worker.live().filter(stopping=False, started_at__lte=Now() - MAX_IDLE).order_by("pk"))
    loads = worker_loads(snapshot)
    free = [worker for worker in settled if loads[worker.pk].busy < worker.slots]
    runnable = _with_room(snapshot, queued) if free else ()
    kinds = {(trigger.queue, trigger.max_windows > 1, bool(subscription_of(trigger.pipeline))) for trigger in runnable}

    def could_take(worker: Worker, is_shared: bool, is_in_factory: bool) -> bool:
        # A worker's last slot is not for shared jobs, so leaving it free is no neglect of them.
        if is_shared and loads[worker.pk].busy >= shared_slots(worker.slots):
            return False
        return not (is_in_factory and _is_at_factory_limit(snapshot, worker))

    able = {
        (queue, worker)
        for queue, is_shared, is_in_factory in kinds
        for worker in free
        if queue in worker.queues and could_take(worker, is_shared, is_in_factory)
    }
    queues = sorted({queue for queue, _ in able})
    return {queue: [worker for worker in free if (queue, worker) in able] for queue in queues}


def _is_at_factory_limit(snapshot: StatusSnapshot, worker: Worker) -> bool:
    """It follows all the runs that it may, or waits for Azure to take one, or for its next turn to start one."""
    load = worker_loads(snapshot)[worker.pk]
    between_starts = timedelta(hours=(len(snapshot.workers) + URGENT_RESERVE) / settings.ADF_STARTS_PER_HOUR)
    return load.following >= MAX_FOLLOWED or load.starting > 0 or _took_work([worker], snapshot.now - between_starts)


def _with_room(snapshot: StatusSnapshot, queued: list[Trigger]) -> Iterator[Trigger]:
    """Those whose pool, if they have one, has a place that is not being kept for another queue's urgent runs."""
    pooled = [trigger for trigger in queued if trigger.pool and trigger.pool in snapshot.pools]
    rows = Window.objects.with_status(Status.QUEUED).filter(trigger__in=pooled, urgent=True)
    urgent = dict(rows.values_list("trigger").annotate(Count("pk")))
    by_pool, by_queue = Counter[str](), Counter[tuple[str, str]]()
    for trigger in filter(snapshot.workers_of, pooled):
        by_pool[trigger.pool] += urgent.get(trigger.pk, 0)
        by_queue[trigger.pool, trigger.queue] += urgent.get(trigger.pk, 0)
    for trigger in queued:
        kept = 0 if trigger.pk in urgent else by_pool[trigger.pool] - by_queue[trigger.pool, trigger.queue]
        if not trigger.pool or trigger.pool not in snapshot.pools or snapshot.pools[trigger.pool].free > kept:
            yield trigger


def _took_work(workers: Collection[Worker], since: datetime) -> bool:
    # Attempts have no index by worker or by time.
    recent = Attempt.objects.order_by("-pk").values_list("worker", "started_at")[:_RECENT_ATTEMPTS]
    ids = {worker.pk for worker in workers}
    return any(worker_id in ids and started_at > since for worker_id, started_at in recent)
