"""Ending a transaction that a frozen or cut-off process has left open, when PostgreSQL has failed to.

PostgreSQL's own time-out goes by its wall clock. After a step back of an hour, the locks would be held an hour longer.
"""

import logging
from datetime import datetime
from math import inf

from django.db import ProgrammingError, connection

log = logging.getLogger(__name__)

_PAUSE = 2  # seconds

# In a transaction, each of twmonitor's sessions has its own time-out in its name, after its tag.
_IDLE = """
    SELECT pid, state_change, limit_ms[1]::int / 1000.0
    FROM pg_stat_activity, regexp_matches(application_name, ' [0-9a-f]{12} idle_ms=([0-9]{1,9})') limit_ms
    WHERE datname = current_database() AND usename = current_user AND starts_with(state, 'idle in transaction')
"""
_END = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE (pid, state_change) = (%s, %s)"


class IdleTransactions:
    """Goes by how long this process has watched a session, so no wall clock has a say. It waits for no lock."""

    def __init__(self) -> None:
        self._deadlines: dict[tuple[int, datetime], float] = {}  # by process id and when it fell idle
        self._looked_at = -inf

    def end_overdue(self, now: float) -> None:
        if connection.vendor != "postgresql" or now - self._looked_at < _PAUSE:
            return
        self._looked_at = now
        try:
            self._look(now)
        except ProgrammingError as error:  # a hardened server may withhold the view or the function
            self._looked_at = inf
            log.warning("Idle transactions are left to PostgreSQL's own time-out: %s", error)

    def _look(self, now: float) -> None:
        with connection.cursor() as cursor:
            cursor.execute(_IDLE)
            self._deadlines = {
                (pid, since): self._deadlines.get((pid, since), now + float(limit))
                for pid, since, limit in cursor.fetchall()
            }
            for session, deadline in self._deadlines.items():
                if deadline < now:
                    cursor.execute(_END, session)
                    if cursor.rowcount:
                        log.warning("Database session %d was left idle in a transaction, and is ended.", session[0])
