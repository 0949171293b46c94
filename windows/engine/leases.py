"""A worker's own lease: taking it, renewing it and giving it up. `lease_monitor` watches those of others."""

import logging
import os
import socket
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from datetime import timedelta
from math import inf

from django.db.models import F
from django.db.models.functions import Now

from windows.engine.liveness import holding_lock, is_embedded, this_process
from windows.engine.locks import write_transaction
from windows.models import Worker
from windows.models.process import new_token
from windows.names import DEFAULT_QUEUE
from windows.runners.guardian import lease_clock
from windows.runners.spawner import Spawner
from windows.wording import roughly

log = logging.getLogger(__name__)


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
