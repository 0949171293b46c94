"""Ending a transaction that a frozen or cut-off process has left open, when PostgreSQL has failed to.

PostgreSQL's own time-out goes by its wall clock. After a step back of an hour, the locks would be held an hour longer.
"""

import logging
from datetime import datetime
from time import monotonic

from django.db import connection, transaction

log = logging.getLogger(__name__)

_LIMIT = "SELECT setting::int / 1000.0 FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'"
# Only twmonitor's own sessions, whose names end in a tag.
_IDLE = """
    FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user
    AND state = 'idle in transaction' AND application_name ~ ' [0-9a-f]{12}$'
"""


class IdleTransactions:
    """Goes by how long this process has watched a session, so no wall clock has a say."""

    def __init__(self) -> None:
        self._first_seen: dict[tuple[int, datetime], float] = {}  # by process id and when it fell idle

    def end_overdue(self) -> None:
        if connection.vendor != "postgresql":
            return
        # Behind a pooler, the limit is set only within a transaction.
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(_LIMIT)
            (limit,) = cursor.fetchone()
            cursor.execute(f"SELECT pid, state_change {_IDLE}")
            now = monotonic()
            self._first_seen = {session: self._first_seen.get(session, now) for session in cursor.fetchall()}
            for session, since in self._first_seen.items():
                if 0 < limit < now - since:
                    cursor.execute("SELECT pg_stat_clear_snapshot()")
                    cursor.execute(
                        f"SELECT pg_terminate_backend(pid) {_IDLE} AND (pid, state_change) = (%s, %s)", session
                    )
                    log.warning("Database session %d was left idle in a transaction, and is ended.", session[0])
