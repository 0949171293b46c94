"""Workers that are live and have free slots, and still leave runs queued."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.db.models import Count
from django.db.models.functions import Now

from monitoring.incidents.checkpoints import Checkpoints
from monitoring.models import IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.snapshot import cached_per_snapshot
from windows.models import Attempt, Status, Trigger, Window, Worker

PATIENCE = timedelta(minutes=1)
_RECENT_ATTEMPTS = 500


def idle_key(queue: str) -> str:
    return f"{IncidentKind.IDLE_WORKER}:{queue}"


def neglected_queues(snapshot: StatusSnapshot, checkpoints: Checkpoints) -> Iterator[str]:
    """The queues that have had both queued runs and free slots for a minute, with no run started."""
    for queue, workers in idle_workers(snapshot).items():
        since = checkpoints.keep(idle_key(queue)).at
        # A worker with many slots and quick jobs never fills them, however hard it works.
        if _took_work(workers, since):
            checkpoints.restart(idle_key(queue))
        elif snapshot.now - since >= PATIENCE:
            yield queue


def has_working_worker(snapshot: StatusSnapshot, queue: str) -> bool:
    return any(
        queue in worker.queues and worker not in idle_workers(snapshot).get(queue, []) for worker in snapshot.workers
    )


@cached_per_snapshot
def idle_workers(snapshot: StatusSnapshot) -> dict[str, list[Worker]]:
    """The workers with a free slot, for each queue that has a run which they could take."""
    snapshot.prefetch(snapshot.graph)
    queued = [
        snapshot.graph[pk] for pk in snapshot.unsettled if snapshot.with_status(snapshot.graph[pk], Status.QUEUED)
    ]
    if not queued:
        return {}
    settled = list(Worker.live().filter(stopping=False, started_at__lte=Now() - PATIENCE).order_by("pk"))
    live = Attempt.objects.filter(ended_at=None, adrift=False)
    busy = Counter(live.values_list("worker", flat=True))
    free = [worker for worker in settled if busy[worker.pk] < worker.slots]
    queues = {trigger.queue for trigger in _with_room(snapshot, queued)} if free else set()
    return {queue: ours for queue in sorted(queues) if (ours := [worker for worker in free if queue in worker.queues])}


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
