"""Locks on things that have no trigger's row. They last until the transaction ends."""

from enum import IntEnum

from django.db import connection


class LockTopic(IntEnum):
    DEFINITIONS = 0x74770001
    STALENESS = 0x74770002
    BATCH = 0x74770003
    INCIDENTS = 0x74770004
    POOL = 0x74770010


def advisory_lock(topic: LockTopic, number: int = 0, *, wait: bool = True) -> bool:
    """Whether the lock is now held. Without `wait` it may not be, but asking cannot deadlock."""
    if connection.vendor == "sqlite":
        return True  # every write transaction already has the whole database to itself
    with connection.cursor() as cursor:
        function = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
        cursor.execute(f"SELECT {function}(%s, %s)", [topic.value, number % 2**31])
        return wait or bool(cursor.fetchone()[0])
