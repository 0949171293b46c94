"""Workers' leases, by the database's clock, and the rescue of attempts whose lease has ended."""

import os
import socket
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from windows.engine.locks import locked, writing
from windows.engine.results import AttemptRef, record_result
from windows.models import Attempt, Graph, Reason, Worker
from windows.models.process import new_token
from windows.models.statements import compiled
from windows.names import DEFAULT_QUEUE
from windows.runners.job import Outcome


def take_lease(slots: int, lease: timedelta, queues: Collection[str] = (DEFAULT_QUEUE,)) -> int:
    with writing():
        return Worker.objects.create(
            pk=new_token(), host=socket.gethostname(), pid=os.getpid(), slots=slots, queues=sorted(queues), lease=lease
        ).pk


def renew_lease(worker_id: int, *, stopping: bool = False) -> bool:
    with writing():
        return Worker.objects.filter(pk=worker_id, ended=False).update(seen_at=Now(), stopping=stopping) == 1


def end_lease(worker_id: int) -> None:
    with writing():
        Worker.objects.filter(pk=worker_id).update(ended=True)


def revoke_expired_leases() -> None:
    """By now each one's guardian has killed its jobs, which it does at 80% of the lease."""
    expired = Worker.objects.filter(ended=False, seen_at__lt=Now() - F("lease"))
    if expired.exists():
        with writing():
            expired.update(ended=True)


def rescue_attempts(now: datetime) -> None:
    for *key, host, pid in _lost():
        attempt = AttemptRef(*key)
        outcome = Outcome.failure(Reason.WORKER_LOST, f"Its worker, process {pid} on {host}, was lost.")
        with locked([attempt.trigger_id], now, Graph.with_dependents, wait=False) as held:
            record_result(held, attempt, outcome)


@compiled
def _lost() -> QuerySet[Attempt, Any]:
    lost = Attempt.objects.filter(ended_at=None, adrift=False, worker__ended=True)
    return lost.values_list("window__trigger", "pk", "token", "worker", "worker__host", "worker__pid")
