"""Releasing a thread's connection, and `ErrorGuard`, which keeps a loop alive through errors and outages."""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from math import inf
from threading import Thread, current_thread
from time import monotonic
from typing import Any, ClassVar

from django.db import Error, connection

from windows.engine.stopping import DATABASE_OUTAGE
from windows.refusal import first_line

log = logging.getLogger(__name__)

_REPEAT_AFTER = 30


def release_connection() -> None:
    """Return this thread's connection to the pool. SQLite has no pool, and keeps its file open."""
    if connection.vendor != "sqlite":
        connection.close()


class ErrorGuard:
    """Lets a loop outlive any error, and reports one that keeps coming back only now and then."""

    steps: ClassVar[dict[Thread, Hashable]] = {}  # what each thread is in the middle of, to tell when one is stuck
    _outage_at: ClassVar[float] = -inf

    def __init__(self, who: str) -> None:
        self._who = who
        self._reported_at: dict[type[Exception], float] = {}
        self._cut_off: set[Thread] = set()  # only these can see a recovery: others may need less, such as only reads

    @classmethod
    def is_database_away(cls) -> bool:
        """Whether any thread has lately failed to use it. One wait for a lock takes up to 20 seconds."""
        return monotonic() - cls._outage_at < 25

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        thread = current_thread()
        self.steps[thread] = object()
        try:
            with self._reporting_recovery() if thread in self._cut_off else nullcontext():
                yield
        except Exception as error:
            if isinstance(error, DATABASE_OUTAGE):
                ErrorGuard._outage_at = monotonic()
                self._cut_off.add(thread)
            self._report(error)
            with suppress(Error):
                connection.close()
        finally:
            self.steps.pop(thread, None)

    @contextmanager
    def _reporting_recovery(self) -> Iterator[None]:
        """Only a step that ran a statement proves that the database is back."""
        statements = []

        def note(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
            statements.append(sql)
            return execute(sql, *arguments)

        with connection.execute_wrapper(note):
            yield
        if statements and self._cut_off:
            self._cut_off.clear()
            self._reported_at.clear()
            log.warning("%s can use the database again.", self._who)

    def _report(self, error: Exception) -> None:
        if monotonic() - self._reported_at.get(type(error), -inf) < _REPEAT_AFTER:
            return
        self._reported_at[type(error)] = monotonic()
        if isinstance(error, DATABASE_OUTAGE):
            log.warning("%s cannot use the database, and keeps trying: %s", self._who, first_line(error))
        else:
            log.error("%s met an unexpected error, and keeps trying.", self._who, exc_info=error)
