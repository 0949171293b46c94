"""Living with a database that may be away."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from django.db import Error, connection

from windows.engine.halting import OUTAGE

log = logging.getLogger(__name__)

_REPEAT_AFTER = 30


def release_connection() -> None:
    """Return this thread's connection to the pool. SQLite has no pool, and keeps its file open."""
    if connection.vendor != "sqlite":
        connection.close()


class Trouble:
    """Lets a loop outlive any error, and reports one that keeps coming back only now and then."""

    def __init__(self, who: str) -> None:
        self._who = who
        self._reported_at: dict[type[Exception], float] = {}

    @contextmanager
    def survived(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if monotonic() - self._reported_at.get(type(error), -_REPEAT_AFTER) >= _REPEAT_AFTER:
                self._reported_at[type(error)] = monotonic()
                if isinstance(error, OUTAGE):
                    reason = str(error).strip().partition("\n")[0]
                    log.warning("%s cannot use the database, and keeps trying: %s", self._who, reason)
                else:
                    log.exception("%s met an unexpected error, and keeps trying.", self._who)
            with suppress(Error):
                connection.close()
