import logging
from collections.abc import Collection, Mapping
from datetime import timedelta
from math import inf
from time import monotonic

from django.db import connection

from windows.engine.leases import end_lease, renew_lease, take_lease
from windows.runners.spawner import Spawner

log = logging.getLogger(__name__)


class Tenure:
    """A worker's side of its lease: it renews it, and tells the guardian how long jobs may live."""

    def __init__(self, slots: int, lease: timedelta, environment: Mapping[str, str], queues: Collection[str]) -> None:
        self._slots, self._lease, self._queues = slots, lease, queues
        self.period = min(lease.total_seconds() / 5, 1.0)  # between renewals
        # A frozen process may hold SQLite's one write lock, and must lose it before the others lose their leases.
        self.spawner = Spawner(environment, lease.total_seconds() / 2 if connection.vendor == "sqlite" else inf)
        self.worker_id = 0
        self._deadline = -inf

    def holds(self, worker_id: int) -> bool:
        """Whether work may begin under that lease."""
        return worker_id == self.worker_id and monotonic() < self._deadline

    def renew(self, *, stopping: bool = False) -> None:
        """Takes a new lease if there is none to renew."""
        # Counted from before the write, so the guardian's deadline always comes before the database's.
        deadline = monotonic() + 0.8 * self._lease.total_seconds()
        if not renew_lease(self.worker_id, stopping=stopping):
            if self.worker_id:
                log.warning("This worker's lease was revoked, or lost in a fail-over. Taking a new one.")
            self.worker_id = take_lease(self._slots, self._lease, self._queues)
        self.spawner.renew(self.worker_id, deadline)
        self._deadline = deadline

    def close(self) -> None:
        self.spawner.close()
        end_lease(self.worker_id)
