"""A worker: slots that pull runs from the database, and the beat that looks after their attempts."""

import logging
import resource
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from threading import BoundedSemaphore, Event, Lock, Thread
from typing import Any

from django.db import IntegrityError, connection
from django.db.models import Exists, OuterRef, Q

from windows import clock
from windows.engine.attempts import adopt, save_outputs, store_handle
from windows.engine.claiming import Claim, Claimant, claim
from windows.engine.clock_sync import synchronise
from windows.engine.connections import ErrorGuard, release_connection
from windows.engine.grouping import Groups
from windows.engine.job_log import log_outcome, log_start
from windows.engine.leases import LeaseMonitor, WorkerLease
from windows.engine.liveness import is_embedded
from windows.engine.locks import lock_triggers, write_transaction
from windows.engine.results import AttemptRef, record_result, record_results
from windows.models import Attempt, Graph, Reason, Worker
from windows.models.process import shared_slots
from windows.names import DEFAULT_QUEUE
from windows.runners.factory_limits import (
    MAX_FOLLOWED,
    URGENT_RESERVE,
    share_between_workers,
    start_limit,
    subscription_of,
)
from windows.runners.job import CANCELLED, Job, Outcome, WorkerHooks, run_job
from windows.runners.masking import worker_secrets

log = logging.getLogger(__name__)

SHUT_DOWN = Outcome.failure(Reason.WORKER_LOST, "Its worker was shut down before the job had finished.")
NEVER_STARTED = Outcome.failure(Reason.NOT_STARTED, "The database connection broke as the attempt was claimed.")
FORGOTTEN = Outcome.failure(Reason.WORKER_LOST, "Its result was lost in a fail-over of the database.")
DISOWNED = Outcome.failure(Reason.WORKER_LOST, "The database no longer has this attempt as running.")

# Fewer than the connection pool holds, so that the beat and the tick always get one.
_TRANSACTIONS_AT_ONCE = 4


@dataclass(eq=False)
class _Slot:
    may_share: bool
    claiming: Job | None = None  # while its claim commits
    job: Job | None = None  # from then until its result has committed
    outcome: Outcome | None = None  # of its job, until that has committed
    more: bool = False  # its last claim left runs that it could have taken


class WorkerPool:
    def __init__(
        self, slots: int, lease: timedelta, environment: Mapping[str, str], queues: Collection[str] = (DEFAULT_QUEUE,)
    ) -> None:
        _allow_open_files(256 + 6 * slots)
        self._size = slots
        self._secrets = worker_secrets(environment)
        self._lease = WorkerLease(slots, lease, environment, queues)
        self._claimant = Claimant(worker_id=0, queues=queues, has_room_in=self._has_room_in)
        self._slots: set[_Slot] = set()
        # Each Data Factory run waits on a thread of its own, in a `_Slot` that is not counted and claims nothing.
        self._followers: dict[_Slot, Thread] = {}
        self._slots_lock = Lock()
        # By token, the latest last. If a commit's reply is lost, or a fail-over loses a result, the beat records these.
        self._outcomes: deque[tuple[int, Outcome]] = deque(maxlen=20_000)
        self._threads = ThreadPoolExecutor(slots, "slot")
        self._groups = Groups[_Slot](_TRANSACTIONS_AT_ONCE)
        self._transactions = BoundedSemaphore(_TRANSACTIONS_AT_ONCE)
        self._errors = ErrorGuard("The worker")
        self._stopping = self._ending = self._any_adrift = False
        self._closed = Event()
        self._lease_monitor = LeaseMonitor()  # only a process of the same machine can prove that another is dead
        self._renew()
        # On two threads, or the guardian would take a worker that waits for the database for a frozen one.
        steps = {"lease": self._beat, "pulse": self._lease.spawner.pulse}
        self.beats = [Thread(target=self._repeat, args=[step], name=name, daemon=True) for name, step in steps.items()]
        for thread in self.beats:
            thread.start()

    @property
    def jobs(self) -> list[Job]:
        with self._slots_lock:
            return [job for slot in (*self._slots, *self._followers) if (job := slot.job)]

    @property
    def is_busy(self) -> bool:
        return bool(self._slots or self._followers)

    def wake(self) -> None:
        """Have one free slot look for work. If it finds more than it can take, it wakes the next."""
        with self._slots_lock:
            if self._stopping or len(self._slots) >= self._size:
                return
            may_share = sum(slot.may_share for slot in self._slots) < shared_slots(self._size)
            self._slots.add(slot := _Slot(may_share))
            self._threads.submit(self._run_slot, slot)

    def stop_claiming(self) -> None:
        with self._slots_lock:
            self._stopping = True
        # Remote jobs need no waiting for: they run on, and the next worker picks them up.
        for job in self.jobs:
            job.let_go.set()

    def end_jobs(self) -> None:
        self._ending = True
        for job in self.jobs:
            job.interruption.request(SHUT_DOWN)

    def close(self) -> None:
        """Wait for the jobs and their results, then give up the lease."""
        self.stop_claiming()
        self._threads.shutdown()
        while followers := self._followers.copy():
            for thread in followers.values():
                thread.join()
        self._closed.set()
        for thread in self.beats:
            thread.join()
        with self._errors.catch_errors():
            self._lease.close()

    def _run_slot(self, slot: _Slot) -> None:
        try:
            self._find_work(slot)
            while slot.job:
                if slot.more:
                    self.wake()
                if not self._hand_over(slot, slot.job):
                    self._report_result(slot, slot.job, self._run(slot.job))
                if slot.more and not slot.job:
                    self._find_work(slot)
        finally:
            with self._slots_lock:
                self._slots.remove(slot)

    def _hand_over(self, slot: _Slot, job: Job) -> bool:
        """Free the slot, if its job is a Data Factory run."""
        if not subscription_of(job.pipeline):
            return False
        follower = _Slot(may_share=False, job=job)
        thread = Thread(target=self._follow, args=[follower, job], name="follower")
        with self._slots_lock:
            try:
                thread.start()
            except RuntimeError:  # the system allows no more threads, so it keeps the slot
                return False
            self._followers[follower], slot.job, slot.more = thread, None, True
        return True

    def _follow(self, follower: _Slot, job: Job) -> None:
        try:
            self._report_result(follower, job, self._run(job))
        finally:
            connection.close()
            with self._slots_lock:
                del self._followers[follower]
        self.wake()

    def _held_jobs(self) -> list[Job]:
        with self._slots_lock:
            # In this order: a job moves from `claiming` to `job`, and must be seen in one or the other.
            return [job for slot in (*self._slots, *self._followers) for job in (slot.claiming, slot.job) if job]

    def _has_room_in(self, subscription: str, is_urgent: bool) -> bool:
        """Runs that have yet to start are lost if this worker dies, so it holds no more of them than it has slots."""
        reserve = URGENT_RESERVE if is_urgent else 0
        if start_limit(subscription).delay(reserve):
            return False
        runs = {job for job in self._held_jobs() if subscription_of(job.pipeline)}
        starting = sum(not job.handle and subscription_of(job.pipeline) == subscription for job in runs)
        return len(runs) < MAX_FOLLOWED + reserve and starting < self._size

    def _find_work(self, slot: _Slot) -> None:
        # Claims skip locked triggers. A lock is usually gone in a moment; if not, the next tick wakes a slot again.
        # Meanwhile, a group that has the lock can claim for this slot too.
        for pause in (0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16):
            slot.more = False
            if not (pause and self._groups.tag_along(slot, pause)):
                self._record_and_claim(slot)
            if slot.job or not slot.more:
                break

    def _run(self, job: Job) -> Outcome:
        self._end_twins(job)
        log_start(job)
        if self._ending:
            return Outcome.failure(Reason.NOT_STARTED, "Its worker was shut down before the job had started.")
        try:
            job.output.hide(self._secrets)
            if self._stopping:
                job.let_go.set()
            may_start = partial(self._lease.holds, job.worker_id)
            hooks = WorkerHooks(self._lease.spawner, may_start, partial(self._keep_handle, job))
            return job.fault or run_job(job, hooks)
        except Exception as error:
            log.exception("The worker could not run a job of %s.", job.trigger_name)
            if job.handle:
                time.sleep(self._lease.period)  # it is still running, and will be picked up again
            reason = Reason.WORKER_LOST if job.handle else Reason.CANNOT_START
            return Outcome.failure(reason, f"The worker could not run the job: {type(error).__name__}.")

    def _end_twins(self, job: Job) -> None:
        """After a fail-over that lost a claim, this worker can be given a window that it is still running."""
        for twin in self.jobs:
            overlaps = twin.window.start < job.window.end and job.window.start < twin.window.end
            is_same_window = overlaps and twin.trigger_name == job.trigger_name
            if is_same_window and twin.token != job.token and twin.claimed_at < job.claimed_at:
                twin.interruption.request(DISOWNED)
                twin.is_over.wait()

    def _keep_handle(self, job: Job, handle: str) -> bool:
        while True:
            with self._transactions, self._errors.catch_errors():
                is_kept = store_handle(job, handle)
                connection.close()  # on SQLite too, as a thousand threads may go on to wait
                return is_kept
            time.sleep(self._lease.period / 2)

    def _report_result(self, slot: _Slot, job: Job, outcome: Outcome) -> None:
        """A result is never given up on: it is offered until the database takes it."""
        job.is_over.set()
        log_outcome(job, outcome)
        self._outcomes.append((job.token, outcome))
        slot.outcome = outcome
        # On SQLite, all triggers wait for the one write lock.
        self._groups.join(slot, 0 if is_embedded() else job.trigger_id, partial(self._record_and_claim, slot))
        # Its trigger was locked, or its group failed. Alone and with no claim, it holds up nobody, and nobody fails it.
        while slot.outcome:
            self._record_and_claim(slot, claiming=False)
            slot.more = True
            if slot.outcome:
                time.sleep(self._lease.period / 2)

    def _record_and_claim(
        self, leader: _Slot, gather: Callable[[], list[_Slot]] = list, *, claiming: bool = True
    ) -> None:
        """One transaction that records the slots' results and claims their next jobs. If it fails, no slot changes."""
        slots, found = [leader], Claim([], False)
        trigger_ids = [leader.job.trigger_id] if leader.job else []
        with self._transactions, self._errors.catch_errors():
            try:
                with lock_triggers(trigger_ids, clock.now(), Graph.with_dependents) as held:
                    slots += [
                        slot for slot in gather() if not slot.job or held.try_lock_for_result(slot.job.trigger_id)
                    ]
                    held.now = clock.now()  # the wait for the lock is part of a job's time on its slot
                    results = [(slot.job, slot.outcome) for slot in slots if slot.job and slot.outcome]
                    save_outputs(job for job, _ in results if job.trigger_id in held.graph)
                    record_results(held, results)
                    free = sorted(self._slots.intersection(slots), key=lambda slot: not slot.may_share)
                    if free and claiming and not self._stopping and self._lease.holds(self._claimant.worker_id):
                        found = self._adopt(slots) or claim(held, self._claimant, [slot.may_share for slot in free])
                    for slot, job in zip(free, found.jobs, strict=False):
                        self._outcomes.append((job.token, NEVER_STARTED))
                        slot.claiming = job
                for slot in slots:
                    slot.job, slot.outcome, slot.more = slot.claiming, None, found.more
            except IntegrityError:
                # A fail-over can lose the lease that the claim refers to. The next beat takes a new one.
                if not found.jobs or Worker.objects.filter(pk=found.jobs[0].worker_id).exists():
                    raise
            finally:
                for slot in slots:
                    slot.claiming = None
                release_connection()

    def _adopt(self, slots: list[_Slot]) -> Claim | None:
        if not self._any_adrift:
            return None
        # After a silence this worker's own attempts are adrift. Skip those that one of its slots is still following.
        following = {job.token for job in set(self.jobs) - {slot.job for slot in slots}}
        job = adopt(self._claimant.worker_id, self._claimant.queues, following)
        self._any_adrift = job is not None
        return Claim([job], True) if job else None

    def _adopt_factory_runs(self) -> None:
        """They need no slot, so the beat takes them: as many as it can before the lease is next to be renewed."""
        until, worker_id = time.monotonic() + self._lease.period, self._claimant.worker_id
        following = {job.token for job in self.jobs}
        while time.monotonic() < until and not self._stopping:
            with write_transaction():
                job = adopt(worker_id, self._claimant.queues, following, in_factory=True)
            # If it gets no thread, the next beat sets it adrift again.
            if not (job and self._hand_over(_Slot(may_share=False), job)):
                break

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._closed.wait(self._lease.period):
            with self._errors.catch_errors():
                step()
        connection.close()

    def _beat(self) -> None:
        self._renew()
        synchronise()
        self._check_attempts()
        if self._any_adrift:
            self._adopt_factory_runs()
            self.wake()
        if talkative := [job for job in self.jobs if job.output.unsaved()]:
            with write_transaction():
                saved = save_outputs(talkative)
            for job, chunks in saved.items():
                job.output.mark_saved(chunks)

    def _check_attempts(self) -> None:
        """Bring this worker's jobs and the database's live attempts into line."""
        worker_id = self._claimant.worker_id
        unseen = set(self.jobs)  # before the query, which must therefore find each that has not ended
        live = Attempt.objects.live_jobs().filter(Q(worker=worker_id) | Q(adrift=True))
        is_cancelled = Q(window__cancelling=True) | Exists(
            Attempt.objects.filter(leader=OuterRef("pk"), window__cancelling=True)
        )
        columns: list[Any] = ["window__trigger", "pk", "token", is_cancelled, "adrift", Q(remote__isnull=False)]
        rows = list(live.values_list(*columns))
        jobs = {job.token: job for job in self._held_jobs() if job.worker_id == worker_id}
        for trigger_id, attempt_id, token, cancelling, is_adrift, has_handle in rows:
            if is_adrift:
                self._any_adrift = True
            elif job := jobs.get(token):
                unseen.discard(job)
                if cancelling:
                    job.interruption.request(CANCELLED)
                if job.handle and not has_handle:
                    store_handle(job, job.handle)
            else:
                # If it has only just ended, this does nothing.
                outcome = dict(self._outcomes.copy()).get(token, FORGOTTEN)
                with lock_triggers([trigger_id], clock.now(), Graph.with_dependents, wait=False) as held:
                    record_result(held, AttemptRef(trigger_id, attempt_id, token, worker_id), outcome)
        for job in unseen:
            if not job.is_over.is_set():
                self._disown(job)

    def _disown(self, job: Job) -> None:
        attempt = Attempt.objects.filter(pk=job.attempt_id, token=job.token, ended_at=None)
        if attempt.filter(remote__isnull=False).exists():
            job.let_go.set()  # it is another worker's to follow
        elif not job.interruption.outcome:
            log.warning("Ending a job of %s: the database no longer has its attempt as running.", job.trigger_name)
            job.interruption.request(DISOWNED)

    def _renew(self) -> None:
        self._lease.renew(stopping=self._stopping)
        self._claimant.worker_id = self._lease.worker_id
        self._lease_monitor.look()
        share_between_workers()


def _allow_open_files(count: int) -> None:
    """The usual soft limit, 1,024 or even 256, runs out at a few hundred jobs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
