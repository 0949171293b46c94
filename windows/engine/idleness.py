"""Whether the engine has anything left to do, which `twmonitor drain` waits on."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q, QuerySet

from windows.diagnosis import StatusSnapshot
from windows.diagnosis.islands import consistent_read
from windows.diagnosis.refreshes import next_turn
from windows.engine.candidates import all_candidates
from windows.engine.deadlines import overdue
from windows.engine.refreshing import refreshes_have_come_due, triggers_with_refreshes
from windows.engine.slots import triggers_under_their_cap
from windows.engine.starting import due_to_resume
from windows.engine.waiting import triggers_with_unchecked_runs
from windows.models import Attempt, Batch, Reason, State, Status, Trigger, Window, Worker
from windows.names import DEFAULT_QUEUE
from windows.timing import format_time
from windows.timing.instants import LATEST


def is_idle(now: datetime, queues: Collection[str] = (DEFAULT_QUEUE,), began: datetime = LATEST) -> bool:
    """Whether nothing more can run, on `queues` or another live worker's, until a window is due or a person acts.

    An input that has been found missing since the drain `began` is not waited for: it may never come.
    """
    started, queued = Trigger.objects.filter(state=State.STARTED), Window.objects.with_status(Status.QUEUED)
    with consistent_read():
        return not (
            _running(queues).exists()
            or Trigger.objects.filter(next_due_at__lte=now).exists()
            or _with_work({*queues, *Worker.served_queues()})
            or _retrying(began).exists()
            or Batch.objects.filter(pending__isnull=False).exists()
            or started.filter(pk__in=triggers_with_unchecked_runs()).exists()
            or started.filter(pk__in=triggers_under_their_cap()).exclude(pk__in=queued.values("trigger")).exists()
            or overdue(now)
            or due_to_resume(now)
            or refreshes_have_come_due(now)
            or _can_refresh(now, queues)
        )


def waiting_for(queues: Collection[str], began: datetime) -> str:
    """In words, whatever can keep the engine from being idle for long. It is blank if there is none."""
    waits = []
    with consistent_read():
        running, retrying = _running(queues), _retrying(began)
        if oldest := running.select_related("window__trigger", "worker").order_by("started_at", "pk").first():
            is_live = Worker.live().filter(pk=oldest.worker_id).exists()
            where = f"the worker {oldest.worker}" if is_live else f"the silent worker {oldest.worker}"
            waits.append(f"{_name(oldest.window)}, running on {where}{_more(running.count(), 'running')}")
        if first := retrying.select_related("trigger").order_by("wake_at").first():
            assert first.wake_at
            due = format_time(first.wake_at.replace(microsecond=0))
            what = "a check for the input" if first.is_waiting_for_input else "a retry"
            waits.append(f"{what} of {_name(first)}, due at {due}{_more(retrying.count(), 'retrying')}")
        if others := _with_work({*Worker.served_queues()} - {*queues}):
            waits.append(f"other workers to take what is queued on {', '.join(sorted(others))}")
    return "; and for ".join(waits)


def _running(queues: Collection[str]) -> QuerySet[Attempt]:
    return Attempt.objects.live_jobs().filter(Q(adrift=False) | Q(remote__pipeline__queue__in=list(queues)))


def _retrying(began: datetime) -> QuerySet[Window]:
    retrying = Window.objects.with_status(Status.RETRYING).filter(trigger__state=State.STARTED)
    return retrying.exclude(reason=Reason.NOT_READY, since__gte=began)


def _with_work(queues: set[str]) -> set[str]:
    return queues and queues & {candidate.trigger.queue for candidate in all_candidates()}


def _can_refresh(now: datetime, queues: Collection[str]) -> bool:
    if not (trigger_ids := triggers_with_refreshes()):
        return False
    snapshot, served = StatusSnapshot(now), {*queues, *Worker.served_queues()}
    triggers = (snapshot.graph[pk] for pk in trigger_ids if pk in snapshot.graph)
    return any(trigger.queue in served and next_turn(snapshot, trigger) for trigger in triggers)


def _name(window: Window) -> str:
    return f"{window.trigger.name} {window.trigger.grid.label(window.index)}"


def _more(count: int, status: str) -> str:
    return f" ({count - 1:,} more {status})" if count > 1 else ""
