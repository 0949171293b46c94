"""Times that one `reconcile` stores for the next, to tell how long a condition has lasted while a scheduler ran."""

from datetime import datetime, timedelta

from django.db.models import F

from monitoring.models import Checkpoint
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.locks import write_transaction
from windows.models.selection import EMPTY
from windows.timing import IndexSet

_SCHEDULER = "scheduler:"  # begins the keys that `Checkpoints` leaves alone
MIN_DOWNTIME = timedelta(minutes=2)
_RECORD_EVERY = timedelta(seconds=10)
_SEEN, _RETURNED = f"{_SCHEDULER}seen", f"{_SCHEDULER}returned"


class Checkpoints:
    """In the database, so that they outlive a scheduler. `save` deletes those that `keep` was not called for."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._stored = Checkpoint.objects.exclude(key__startswith=_SCHEDULER).in_bulk()
        self._kept: set[str] = set()
        self._changed: dict[str, Checkpoint] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._stored

    def keep(self, key: str, windows: IndexSet = EMPTY) -> Checkpoint:
        """The checkpoint, with these windows added. It begins now if there was none, or the clock has stepped back."""
        self._kept.add(key)
        checkpoint = self._stored.get(key)
        if checkpoint is None or checkpoint.at > self._now:
            return self.restart(key, windows)
        if windows - checkpoint.windows:
            checkpoint.indexes = (checkpoint.windows | windows).to_json()
            self._changed[key] = checkpoint
        return checkpoint

    def restart(self, key: str, windows: IndexSet = EMPTY) -> Checkpoint:
        self._changed[key] = Checkpoint(key=key, at=self._now, indexes=windows.to_json())
        return self._changed[key]

    def save(self) -> None:
        if outdated := (self._stored.keys() - self._kept) | self._changed.keys():
            with write_transaction():
                advisory_lock(LockTopic.INCIDENTS)
                Checkpoint.objects.filter(key__in=outdated).delete()
                Checkpoint.objects.bulk_create(self._changed.values())


def record_uptime(now: datetime) -> None:
    """Record that a scheduler is running. After downtime, move every checkpoint later by its length.

    Downtime does not count against a backlog, as the heartbeat monitor reports it.
    Resetting the checkpoints instead would let a scheduler that keeps stopping hide every stalled backlog.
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
