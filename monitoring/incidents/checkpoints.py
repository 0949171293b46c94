"""Times that one `reconcile` stores for the next, to tell how long a condition has lasted."""

from datetime import datetime

from monitoring.models import Checkpoint
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.locks import write_transaction
from windows.models.selection import EMPTY
from windows.timing import IndexSet

SCHEDULER_PREFIX = "scheduler:"  # of the keys that outlast every look


class Checkpoints:
    """In the database, so that they outlive a scheduler. `save` deletes those that `keep` was not called for."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._stored = {
            checkpoint.key: checkpoint for checkpoint in Checkpoint.objects.exclude(key__startswith=SCHEDULER_PREFIX)
        }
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
