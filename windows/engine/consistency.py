"""Checking, and mending, two things that the engine takes on trust. Neither check reads a succeeded window."""

import logging
import os
import socket
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

from django.db.models import Exists, F, Func, OuterRef, QuerySet, Subquery

from windows.engine.locks import Held, locked
from windows.engine.results import AttemptRef, record_result
from windows.models import Attempt, Graph, Reason, Status, Trigger, Window, Worker
from windows.models.process import new_token
from windows.models.statements import compiled, update
from windows.runners.job import Outcome

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5, 300  # seconds

_HALF_CLAIMED = Outcome.failure(Reason.NOT_STARTED, "Its claim was left half done, so no job was started.")


class ConsistencyCheck:
    """Counting grows with the backlog, so it is held to a hundredth of the time. Run it off the tick's thread."""

    def __init__(self) -> None:
        self._next_at = 0.0

    def run_if_due(self, now: datetime) -> None:
        if (began := monotonic()) < self._next_at:
            return
        try:
            mend(now)
        finally:
            self._next_at = began + min(max(100 * (monotonic() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE)


def mend(now: datetime) -> None:
    """Each search is one statement and takes no lock. What it finds is looked at again under the lock."""
    for trigger_id, _, _ in _miscounted():
        with locked([trigger_id], now) as held:
            for _, stored, actual in _counts().filter(pk=trigger_id):
                _correct_count(held.graph[trigger_id], stored, actual)
    for trigger_id in {trigger_id for (trigger_id,) in _triggers_running_nothing()}:
        with locked([trigger_id], now, Graph.with_dependents) as held:
            for window in _running_nothing().filter(trigger=trigger_id):
                _free(held, window)


def _correct_count(trigger: Trigger, stored: int, actual: int) -> None:
    update(Trigger, trigger.pk, unmet_rows=actual)
    log.warning("%s has %d unsucceeded windows, but counted %d. The count is mended.", trigger.name, actual, stored)


def _free(held: Held, window: Window) -> None:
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


def _counts() -> QuerySet[Trigger, Any]:
    """The triggers whose `unmet_rows` is wrong, with the stored count and the true one."""
    count = Window.objects.unmet().filter(trigger=OuterRef("pk")).values_list(Func(F("index"), function="COUNT"))
    wrong = Trigger.objects.annotate(actual=Subquery(count)).exclude(unmet_rows=F("actual"))
    return wrong.values_list("pk", "unmet_rows", "actual")


def _running_nothing() -> QuerySet[Window]:
    return Window.objects.having(Status.RUNNING).exclude(
        Exists(Attempt.objects.filter(window=OuterRef("pk"), ended_at=None))
    )


_miscounted = compiled(_counts)
_triggers_running_nothing = compiled(lambda: _running_nothing().values_list("trigger"))
