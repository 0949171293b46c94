"""Leases: a worker takes, renews and gives up its own (`WorkerLease`), and others watch it (`LeaseMonitor`)."""

import logging
import os
import socket
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from time import monotonic

from django.db.models import F
from django.db.models.functions import Now

from windows import clock
from windows.engine.idle_transactions import IdleTransactions
from windows.engine.liveness import (
    holding_lock,
    is_alive,
    is_dead,
    is_embedded,
    kill_survivors,
    remove_lock,
    this_process,
)
from windows.engine.locks import write_transaction
from windows.engine.results import rescue_attempts
from windows.models import Worker
from windows.models.process import new_token
from windows.names import DEFAULT_QUEUE
from windows.runners.guardian import lease_clock
from windows.runners.spawner import Spawner
from windows.wording import roughly

log = logging.getLogger(__name__)

# Seconds. More than this between two looks was an outage or a pause, in which a healthy worker could not renew either.
_MAX_GAP = 5.0
# Seconds before death is looked into. Machines cloned from one snapshot share a boot id, and a live one renews in this.
_QUIET_BEFORE_PROOF = 2.0


def take_lease(slots: int, lease: timedelta, queues: Collection[str] = (DEFAULT_QUEUE,), worker_id: int = 0) -> int:
    process = {"host": socket.gethostname(), "pid": os.getpid(), **this_process()}
    with write_transaction():
        return Worker.objects.create(
            pk=worker_id or new_token(), slots=slots, queues=sorted(queues), lease=lease, **process
        ).pk


def renew_lease(worker_id: int, *, stopping: bool = False) -> bool:
    held = Worker.objects.filter(pk=worker_id, ended=False)
    with write_transaction():
        return held.update(seen_at=Now(), renewals=F("renewals") + 1, silent=False, stopping=stopping) == 1


def end_lease(worker_id: int) -> None:
    with write_transaction():
        Worker.objects.filter(pk=worker_id).update(ended=True)


class WorkerLease:
    """A worker's side of its lease: it renews it, and tells the guardian how long jobs may live."""

    def __init__(self, slots: int, lease: timedelta, environment: Mapping[str, str], queues: Collection[str]) -> None:
        self._slots, self._lease, self._queues = slots, lease, queues
        self.period = min(lease.total_seconds() / 5, 1.0)  # between renewals
        # On SQLite no lease is revoked while its worker lives, so jobs need no deadline. In return the guardian kills
        # a frozen worker, which may hold the one write lock.
        seconds = lease.total_seconds()
        self._job_life, frozen_after = (inf, seconds / 2) if is_embedded() else (0.8 * seconds, inf)
        self.spawner = Spawner(environment, frozen_after)
        self.worker_id = 0
        self._deadline = -inf
        self._locks = ExitStack()

    def holds(self, worker_id: int) -> bool:
        """Whether work may begin under that lease."""
        return worker_id == self.worker_id and lease_clock() < self._deadline

    def renew(self, *, stopping: bool = False) -> None:
        """Takes a new lease if there is none to renew."""
        # Counted from before the write, so the guardian's deadline comes before anyone can revoke the lease.
        deadline = lease_clock() + self._job_life
        if not renew_lease(self.worker_id, stopping=stopping):
            if self.worker_id:
                log.warning("This worker's lease was revoked, or lost in a fail-over. Taking a new one.")
            # Chosen first, so that if the reply to the write is lost, the next renewal finds the lease.
            self.worker_id = new_token()
            if is_embedded():
                self._locks.enter_context(holding_lock(self.worker_id))
            take_lease(self._slots, self._lease, self._queues, self.worker_id)
            log.info("This worker, process %d, has taken a lease of %s.", os.getpid(), roughly(self._lease))
        self.spawner.renew(self.worker_id, deadline)
        self._deadline = deadline

    def close(self) -> None:
        self.spawner.close()
        with self._locks:
            end_lease(self.worker_id)
        log.info("This worker has given up its lease.")


@dataclass
class _Quiet:
    """How long a lease has been watched at one count of renewals."""

    renewals: int
    seconds: float = 0
    expiring_seconds: float = 0  # those that count towards its end


class LeaseMonitor:
    """Decides that a worker is silent, or gone. No wall clock has a say: only time that this process has watched.

    Every scheduler and worker has one. Call `look` after a write has worked, so that an outage ages no lease.
    """

    def __init__(self) -> None:
        self._quiet: dict[int, _Quiet] = {}
        self._looked_at = 0.0
        self._idle_transactions = IdleTransactions()

    def look(self, read_clock: Callable[[], float] = monotonic) -> None:
        workers = list(Worker.objects.filter(ended=False))
        now = read_clock()
        self._idle_transactions.end_overdue(now)
        gap, self._looked_at = now - self._looked_at, now
        earlier, self._quiet = self._quiet, {}
        for worker in workers:
            quiet = earlier.get(worker.pk)
            if quiet is None or quiet.renewals != worker.renewals:
                self._quiet[worker.pk] = _Quiet(worker.renewals)
                if quiet and quiet.seconds >= worker.patience.total_seconds():
                    log.warning("Worker %s renews its lease again.", worker)
            else:
                self._quiet[worker.pk] = quiet
                _judge(worker, quiet, min(gap, _MAX_GAP, worker.lease.total_seconds() / 4))


def _judge(worker: Worker, quiet: _Quiet, watched: float) -> None:
    quiet.seconds += watched
    if not is_embedded():
        limit = worker.lease  # at 80% of it, its guardian has killed its jobs
        quiet.expiring_seconds += watched
    else:
        limit = worker.patience  # its guardian has no deadline, but kills its jobs as soon as it dies
        quiet.expiring_seconds += 0 if is_alive(worker) else watched
    if quiet.seconds < _QUIET_BEFORE_PROOF:
        return
    has_expired = quiet.expiring_seconds >= limit.total_seconds()
    has_survivors = kill_survivors(worker, has_expired=has_expired)
    if not has_survivors and is_dead(worker):
        _revoke(worker, "it is dead, with every process of its jobs")
    elif not has_survivors and has_expired:
        _revoke(worker, f"it has not been renewed for {roughly(limit)}")
    elif quiet.seconds >= worker.patience.total_seconds() and not worker.silent and _mark(worker, silent=True):
        log.warning("Worker %s has been silent for %s.", worker, roughly(worker.patience))


def _revoke(worker: Worker, why: str) -> None:
    if _mark(worker, ended=True):
        log.warning("The lease of worker %s is revoked: %s.", worker, why)
        remove_lock(worker.pk)
        rescue_attempts(clock.now())


def _mark(worker: Worker, **flags: bool) -> bool:
    """Set these flags, unless the worker has renewed meanwhile."""
    with write_transaction():
        return Worker.objects.filter(pk=worker.pk, renewals=worker.renewals, ended=False).update(**flags) == 1
