"""The services' own log, on standard error."""

import logging
import sys
from collections import deque
from contextlib import suppress
from threading import Event, Thread
from time import monotonic, sleep

from twmonitor import environment
from windows.refusal import Refusal

LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
MAX_WAITING_LINES = 10_000


def set_up_logging(*, quiet: bool) -> None:
    """With `quiet`, the usual work is logged only if TWMONITOR_LOG_LEVEL asks for it."""
    chosen = environment.text("LOG_LEVEL", "warning" if quiet else "info")
    if not (level := LEVELS.get(chosen.lower())):
        raise Refusal(f'TWMONITOR_LOG_LEVEL: "{chosen}" will not do. Use info, warning or error.')
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", level=max(level, logging.WARNING), handlers=[_Background()]
    )
    # Only our own: at lower levels, libraries quote addresses and their secrets.
    for name in ("twmonitor", "monitoring", "windows"):
        logging.getLogger(name).setLevel(level)
    # It reports every single failed attempt to connect. The engine says once that there is an outage.
    logging.getLogger("psycopg").setLevel(logging.CRITICAL)
    logging.getLogger("kombu").setLevel(logging.ERROR)  # it warns that the broker in memory has no host name


class _Background(logging.Handler):
    """Writes from a thread of its own, so that a paused terminal or a pipe that nobody reads holds up no job."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[str] = deque(maxlen=MAX_WAITING_LINES)
        self._has_lines = Event()
        self._is_writing = False
        Thread(target=self._write_forever, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(f"{self.format(record)}\n")
        self._has_lines.set()

    def flush(self) -> None:
        deadline = monotonic() + 1
        while (self._lines or self._is_writing) and monotonic() < deadline:
            sleep(0.005)

    def _write_forever(self) -> None:
        while self._has_lines.wait():
            self._has_lines.clear()
            self._is_writing = True
            with suppress(OSError):
                sys.stderr.write("".join(self._lines.popleft() for _ in range(len(self._lines))))
            self._is_writing = False
            sleep(0.02)  # at hundreds of jobs a second, waking for each line would slow them
