"""Choosing windows by time, status, run or batch, for the console, the API and the commands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from windows.diagnosis import StatusSnapshot, stale_windows
from windows.diagnosis.causes import impact_of
from windows.models import Event, PastRun, Selection, Status, Trigger, Window
from windows.models.selection import intersection, selection_of, union
from windows.refusal import Refusal
from windows.times import index_at, window_at
from windows.timing import IndexSet, Span, format_time
from windows.trigger_filter import Chosen


@dataclass(frozen=True)
class WindowFilter:
    """A window must pass every field that is set.

    There are two kinds of range. With hourly windows, 05:30 to 07:30 is the 05:00 and 06:00 windows as `first` and
    `to`, which the commands and the API take. As `overlapping`, which the console takes, it is the 07:00 window too.
    """

    at: str | None = None  # the window that holds this time or, with `to`, the same as `first`
    first: str | None = None  # from the window that holds this time
    to: str | None = None  # up to, but not including, the window that holds this time
    overlapping: Span | None = None
    statuses: Sequence[str] = ()
    stale: bool = False
    run: str = ""  # the start of a RunID, of the latest run or an earlier one
    batch: int | None = None
    behind: tuple[Trigger, int] | None = None  # blocked by this trigger's window of this index
    within: Selection | None = None

    def is_one_window(self, chosen: Chosen) -> bool:
        return bool(self.at and not self.to and not chosen.is_wide)

    def choose(self, chosen: Chosen) -> Selection:
        """For a command: like `by_time`, but it refuses a window that does not exist and a range with no room."""
        triggers, start = chosen.triggers, self.at or self.first
        if self.at and self.is_one_window(chosen):
            return {trigger.pk: IndexSet.of([window_at(trigger, self.at)]) for trigger in triggers}
        if start and self.to and all(index_at(trigger, self.to) <= index_at(trigger, start) for trigger in triggers):
            end = format_time(min(trigger.grid.boundary(index_at(trigger, start) + 1) for trigger in triggers))
            raise Refusal(f"--to excludes the window that holds it, so this range is empty. Use {end} or later.")
        return self.by_time(triggers)

    def by_time(self, triggers: Collection[Trigger]) -> Selection:
        """For an action: all windows at these times, opened or not. Its plan picks out those that it applies to."""
        return {trigger.pk: self._by_time(trigger) for trigger in triggers}

    def matching(self, snapshot: StatusSnapshot, triggers: Collection[Trigger]) -> Selection:
        """For a list of runs."""
        return with_status(snapshot, self.in_any_status(snapshot, triggers), self.statuses, self.stale)

    def in_any_status(self, snapshot: StatusSnapshot, triggers: Collection[Trigger]) -> Selection:
        """The windows, opened or run elsewhere, that pass every field but `statuses` and `stale`."""
        snapshot.prefetch(trigger.pk for trigger in triggers)
        windows = {trigger.pk: trigger.opened | snapshot.elsewhere(trigger) for trigger in triggers}
        if self.at or self.first or self.to or self.overlapping:
            windows = intersection(windows, self.by_time(triggers))
        if self.run:
            windows = intersection(windows, windows_with_run(self.run.lower()))
        if self.batch is not None:
            windows = intersection(windows, windows_of_batch(self.batch))
        if self.within is not None:
            windows = intersection(windows, self.within)
        if self.behind:
            windows = intersection(windows, impact_of(snapshot, *self.behind))
        return union(windows)

    def _by_time(self, trigger: Trigger) -> IndexSet:
        if self.overlapping:
            return IndexSet([trigger.grid.overlapping(self.overlapping)])
        first = self.at or self.first
        start = index_at(trigger, first) if first else 0
        if self.to:
            stop = index_at(trigger, self.to)
        elif self.at:
            stop = start + 1
        else:
            stop = trigger.stop_index
        return IndexSet.between(max(start, 0), min(stop, trigger.stop_index))


def with_status(
    snapshot: StatusSnapshot, windows: Selection, statuses: Sequence[str], stale: bool = False
) -> Selection:
    """Narrow what `in_any_status` gave. A window that ran elsewhere and has no row is listed only as stale."""
    if stale:
        windows = intersection(windows, stale_windows(snapshot))
    if not statuses:
        return windows if stale else intersection(windows, {pk: snapshot.graph[pk].opened for pk in windows})
    ids = windows.keys() if Status.SUCCEEDED in statuses else windows.keys() & snapshot.unsettled
    return intersection(snapshot.select(ids, *statuses), windows)


def windows_of_batch(batch_id: int) -> Selection:
    """All that a batch was asked to do, from the events that recorded it."""
    events = Event.objects.filter(batch=batch_id)
    return union(*({event.trigger_id: event.windows} for event in events if event.trigger_id))


def windows_with_run(prefix: str) -> Selection:
    # A range uses the index on both databases, and LIKE on neither.
    begins = {"run_id__gte": prefix, "run_id__lt": prefix + "z"}
    latest = Window.objects.filter(**begins).values_list("trigger", "index")
    earlier = PastRun.objects.filter(**begins).values_list("window__trigger", "window__index")
    return selection_of([*latest, *earlier])
