"""What there is to run jobs on: schedulers, workers, queues and pools."""

from collections import Counter, defaultdict
from typing import NamedTuple

from django.db.models import Count, Q

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.pools import PoolUse
from windows.diagnosis.snapshot import cached_per_snapshot
from windows.models import Attempt, Scheduler, Status, Trigger, Window, Worker
from windows.models.process import SILENCE, seen_within

Tally = list[tuple[Trigger, int]]  # runs by trigger, most first


class PoolState(NamedTuple):
    key: str
    use: PoolUse
    holders: Tally
    waiters: Tally

    @property
    def waiting(self) -> int:
        return sum(runs for _, runs in self.waiters)


class UnservedQueue(NamedTuple):
    name: str
    waiters: Tally

    @property
    def waiting(self) -> int:
        return sum(runs for _, runs in self.waiters)


class WorkerState(NamedTuple):
    worker: Worker
    busy: int
    is_silent: bool


def schedulers() -> list[tuple[Scheduler, bool]]:
    """Each with whether it is silent, the live ones first."""
    found = Scheduler.objects.annotate(is_silent=~seen_within(SILENCE)).order_by("is_silent", "host", "pid")
    return [(each, each.is_silent) for each in found]


def leases() -> list[WorkerState]:
    busy = Counter(Attempt.objects.filter(ended_at=None).values_list("worker", flat=True))
    found = Worker.objects.filter(ended=False).annotate(is_silent=Q(pk__in=Worker.quiet()))
    return [WorkerState(each, busy[each.pk], each.is_silent) for each in found.order_by("host", "pid")]


def pool_states(snapshot: StatusSnapshot) -> list[PoolState]:
    """Those with waiters first. A queued run waits for its pool only while that is full."""
    if not snapshot.pools:
        return []
    held = defaultdict[str, Counter[int]](Counter)
    for key, pk in Attempt.objects.filter(ended_at=None).exclude(pool="").values_list("pool", "window__trigger"):
        held[key][pk] += 1
    states = [
        PoolState(
            key,
            use,
            _tally(snapshot, held[key]),
            [] if use.free else [each for each in _queued(snapshot) if each[0].pool == key],
        )
        for key, use in snapshot.pools.items()
    ]
    return sorted(states, key=lambda each: (not each.waiters, each.key))


def unserved_queues(snapshot: StatusSnapshot) -> list[UnservedQueue]:
    """Those that have queued runs and no live worker."""
    waiters = defaultdict[str, Tally](list)
    for trigger, runs in _queued(snapshot):
        if not snapshot.workers_of(trigger):
            waiters[trigger.queue].append((trigger, runs))
    return [UnservedQueue(name, waiters[name]) for name in sorted(waiters)]


@cached_per_snapshot
def _queued(snapshot: StatusSnapshot) -> Tally:
    queued = Window.objects.with_status(Status.QUEUED).order_by().values_list("trigger").annotate(Count("pk"))
    return _tally(snapshot, dict(queued))


def _tally(snapshot: StatusSnapshot, runs: dict[int, int]) -> Tally:
    found = [(snapshot.graph[pk], size) for pk, size in runs.items() if pk in snapshot.graph]
    return sorted(found, key=lambda each: (-each[1], each[0].key))
