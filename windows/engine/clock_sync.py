"""Keeping this process's clock at PostgreSQL's, so that all machines mean the same by a stored time."""

import logging
from datetime import datetime, timedelta
from threading import Lock

from django.db import connection

from windows import clock
from windows.wording import roughly

log = logging.getLogger(__name__)

_setting = Lock()
_is_skewed = False


def follow_database_clock() -> None:
    """Once, as a process starts. SQLite has no clock but the machine's."""
    if connection.vendor == "postgresql":
        clock.detach()
        synchronise()


def synchronise() -> timedelta:
    """Set the clock from the database's. Gives this machine's skew: how far ahead it is, or 0 if the two agree."""
    if not clock.is_detached():
        return timedelta(0)
    with connection.cursor() as cursor:
        asked_at = clock.uptime()
        cursor.execute("SELECT clock_timestamp(), (SELECT max(clock_at) FROM windows_scheduler)")
        earliest, reported = cursor.fetchone()
    with _setting:
        ours, machines = clock.now(), clock.machine_now()
        # The database read its clock at some moment of the round trip, so by now that shows a time between these.
        latest = earliest + (clock.uptime() - asked_at)
        # A clock that is ahead of every other has jumped. Following it would run windows that have not ended.
        ceiling = max(ours, machines, reported or ours)
        target = ceiling if earliest > ceiling + clock.TOLERANCE else _nearest(ours, earliest, latest)
        clock.shift(target - ours)
        skew = machines - _nearest(machines, earliest, latest)
        skew = skew if abs(skew) > clock.TOLERANCE else timedelta(0)
        _log_change(skew)
    return skew


def _nearest(moment: datetime, earliest: datetime, latest: datetime) -> datetime:
    return min(max(moment, earliest), latest)


def _log_change(skew: timedelta) -> None:
    global _is_skewed
    if skew and not _is_skewed:
        side = "ahead of" if skew > timedelta(0) else "behind"
        log.warning("This machine's clock is %s %s the database's. Put the wrong one right.", roughly(abs(skew)), side)
    elif _is_skewed and not skew:
        log.warning("This machine's clock agrees with the database's again.")
    _is_skewed = bool(skew)
