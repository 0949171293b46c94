from collections.abc import Collection
from datetime import datetime

from windows.diagnosis.islands import snapshot
from windows.engine.claiming import queues_with_work
from windows.engine.deadlines import overdue
from windows.engine.slots import triggers_under_their_cap
from windows.engine.starting import due_to_resume
from windows.engine.waiting import triggers_with_unchecked_runs
from windows.models import Attempt, Batch, State, Status, Trigger, Window, Worker
from windows.names import DEFAULT_QUEUE


def is_idle(now: datetime, queues: Collection[str] = (DEFAULT_QUEUE,)) -> bool:
    """Whether nothing more can run, on `queues` or another live worker's, until a window is due or a person acts."""
    started, queued = Trigger.objects.filter(state=State.STARTED), Window.objects.having(Status.QUEUED)
    with snapshot():
        return not (
            Attempt.objects.filter(ended_at=None, adrift=False).exists()
            or Attempt.objects.filter(ended_at=None, remote__pipeline__queue__in=list(queues)).exists()
            or not queues_with_work().isdisjoint({*queues, *Worker.served_queues()})
            or Window.objects.having(Status.RETRYING).filter(trigger__state=State.STARTED).exists()
            or Trigger.objects.filter(next_due_at__lte=now).exists()
            or Batch.objects.filter(pending__isnull=False).exists()
            or started.filter(pk__in=triggers_with_unchecked_runs()).exists()
            or started.filter(pk__in=triggers_under_their_cap()).exclude(pk__in=queued.values("trigger")).exists()
            or overdue(now)
            or due_to_resume(now)
        )
