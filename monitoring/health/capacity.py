"""What there is to run jobs on: schedulers, workers, queues and pools."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.pools import PoolUse
from windows.diagnosis.snapshot import cached_per_snapshot
from windows.diagnosis.worker_loads import worker_loads
from windows.models import Attempt, Scheduler, Status, Trigger, Window, Worker
from windows.models.process import IS_SILENT, SILENCE, seen_within
from windows.models.statements import compiled

RunsByTrigger = list[tuple[Trigger, int]]  # the trigger with the most comes first


class PoolState(NamedTuple):
    key: str
    use: PoolUse
    holders: RunsByTrigger
    waiters: RunsByTrigger

    @property
    def waiting(self) -> int:
        return sum(runs for _, runs in self.waiters)


class UnservedQueue(NamedTuple):
    name: str
    waiters: RunsByTrigger

    @property
    def waiting(self) -> int:
        return sum(runs for _, runs in self.waiters)


class WorkerState(NamedTuple):
    worker: Worker
    busy: int  # slots
    following: int  # Data Factory runs
    is_silent: bool


def schedulers() -> list[tuple[Scheduler, bool]]:
    """Pairs of a scheduler and whether it is silent, the live ones first."""
    found = Scheduler.objects.annotate(is_silent=~seen_within(SILENCE)).order_by("is_silent", "host", "pid")
    return [(scheduler, scheduler.is_silent) for scheduler in found]


def worker_states(snapshot: StatusSnapshot) -> list[WorkerState]:
    loads = worker_loads(snapshot)
    found = Worker.objects.filter(ended=False).annotate(is_silent=IS_SILENT)
    return [
        WorkerState(worker, loads[worker.pk].busy, loads[worker.pk].following, worker.is_silent)
        for worker in found.order_by("host", "pid")
    ]


def pool_states(snapshot: StatusSnapshot) -> list[PoolState]:
    """Pools that runs wait for come first. A queued run waits for its pool only while that is full."""
    if not snapshot.pools:
        return []
    held = defaultdict[str, Counter[int]](Counter)
    for key, pk in Attempt.objects.filter(ended_at=None).exclude(pool="").values_list("pool", "window__trigger"):
        held[key][pk] += 1
    states = [
        PoolState(
            key,
            use,
            _by_trigger(snapshot, held[key]),
            [] if use.free else [(trigger, runs) for trigger, runs in _queued(snapshot) if trigger.pool == key],
        )
        for key, use in snapshot.pools.items()
    ]
    return sorted(states, key=lambda pool: (not pool.waiters, pool.key))


def unserved_queues(snapshot: StatusSnapshot) -> list[UnservedQueue]:
    """The queues that have queued runs and no live worker."""
    waiters = defaultdict[str, RunsByTrigger](list)
    for trigger, runs in _queued(snapshot):
        if not snapshot.workers_of(trigger):
            waiters[trigger.queue].append((trigger, runs))
    return [UnservedQueue(name, waiters[name]) for name in sorted(waiters)]


@cached_per_snapshot
def _queued(snapshot: StatusSnapshot) -> RunsByTrigger:
    return _by_trigger(snapshot, dict(_queued_counts()))


@compiled
def _queued_counts() -> QuerySet[Window, Any]:
    return Window.objects.with_status(Status.QUEUED).order_by().values_list("trigger").annotate(Count("pk"))


def _by_trigger(snapshot: StatusSnapshot, runs: dict[int, int]) -> RunsByTrigger:
    triggers = [snapshot.graph[pk] for pk in runs if pk in snapshot.graph]
    triggers.sort(key=lambda trigger: (-runs[trigger.pk], trigger.key))
    return [(trigger, runs[trigger.pk]) for trigger in triggers]
