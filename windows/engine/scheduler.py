import os
import socket
from datetime import datetime, timedelta

from django.db.models.functions import Now

from windows.engine.leases import revoke_expired_leases
from windows.engine.locks import writing
from windows.engine.tick import tick
from windows.models import Scheduler
from windows.models.process import new_token


class Ticker:
    """One scheduler process: it ticks, says that it did, and revokes leases when it can trust their age."""

    def __init__(self, lease: timedelta) -> None:
        self._lease = lease
        self._row = new_token()
        self._ticked_at: datetime | None = None
        self._steady_since: datetime | None = None

    def tick(self, now: datetime) -> None:
        if self._steady_since is None or self._ticked_at is None or now - self._ticked_at > self._lease / 2:
            self._steady_since = now
        self._report()
        self._ticked_at = now
        # After a gap, such as an outage or a laptop's sleep, every lease looks expired. Let workers renew first.
        if now - self._steady_since >= min(self._lease / 2, timedelta(seconds=10)):
            revoke_expired_leases()
        tick(now)

    def close(self) -> None:
        with writing():
            Scheduler.objects.filter(pk=self._row).delete()

    def _report(self) -> None:
        with writing():
            if not Scheduler.objects.filter(pk=self._row).update(seen_at=Now()):
                Scheduler.objects.filter(seen_at__lt=Now() - timedelta(hours=1)).delete()
                Scheduler.objects.create(pk=self._row, host=socket.gethostname(), pid=os.getpid())
