"""Workers' leases, and the rescue of attempts whose lease has ended."""

import os
import socket
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from windows.engine.job_log import log_loss
from windows.engine.liveness import this_process
from windows.engine.locks import lock_triggers, write_transaction
from windows.engine.results import AttemptRef, record_result
from windows.models import Attempt, Graph, Reason, Worker
from windows.models.process import new_token
from windows.models.statements import compiled
from windows.names import DEFAULT_QUEUE
from windows.runners.job import Outcome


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


def rescue_attempts(now: datetime) -> None:
    for *key, host, pid, index, number in _lost():
        attempt = AttemptRef(*key)
        outcome = Outcome.failure(Reason.WORKER_LOST, f"Its worker, process {pid} on {host}, was lost.")
        with lock_triggers([attempt.trigger_id], now, Graph.with_dependents, wait=False) as held:
            is_recorded = record_result(held, attempt, outcome)
        if is_recorded:
            trigger = held.graph[attempt.trigger_id]
            log_loss(trigger.name, trigger.grid.boundary(index), number, f"{host}:{pid}")


@compiled
def _lost() -> QuerySet[Attempt, Any]:
    # Following a remote job twice does no harm, so it need not wait for the lease to end.
    abandoned = Q(worker__ended=True) | Q(worker__silent=True, remote__isnull=False)
    lost = Attempt.objects.filter(abandoned, ended_at=None, adrift=False)
    key = ("window__trigger", "pk", "token", "worker")
    return lost.values_list(*key, "worker__host", "worker__pid", "window__index", "number")
