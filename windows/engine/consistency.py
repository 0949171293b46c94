"""Finding and mending a wrong `Trigger.unmet_rows`, and a window that is running with no attempt."""

import logging
import os
import socket
from datetime import datetime, timedelta
from time import monotonic

from django.db.models import Count, Exists, OuterRef, QuerySet

from windows.diagnosis.islands import consistent_read
from windows.engine.locks import LockedTriggers, lock_triggers
from windows.engine.results import AttemptRef, record_result
from windows.models import Attempt, Graph, Reason, Status, Trigger, Window, Worker
from windows.models.process import new_token
from windows.runners.job import Outcome

log = logging.getLogger(__name__)

_MIN_PAUSE, _MAX_PAUSE = 5, 300  # seconds

_HALF_CLAIMED = Outcome.failure(Reason.NOT_STARTED, "Its claim was left half done, so no job was started.")


class ConsistencyCheck:
    """Counting grows with the backlog, so it is held to a hundredth of the time. Run it off the tick's thread."""

    def __init__(self) -> None:
        self._next_at = 0.0

    def run_if_due(self, now: datetime) -> None:
        if (began := monotonic()) < self._next_at:
            return
        try:
            check_consistency(now)
        finally:
            self._next_at = began + min(max(100 * (monotonic() - began), _MIN_PAUSE), _MAX_PAUSE)


def check_consistency(now: datetime) -> None:
    """The searches take no lock. What they find is looked at again under the lock."""
    with consistent_read():
        stored = set(Trigger.objects.exclude(unmet_rows=0).values_list("pk", "unmet_rows"))
        actual = set(Window.objects.unmet().values_list("trigger").annotate(size=Count("*")))
    miscounted = {trigger_id for trigger_id, _ in stored ^ actual}
    for trigger_id in miscounted:
        with lock_triggers([trigger_id], now):
            _recount(trigger_id)
    for trigger_id in set(_running_nothing().values_list("trigger", flat=True)):
        with lock_triggers([trigger_id], now, Graph.with_dependents) as held:
            for window in _running_nothing().filter(trigger=trigger_id):
                _free(held, window)


def _recount(trigger_id: int) -> None:
    actual = Window.objects.unmet().filter(trigger=trigger_id).count()
    if wrong := Trigger.objects.filter(pk=trigger_id).exclude(unmet_rows=actual).first():
        Trigger.objects.filter(pk=trigger_id).update(unmet_rows=actual)
        message = "%s has %d unsucceeded windows, but counted %d. The count is mended."
        log.warning(message, wrong.name, actual, wrong.unmet_rows)


def _free(held: LockedTriggers, window: Window) -> None:
    """Give it the attempt that it lacks and end that, so that a pending cancel or rerun is honoured as usual."""
    trigger, token = held.graph[window.trigger_id], new_token()
    nobody = Worker.objects.create(
        pk=token, host=socket.gethostname(), pid=os.getpid(), slots=0, lease=timedelta(0), ended=True
    )
    attempt = Attempt.objects.create(
        window=window,
        token=token,
        run_id=window.run_id,
        number=window.attempts,
        worker=nobody,
        version=trigger.version,
        started_at=window.since,
    )
    record_result(held, AttemptRef(trigger.pk, attempt.pk, token, nobody.pk), _HALF_CLAIMED)
    log.warning("A window of %s was marked as running with no attempt. It is freed.", trigger.name)


def _running_nothing() -> QuerySet[Window]:
    return Window.objects.with_status(Status.RUNNING).exclude(
        Exists(Attempt.objects.filter(window=OuterRef("pk"), ended_at=None))
    )
