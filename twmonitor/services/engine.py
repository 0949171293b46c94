"""The scheduler and the worker of one process, tied to the broker."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta
from threading import Lock
from time import monotonic

from django.conf import settings
from django.utils import timezone
from kombu.exceptions import OperationalError

from twmonitor import celery, environment
from twmonitor.services.watch import Watch
from windows.engine.connections import Trouble, release_connection
from windows.engine.scheduler import Ticker
from windows.engine.tick import has_queued_runs
from windows.engine.worker import Puller


class Engine:
    def __init__(self, *, scheduler: bool, slots: int, queues: Collection[str] = ()) -> None:
        """With no slots, there is no worker."""
        _set_up_logging()
        self._watch = Watch() if scheduler else None  # first: it refuses wrong settings
        lease = timedelta(seconds=settings.LEASE_SECONDS)
        self.ticker = Ticker(lease) if scheduler else None
        self.puller = Puller(slots, lease, environment.for_jobs(), queues) if slots else None
        self.queues = queues
        self._ticking = Lock()
        self._ticked_at = -celery.TICK_SECONDS
        self._trouble = Trouble("The scheduler")
        handlers: dict[str, Callable[[], None]] = {"tick": self._tick} if scheduler else {}
        celery.listen(handlers | ({"wake": self.puller.wake} if self.puller else {}))

    def close(self) -> None:
        """Waits for running jobs."""
        if self.puller:
            self.puller.close()
        if self._watch:
            self._watch.close()
        with self._ticking, self._trouble.survived():
            ticker, self.ticker = self.ticker, None
            if ticker:
                ticker.close()

    def _tick(self) -> None:
        with self._ticking:
            # Messages pile up behind a slow tick, and every other scheduler sends its own.
            if self.ticker is None or monotonic() - self._ticked_at < celery.TICK_SECONDS / 5:
                return
            with self._trouble.survived():
                self.ticker.tick(timezone.now())
                if self._watch:
                    self._watch.ticked()
            with self._trouble.survived(), suppress(OperationalError):
                if has_queued_runs():
                    celery.wake_workers()
            release_connection()
            self._ticked_at = monotonic()


def _set_up_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    # Each reports every single failed attempt to connect. The engine says once that there is an outage.
    for name in ("celery.beat", "celery.worker", "kombu", "psycopg"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
