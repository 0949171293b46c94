"""What a scheduler does around each tick: it sets the clock, reports that it lives, and watches leases."""

import os
import socket
from datetime import datetime, timedelta

from django.db.models.functions import Now

from windows import clock
from windows.engine import transitions
from windows.engine.clock_sync import synchronise
from windows.engine.lease_monitor import LeaseMonitor
from windows.engine.locks import lock_triggers, write_transaction
from windows.engine.tick import tick
from windows.models import Scheduler, Status, Window
from windows.models.process import new_token, seen_within


class SchedulerLoop:
    """One scheduler process: it ticks, says that it did, and watches the workers' leases."""

    def __init__(self, *, sends_alerts: bool = False) -> None:
        self.sends_alerts = sends_alerts
        self._row = new_token()
        self._leases = LeaseMonitor()
        self._ticked_at: datetime | None = None
        self._is_failing = False

    def tick(self) -> None:
        """After a failed tick it reports only once one has worked, or it would look live while doing nothing."""
        skew = synchronise()
        now = clock.now()
        has_failed = self._is_failing
        if not has_failed:
            self._report(now, skew)
        self._is_failing = True
        self._leases.look()
        if self._ticked_at is None or now < self._ticked_at - clock.TOLERANCE:
            _restart_retry_intervals(now)
        self._ticked_at = now
        tick(now)
        self._is_failing = False
        if has_failed:
            self._report(now, skew)

    def close(self) -> None:
        with write_transaction():
            Scheduler.objects.filter(pk=self._row).delete()

    def _report(self, now: datetime, skew: timedelta) -> None:
        with write_transaction():
            if not Scheduler.objects.filter(pk=self._row).update(seen_at=Now(), clock_at=now, skew=skew):
                Scheduler.objects.exclude(seen_within(timedelta(hours=1))).delete()
                process = {"host": socket.gethostname(), "pid": os.getpid(), "sends_alerts": self.sends_alerts}
                Scheduler.objects.create(pk=self._row, clock_at=now, skew=skew, **process)


def _restart_retry_intervals(now: datetime) -> None:
    """After the clock has stepped back, a retry would wait for the length of the step as well as its interval."""
    ahead = Window.objects.with_status(Status.RETRYING).filter(since__gt=now + clock.TOLERANCE)
    if trigger_ids := set(ahead.values_list("trigger", flat=True)):
        with lock_triggers(trigger_ids, now):
            transitions.restart_retry_intervals(ahead.filter(trigger__in=trigger_ids), now)
