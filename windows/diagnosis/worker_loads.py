"""What each worker has in hand: jobs in its slots, and Data Factory runs, which take none."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from windows.diagnosis.snapshot import StatusSnapshot, cached_per_snapshot
from windows.models import Attempt
from windows.models.statements import compiled
from windows.runners.factory_limits import subscription_of


@dataclass
class WorkerLoad:
    busy: int = 0  # slots
    following: int = 0  # Data Factory runs
    starting: int = 0  # those of them that Azure has yet to take


@cached_per_snapshot
def worker_loads(snapshot: StatusSnapshot) -> defaultdict[int, WorkerLoad]:
    """By worker id."""
    loads = defaultdict[int, WorkerLoad](WorkerLoad)
    for worker_id, trigger_id, has_handle, is_factory_run in _live_jobs():
        load, trigger = loads[worker_id], snapshot.graph.get(trigger_id)
        # A job with a handle goes by the settings that it started with.
        if is_factory_run if has_handle else trigger and subscription_of(trigger.pipeline):
            load.following += 1
            load.starting += not has_handle
        else:
            load.busy += 1
    return loads


@compiled
def _live_jobs() -> QuerySet[Attempt, Any]:
    kinds: list[Any] = [Q(remote__isnull=False), Q(remote__pipeline__remote__has_key="adf")]
    return Attempt.objects.live_jobs().filter(adrift=False).values_list("worker", "window__trigger", *kinds)
