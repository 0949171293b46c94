"""Running until told to stop, and then stopping without killing a job unasked."""

from __future__ import annotations

import signal
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING

from twmonitor.cli.terminal import note
from windows.wording import counted

if TYPE_CHECKING:
    from twmonitor.services.engine import Engine


class Shutdown:
    """Catches SIGINT and SIGTERM from the moment it is made."""

    def __init__(self) -> None:
        self._signals: SimpleQueue[int] = SimpleQueue()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _frame: self._signals.put(number))

    def wait(self, until: Callable[[], bool], every: float) -> bool:
        """True when `until` comes true, and False when a signal comes first."""
        while not until():
            with suppress(Empty):
                self._signals.get(timeout=every)
                return False
        return True

    def stop(self, engine: Engine, time_limit: float | None) -> None:
        if puller := engine.puller:
            puller.stop_claiming()
            if jobs := [job for job in puller.jobs if not job.handle]:
                limit = "" if time_limit is None else f" for up to {time_limit:g} s"
                note(f"Waiting{limit} for {counted(len(jobs), 'running job')} to finish. Signal again to end them now.")
            deadline = monotonic() + (float("inf") if time_limit is None else time_limit)
            self.wait(lambda: not puller.is_busy or monotonic() > deadline, 0.02)
            if jobs := puller.jobs:
                note(f"Ending {counted(len(jobs), 'job')}.")
            puller.end_jobs()
        # From here a signal ends the process at once, and the guardian ends whatever is left.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        engine.close()
