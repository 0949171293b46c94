"""Choosing whose run a free worker takes next."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import NamedTuple
from zlib import crc32

from django.db import transaction

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.failure_streak import deciding_retries
from windows.diagnosis.pools import pool_use
from windows.diagnosis.refreshes import next_turn
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.attempts import start_jobs
from windows.engine.candidates import Candidate, Line, all_candidates
from windows.engine.locks import LockedTriggers
from windows.engine.refreshing import take_turn, triggers_with_refreshes
from windows.engine.stopping import disabling_on_error
from windows.models import Status, Trigger, Window, Worker
from windows.names import DEFAULT_QUEUE
from windows.runners.factory_limits import start_limit, subscription_of
from windows.runners.job import Job


@dataclass
class Claimant:
    """A worker, as far as choosing its work goes."""

    worker_id: int
    queues: Collection[str] = (DEFAULT_QUEUE,)
    # For another Data Factory run, given its subscription and whether it is urgent.
    has_room_in: Callable[[str, bool], bool] = lambda *_: True
    turn: int = 0
    # By trigger id and urgency: a trigger's urgent runs must not use up the turns of its backlog.
    last_turns: dict[tuple[int, bool], int] = field(default_factory=dict)
    trusted: set[int] = field(default_factory=set)  # the triggers whose last claim raised no error
    line: Line = field(default_factory=Line)

    def note_turn(self, trigger_id: int, *, is_urgent: bool) -> None:
        self.last_turns[trigger_id, is_urgent] = self.turn = self.turn + 1
        self.line.leave(trigger_id)

    def precedence(self, candidate: Candidate) -> tuple[bool, int, int, int, Candidate]:
        pk, is_urgent = candidate.trigger.pk, candidate.urgent > 0
        return not is_urgent, candidate.running, self.last_turns.get((pk, is_urgent), 0), pk, candidate


class Claim(NamedTuple):
    jobs: list[Job]  # for the first so many of the slots
    more: bool  # it saw other queued runs that it could take


def claim(held: LockedTriggers, claimant: Claimant, may_share: Sequence[bool] = (True,)) -> Claim:
    """Jobs for free slots. `may_share` says of each whether it may run a shared job: put those that may first.

    Urgent runs go first. Beyond that, triggers take turns, and the one with the fewest jobs running is next.
    A refresh starts only when there is no run to take.
    A slot that may not share takes only urgent runs from a trigger with `max_windows`, and one at a time.
    """
    jobs: list[Job] = []
    while True:
        found = _claim_some(held, claimant, len(may_share) - len(jobs), may_share[len(jobs)])
        jobs += found.jobs
        if found.jobs and (subscription := subscription_of(jobs[-1].pipeline)):
            start_limit(subscription).spend()
            return Claim(jobs, found.more)  # the worker must count it, before it says whether it has room for more
        if not found.jobs or len(jobs) == len(may_share):
            return Claim(jobs, found.more)


def _claim_some(held: LockedTriggers, claimant: Claimant, slots: int, may_share: bool) -> Claim:
    """As many jobs as one look at the queued runs can choose."""
    held.fill_slots()
    shortlist = _claimable(claimant, claimant.line.shortlist(slots), may_share)
    if jobs := _start_best(held, claimant, shortlist, slots, may_share):
        return Claim(jobs, True)

    queued = all_candidates()
    candidates = _claimable(claimant, queued, may_share)
    idle = sorted(claimant.precedence(candidate) for candidate in candidates if not candidate.running)
    claimant.line = Line(pk for *_, pk, _ in idle)

    # The result of a trigger that has no part in refreshes does not pay for the look. The next wake does.
    if not candidates and (not held.graph or any(trigger.refreshes for trigger in held.graph.values())):
        jobs = _claim_refresh(held, claimant, may_share, {candidate.trigger.pool for candidate in queued})
        return Claim(jobs, bool(jobs))

    jobs = _start_best(held, claimant, candidates, slots, may_share)
    return Claim(jobs, sum(candidate.queued for candidate in candidates) > len(jobs))


def _start_best(
    held: LockedTriggers, claimant: Claimant, candidates: list[Candidate], slots: int, may_share: bool
) -> list[Job]:
    triggers = (candidate.trigger for candidate in candidates)
    if any(trigger.pool or trigger.max_windows > 1 or subscription_of(trigger.pipeline) for trigger in triggers):
        slots = 1  # such a job changes what the next slot may take
    jobs: list[Job] = []
    while not jobs and (shares := _share_out(held, claimant, candidates, slots)):
        for pk, count in shares.items():
            jobs += _begin(held, held.graph[pk], claimant, count, may_share)
        candidates = [candidate for candidate in candidates if candidate.trigger.pk not in shares]
    return jobs


def _share_out(held: LockedTriggers, claimant: Claimant, candidates: list[Candidate], slots: int) -> Counter[int]:
    """How many slots each trigger gets, as if they were given one at a time. It locks those that get any."""
    waiting = list(map(claimant.precedence, candidates))
    heapify(waiting)
    shares = Counter[int]()
    while waiting and shares.total() < slots:
        *_, pk, candidate = heappop(waiting)
        held.try_lock([pk])
        trigger = held.graph.get(pk)
        if not (trigger and trigger.queue in claimant.queues):
            continue
        # An edit may have come between the look and the lock.
        is_changed = (trigger.pool, trigger.max_windows) != (candidate.trigger.pool, candidate.trigger.max_windows)
        if is_changed or not _takes_pool_place(trigger):
            continue
        shares[pk] += 1
        claimant.note_turn(pk, is_urgent=candidate.urgent > 0)
        if candidate.queued > 1:
            heappush(waiting, claimant.precedence(candidate.after_a_start()))
    return shares


def _claim_refresh(held: LockedTriggers, claimant: Claimant, may_share: bool, awaited_pools: set[str]) -> list[Job]:
    """After a result, it looks only where that may have freed a refresh, and where the tick has found one."""
    waiting = triggers_with_refreshes()
    if not (
        trigger_ids := [pk for pk, can_start in waiting.items() if can_start or pk in held.graph or not held.graph]
    ):
        return []

    def fits(trigger: Trigger) -> bool:
        if (subscription := subscription_of(trigger.pipeline)) and not claimant.has_room_in(subscription, False):
            return False
        is_ours = trigger.queue in claimant.queues and (may_share or trigger.max_windows == 1)
        return is_ours and not (trigger.pool and trigger.pool in taken_pools)

    def seems_to_have_one(trigger: Trigger) -> bool:
        has_room = fits(trigger) and (trigger.pk not in snapshot.unsettled or _has_free_slot(trigger))
        return has_room and next_turn(snapshot, trigger) is not None

    # Only a trigger that seems to have one is locked, and `take_turn` then looks again.
    snapshot = StatusSnapshot(held.now)
    snapshot.prefetch(trigger_ids)
    taken_pools = awaited_pools | {key for key, use in snapshot.pools.items() if use.free <= 0}
    for pk in sorted(trigger_ids, key=lambda pk: (not waiting[pk], claimant.last_turns.get((pk, False), 0))):
        if not (pk in snapshot.graph and seems_to_have_one(snapshot.graph[pk])):
            continue
        held.try_lock(snapshot.graph.with_dependents([pk]))
        if not held.graph.with_dependents([pk]) <= held.graph.keys():
            continue
        if fits(trigger := held.graph[pk]) and _has_free_slot(trigger) and _takes_pool_place(trigger):
            jobs = []
            with disabling_on_error(held, trigger), transaction.atomic():
                if take_turn(held, trigger):
                    jobs = start_jobs(held, trigger, claimant.worker_id, 1, may_share=may_share)
            if jobs:
                claimant.note_turn(pk, is_urgent=False)
                return jobs
    return []


def _has_free_slot(trigger: Trigger) -> bool:
    """One that no run of its own is waiting to use."""
    holders = list(Window.objects.filter(trigger=trigger.pk).holding_slots().values_list("status", flat=True))
    return len(holders) < trigger.max_concurrency and Status.QUEUED not in holders and not deciding_retries(trigger)


def _begin(held: LockedTriggers, trigger: Trigger, claimant: Claimant, count: int, may_share: bool) -> list[Job]:
    """All of a claim, or none of it.

    A savepoint costs two statements, so a trigger that this worker has claimed from before goes without. An error
    then undoes the whole transaction, and only the next try, which has a savepoint, can disable the trigger.
    """
    if trigger.pk in claimant.trusted:
        try:
            return start_jobs(held, trigger, claimant.worker_id, count, may_share=may_share)
        except Exception:
            claimant.trusted.discard(trigger.pk)
            raise
    jobs = []
    with disabling_on_error(held, trigger), transaction.atomic():
        if jobs := start_jobs(held, trigger, claimant.worker_id, count, may_share=may_share):
            claimant.trusted.add(trigger.pk)
    return jobs


def _claimable(claimant: Claimant, candidates: list[Candidate], may_share: bool) -> list[Candidate]:
    """Those of the worker's queues that the slot may take, and whose pool and subscription have room."""
    ours = [candidate for candidate in candidates if candidate.trigger.queue in claimant.queues]
    if not may_share:
        ours = [candidate for candidate in ours if candidate.urgent or candidate.trigger.max_windows == 1]
    needs = [(subscription_of(candidate.trigger.pipeline), candidate.urgent > 0) for candidate in ours]
    if full := {(name, urgent) for name, urgent in set(needs) if name and not claimant.has_room_in(name, urgent)}:
        ours = [candidate for candidate, need in zip(ours, needs, strict=True) if need not in full]
    if not any(candidate.trigger.pool for candidate in ours):
        return ours
    free = {key: use.free for key, use in pool_use().items()}
    # Leave room for urgent runs of other queues, or a backlog here would retake each place before their worker looked.
    spare = dict(free)
    urgent = [candidate for candidate in candidates if candidate.urgent and candidate.trigger.pool in free]
    if theirs := [candidate for candidate in urgent if candidate.trigger.queue not in claimant.queues]:
        served = Worker.served_queues()
        for candidate in theirs:
            if candidate.trigger.queue in served:
                spare[candidate.trigger.pool] -= candidate.urgent
    return [candidate for candidate in ours if (free if candidate.urgent else spare).get(candidate.trigger.pool, 1) > 0]


def _takes_pool_place(trigger: Trigger) -> bool:
    if not trigger.pool:
        return True
    # Lock before counting, or two workers each see the last free place.
    if not advisory_lock(LockTopic.POOL, crc32(trigger.pool.encode()), wait=False):
        return False
    use = pool_use().get(trigger.pool)
    return use is None or use.free > 0
