"""Which windows were on time, and the figures of a report. `windows.engine.verdicts` stores what this needs."""

from dataclasses import dataclass

from django.db.models import F

from windows.diagnosis.collecting import collect
from windows.diagnosis.durations import durations, percentile
from windows.diagnosis.lateness import late_windows
from windows.diagnosis.snapshot import StatusSnapshot
from windows.models import Selection, Trigger, Verdict, Window
from windows.models.selection import EMPTY
from windows.timing import IndexSet

Verdicts = dict[Verdict, IndexSet]

_STORED = (Verdict.ON_TIME, Verdict.LATE, Verdict.SKIPPED, Verdict.WAIVED)


@dataclass(frozen=True)
class Figures:
    """How one trigger did over some of its windows. Durations are in seconds, and None if no job succeeded."""

    trigger: Trigger
    on_time: int
    late: int
    overdue: int  # those of `late` that have still not succeeded
    unfinished: int
    skipped: int
    waived: int
    backfill: int
    median_duration: float | None
    p95_duration: float | None
    max_duration: float | None

    @property
    def excluded(self) -> int:
        return self.skipped + self.waived + self.backfill

    @property
    def windows(self) -> int:
        return self.on_time + self.late + self.unfinished + self.excluded

    @property
    def on_time_share(self) -> float | None:
        return share_on_time(self.on_time, self.late)


def share_on_time(on_time: int, late: int) -> float | None:
    return on_time / (on_time + late) if on_time or late else None


def figures(snapshot: StatusSnapshot, windows: Selection) -> dict[int, Figures]:
    """For each trigger of `windows`. Those of its windows that are not yet due are left out."""
    times, found = durations(windows), {}
    for pk, stored in _stored(snapshot, windows).items():
        trigger, took = snapshot.graph[pk], times.get(pk)
        judged = _judge(snapshot, trigger, windows[pk], stored)
        found[pk] = Figures(
            trigger,
            **{verdict: len(indexes) for verdict, indexes in judged.items()},
            overdue=len(judged[Verdict.LATE] - stored[Verdict.LATE]),
            median_duration=percentile(took, 0.5) / 1000 if took else None,
            p95_duration=percentile(took, 0.95) / 1000 if took else None,
            max_duration=took[-1] / 1000 if took else None,
        )
    return found


def worst_first(snapshot: StatusSnapshot, windows: Selection) -> list[Figures]:
    """The lowest share on time, then the most late windows. Triggers with no share come last."""

    def rank(row: Figures) -> tuple[bool, float, int, str]:
        return row.on_time_share is None, row.on_time_share or 0, -row.late, row.trigger.key

    return sorted(figures(snapshot, windows).values(), key=rank)


def verdicts(snapshot: StatusSnapshot, windows: Selection) -> dict[int, Verdicts]:
    """For each trigger, those of `windows` that have come due, opened or not. Each has exactly one verdict."""
    stored = _stored(snapshot, windows)
    return {pk: _judge(snapshot, snapshot.graph[pk], indexes, stored[pk]) for pk, indexes in windows.items()}


def _stored(snapshot: StatusSnapshot, windows: Selection) -> dict[int, Verdicts]:
    # Statuses first. The other way round, a late success in between would have neither a verdict nor a status.
    snapshot.prefetch(snapshot.graph)
    stored = {pk: dict.fromkeys(_STORED, EMPTY) for pk in windows}
    for verdict in _STORED:
        for pk, indexes in collect(Window.objects.with_verdict(verdict), F("index"), windows).items():
            stored[pk][verdict] = IndexSet.of(indexes)
    return stored


def _judge(snapshot: StatusSnapshot, trigger: Trigger, indexes: IndexSet, stored: Verdicts) -> Verdicts:
    if indexes - trigger.opened:  # every opened window has come due
        indexes &= came_due(snapshot, trigger)
    backfill = indexes & trigger.backfill
    rest = indexes - backfill
    judged = {verdict: found & rest for verdict, found in stored.items()}
    for found in filter(None, judged.values()):
        rest -= found
    unmet = rest & snapshot.unmet(trigger)
    judged[Verdict.ON_TIME] |= rest - unmet
    if unmet:
        waived = (unmet & trigger.to_open_waived) - trigger.past_deadline
        late = (unmet - waived) & (trigger.past_deadline | late_windows(snapshot).get(trigger.pk, EMPTY))
        judged[Verdict.LATE] |= late
        judged[Verdict.WAIVED] |= waived
        unmet -= waived | late
    return judged | {Verdict.UNFINISHED: unmet, Verdict.BACKFILL: backfill}


def came_due(snapshot: StatusSnapshot, trigger: Trigger) -> IndexSet:
    """A stop or an outage hides none. But none is expected before the first start, or once it is archived."""
    due = trigger.past_deadline  # perhaps under a shorter delay, or before the archive
    if trigger.started_at:
        due |= IndexSet.between(0, trigger.due_stop(snapshot.now))
    return trigger.opened | (due & IndexSet.between(trigger.first_index, trigger.stop_index))
