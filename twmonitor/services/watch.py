"""Keeping incidents current, on a thread of the scheduler's, so that it never delays a tick."""

from threading import Event, Thread
from time import monotonic

from django.utils import timezone

from monitoring.incidents.keeping import reconcile
from windows.engine.connections import Trouble, release_connection


class Watch:
    def __init__(self) -> None:
        self._closing = Event()
        self._trouble = Trouble("The incident watch")
        self._thread = Thread(target=self._run, name="watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Takes a last look first, so that a drain leaves incidents current."""
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        pause, is_last = 1.0, False
        while not is_last:
            is_last, began = self._closing.wait(pause), monotonic()
            with self._trouble.survived():
                reconcile(timezone.now())
            release_connection()
            # About every second, but never more than a twentieth of the time.
            pause = min(max(20 * (monotonic() - began), 1), 10)
