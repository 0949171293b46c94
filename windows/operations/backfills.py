"""The guard on many windows coming due at once. Starts, edits and stops with an end time pass it under their lock."""

from datetime import datetime
from typing import NamedTuple

from windows.definitions.limits import BACKFILL_WITHOUT_ASKING
from windows.models import Trigger
from windows.operations.plans import MAX_WINDOWS
from windows.refusal import Refusal
from windows.timing import IndexSet


class Backfill(NamedTuple):
    """The due windows of a trigger that nobody has agreed to run. Catching up after a stop is not among them."""

    trigger: Trigger
    windows: int
    is_edit: bool = False

    @property
    def needs_consent(self) -> bool:
        return self.windows > BACKFILL_WITHOUT_ASKING

    def check(self, *, agreed: bool) -> None:
        if self.windows > MAX_WINDOWS:
            cure = "Begin later." if self.can_begin_later else "Check its endTime and delay."
            raise TooManyDue(f"{self}, and the most that can be backfilled is {MAX_WINDOWS:,}. {cure}", self)
        if self.needs_consent and not agreed:
            raise NeedsBackfill(
                f"{self}, which is over {BACKFILL_WITHOUT_ASKING:,}. "
                f"Agree to a backfill to run them all, or {self._way_to_skip}.",
                self,
            )

    @property
    def can_begin_later(self) -> bool:
        return not self.trigger.has_windows

    @property
    def _way_to_skip(self) -> str:
        skip = "begin later" if self.can_begin_later else "waive those that should not run"
        return f"stop it before the edit, and then {skip}" if self.is_edit else skip

    def __str__(self) -> str:
        if self.is_edit:
            when = " at the end of its maintenance" if self.trigger.resume_at else ""
            return f"This edit makes {self.windows:,} windows of {self.trigger.name} due{when}"
        why = "" if _is_new(self.trigger) or self.can_begin_later else " because of edits made while it was stopped"
        return f"{self.trigger.name} has {self.windows:,} windows due{why}"


class TooManyDue(Refusal):
    def __init__(self, message: str, backfill: Backfill) -> None:
        super().__init__(message)
        self.backfill = backfill


class NeedsBackfill(TooManyDue):
    """Agreeing to a backfill would cure it."""


def at_start(trigger: Trigger, at: datetime, first_index: int | None = None) -> Backfill:
    """What a start at this time would release. `first_index` is where it takes over."""
    first = trigger.next_index if first_index is None or trigger.has_windows else first_index
    to_run = IndexSet.between(first, trigger.due_stop(at)) - IndexSet(trigger.waivers_ahead)
    if _is_new(trigger):
        return Backfill(trigger, len(to_run))
    before_take_over = to_run & IndexSet.between(0, trigger.first_index)
    return Backfill(trigger, min(len(to_run), len(before_take_over) + trigger.due_by_edits))


def made_due(old: Trigger, new: Trigger, at: datetime) -> int:
    """How many more unopened windows are due at this time after an edit. Below zero if there are fewer."""
    before = _unopened(old, at) if old.grid == new.grid else 0
    return _unopened(new, at) - before


def _unopened(trigger: Trigger, at: datetime) -> int:
    return max(trigger.due_stop(at) - trigger.next_index, 0)


def _is_new(trigger: Trigger) -> bool:
    """Never started, back from the archive, or stopped before its first window: its next start is a first start."""
    return trigger.started_at is None or not (trigger.has_windows or trigger.is_started or trigger.resume_at)
