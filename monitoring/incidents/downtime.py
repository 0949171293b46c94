"""Time in which no scheduler ran. It does not count against a backlog: the heartbeat monitor reports it."""

from datetime import datetime, timedelta

from django.db.models import F

from monitoring.incidents.checkpoints import SCHEDULER_PREFIX
from monitoring.models import Checkpoint
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.locks import write_transaction

MIN_DOWNTIME = timedelta(minutes=2)
_RECORD_EVERY = timedelta(seconds=10)
_SEEN, _RETURNED = f"{SCHEDULER_PREFIX}seen", f"{SCHEDULER_PREFIX}returned"


def record_uptime(now: datetime) -> None:
    """Record that a scheduler is running. After downtime, move every checkpoint later by its length.

    Resetting them instead would let a scheduler that keeps stopping hide every stalled backlog.
    """
    if (seen := _time_of(_SEEN)) and seen <= now < seen + _RECORD_EVERY:
        return
    with write_transaction():
        advisory_lock(LockTopic.INCIDENTS)
        seen = _time_of(_SEEN)
        if seen is None or now - seen >= MIN_DOWNTIME:
            Checkpoint.objects.update(at=F("at") + (now - (seen or now)))
            Checkpoint(key=_RETURNED, at=now).save()
        Checkpoint(key=_SEEN, at=now).save()


def scheduler_returned_at(now: datetime, earliest: datetime) -> datetime:
    returned_at = _time_of(_RETURNED)
    # One in the future is from before the clock stepped back.
    return returned_at if returned_at and earliest < returned_at <= now else earliest


def _time_of(key: str) -> datetime | None:
    return Checkpoint.objects.filter(key=key).values_list("at", flat=True).first()
