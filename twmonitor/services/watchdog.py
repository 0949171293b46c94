"""No process stays up and idle: a thread that ends is restarted, and one that stalls stops the process."""

import logging
import sys
import traceback
from collections.abc import Callable, Hashable, Iterable
from threading import Thread
from time import monotonic, sleep

from windows.engine.connections import ErrorGuard

log = logging.getLogger(__name__)

STALL_SECONDS = 300
MAX_RESTARTS = 5  # in a row, each within a minute of the last


class Watchdog:
    def __init__(self) -> None:
        self.failure = ""  # why the process must stop
        self._required: list[Thread] = []
        self._checked_at = monotonic()
        self._ages: dict[tuple[Thread, Hashable], float] = {}

    def start(self, name: str, run: Callable[[], None], *, may_return: bool = False) -> Thread:
        thread = Thread(target=self._keep_running, args=(name, run, may_return), name=name, daemon=True)
        thread.start()
        return thread

    def require(self, threads: Iterable[Thread]) -> None:
        """Threads that somebody else started, and that cannot be restarted. It replaces the earlier list."""
        self._required = list(threads)

    def check(self, progress: dict[Thread, Hashable]) -> None:
        """Call it at least once a second. Each value in `progress` must change as its thread makes progress."""
        # Neither a pause of the whole machine nor an outage of the database is a thread's fault.
        elapsed = 0 if ErrorGuard.is_database_away() else min(monotonic() - self._checked_at, 2)
        self._checked_at = monotonic()
        self._ages = {step: self._ages.get(step, 0) + elapsed for step in (ErrorGuard.steps | progress).items()}
        for (thread, _), age in self._ages.items():
            if age > STALL_SECONDS:
                self._fail(f"The {thread.name} thread has been stuck for {STALL_SECONDS} seconds", _stack(thread))
        for thread in self._required:
            if not thread.is_alive():
                self._fail(f"The {thread.name} thread has ended")

    def _keep_running(self, name: str, run: Callable[[], None], may_return: bool) -> None:
        restarts = 0
        while restarts <= MAX_RESTARTS:
            began = monotonic()
            try:
                run()
                if may_return:
                    return
                log.error("The %s thread ended, and is restarted.", name)
            except BaseException:
                log.exception("The %s thread ended, and is restarted.", name)
            restarts = restarts + 1 if monotonic() - began < 60 else 1
            sleep(0.1 * restarts**2)
        self._fail(f"The {name} thread keeps ending")

    def _fail(self, reason: str, stack: str = "") -> None:
        if not self.failure:
            self.failure = reason
            log.error("%s, so this process stops.%s", reason, stack)


def _stack(thread: Thread) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    return f" It is at:\n{''.join(traceback.format_stack(frame)).rstrip()}" if frame else ""
