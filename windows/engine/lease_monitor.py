"""Deciding that a worker is silent, or gone. No wall clock has a say: only time that this process has watched."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from windows import clock
from windows.engine.liveness import is_alive, is_dead, is_embedded, kill_survivors, remove_lock
from windows.engine.locks import write_transaction
from windows.engine.results import rescue_attempts
from windows.models import Worker
from windows.wording import roughly

log = logging.getLogger(__name__)

# Seconds. More than this between two looks was an outage or a pause, in which a healthy worker could not renew either.
_MAX_GAP = 5.0
# Seconds before death is looked into. Machines cloned from one snapshot share a boot id, and a live one renews in this.
_QUIET_BEFORE_PROOF = 2.0


@dataclass
class _Quiet:
    """How long a lease has been watched at one count of renewals."""

    renewals: int
    seconds: float = 0
    expiring_seconds: float = 0  # those that count towards its end


class LeaseMonitor:
    """Every scheduler and worker has one. Call `look` after a write has worked, so that an outage ages no lease."""

    def __init__(self) -> None:
        self._quiet: dict[int, _Quiet] = {}
        self._looked_at = 0.0

    def look(self, read_clock: Callable[[], float] = monotonic) -> None:
        workers = list(Worker.objects.filter(ended=False))
        now = read_clock()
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
