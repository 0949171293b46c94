"""Keeping the marks that staleness is worked out from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from django.db.models import Max, OuterRef, Subquery
from django.db.models.functions import Coalesce

from windows.diagnosis.snapshot import taken_over
from windows.diagnosis.walks import walk_dependents
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.models import Attempt, Dependency, Graph, Reason, Selection, Staleness, Trigger, Window
from windows.models.graph import CACHE_FIELDS
from windows.models.selection import EMPTY, difference, union
from windows.models.staleness import StaleMarks
from windows.timing import IndexSet
from windows.timing.instants import LATEST

_ROWS_AT_ONCE = 10_000


def mark_dependents_outdated(trigger: Trigger, index: int, now: datetime, *, is_rerun: bool) -> None:
    """A window has begun an attempt: it is built afresh, and whatever was built from it is outdated."""
    indexes = IndexSet.of([index])
    this = {trigger.pk: indexes}
    built = [{edge.trigger_id: _tried(edge.trigger, edge.link.needed_by(indexes))} for edge in trigger.dependents]
    if is_rerun and trigger.dependents:
        built += _built_elsewhere(trigger, indexes, now)
    with _changing() as marks:
        marks.outdated = union(difference(marks.outdated, this), *built)
        _end_acceptances(marks, this)


def mark_accepted(windows: Selection) -> None:
    with _changing() as marks:
        marks.outdated, marks.accepted = difference(marks.outdated, windows), union(marks.accepted, windows)


def mark_outdated_by_new_dependency(edge: Dependency) -> None:
    """A dependency is new. Windows that began before what they now need had ended were not built from it."""
    last_start = Attempt.objects.filter(window=OuterRef("pk")).order_by("-pk").values("started_at")[:1]
    tried = Window.objects.filter(trigger=edge.trigger_id).annotate(began=Coalesce(Subquery(last_start), "started_at"))
    rows, early = tried.order_by("index").values_list("index", "began"), []
    for part in edge.trigger.opened.ranges:
        for first in part[::_ROWS_AT_ONCE]:
            starts = dict(rows.filter(index__gte=first, index__lt=min(first + _ROWS_AT_ONCE, part.stop)))
            early.append(_began_too_early(edge, starts))
    with _changing() as marks:
        outdated = union({edge.trigger_id: IndexSet.union(early)})
        marks.outdated = union(marks.outdated, outdated)
        _end_acceptances(marks, outdated)


def move_marks(old: Trigger, new: Trigger) -> None:
    """Its grid has changed. What was outdated before its take-over is the same time, under other indexes."""
    with _changing() as marks:
        parts = marks.outdated.get(old.pk, EMPTY).ranges
        moved = IndexSet(new.grid.overlapping(old.grid.span(part)) for part in parts)
        marks.outdated = union(marks.outdated | {old.pk: moved})
        marks.accepted = union(marks.accepted | {old.pk: EMPTY})


def last_attempt() -> int:
    """An attempt with a higher id than this may change marks that are read from now on. No other does."""
    last = Attempt.objects.aggregate(last=Max("id"))["last"] or 0
    advisory_lock(LockTopic.STALENESS)  # waits for a claim that has a lower id, and has yet to commit its marks
    return last


def _end_acceptances(marks: StaleMarks, changed: Selection) -> None:
    """Whoever accepted these windows, or any behind them, did not know of this change."""
    if marks.accepted:
        behind = walk_dependents(Graph.load(), changed, lambda trigger: IndexSet.between(0, trigger.next_index))
        marks.accepted = difference(marks.accepted, behind)


def _began_too_early(edge: Dependency, starts: dict[int, datetime | None]) -> IndexSet:
    needed = edge.link.needs_of(IndexSet.of(starts)).bounds
    inputs = Window.objects.filter(trigger=edge.upstream_id, index__gte=needed.start, index__lt=needed.stop)
    ran = inputs.exclude(attempts=0, reruns=0).exclude(reason__in=[Reason.WAIVED, Reason.ELSEWHERE])
    ends = {index: ended or LATEST for index, ended in ran.values_list("index", "ended_at")}
    return IndexSet.of(
        index
        for index, began in (starts.items() if ends else ())
        if began and any(ends.get(upstream, began) > began for upstream in edge.link.needs(index))
    )


def _built_elsewhere(trigger: Trigger, indexes: IndexSet, now: datetime) -> list[Selection]:
    dependents = Trigger.objects.filter(pk__in={edge.trigger_id for edge in trigger.dependents}, first_index__gt=0)
    graph = Graph.from_heads(dependents.values_list(*CACHE_FIELDS))
    return [
        {edge.trigger_id: edge.link.needed_by(indexes, taken_over(graph[edge.trigger_id], now).bounds)}
        for edge in trigger.dependents
        if edge.trigger_id in graph
    ]


def _tried(trigger: Trigger, indexes: IndexSet) -> IndexSet:
    # A rerun that has yet to start counts too: cancelling it would bring an earlier success back.
    slices = Window.objects.exclude(attempts=0, reruns=0).slices(trigger, indexes)
    return IndexSet.of(index for rows in slices for index in rows.values_list("index", flat=True))


@contextmanager
def _changing() -> Iterator[StaleMarks]:
    # One lock for all marks, and the last that a transaction waits for: a claim holds none of the dependents.
    advisory_lock(LockTopic.STALENESS)
    before = Staleness.marks()
    yield (after := replace(before))
    for pk in before.outdated.keys() | before.accepted.keys() | after.outdated.keys() | after.accepted.keys():
        outdated, accepted = after.outdated.get(pk, EMPTY), after.accepted.get(pk, EMPTY)
        if (outdated, accepted) != (before.outdated.get(pk, EMPTY), before.accepted.get(pk, EMPTY)):
            row = Staleness(trigger_id=pk, outdated=outdated.to_json(), accepted=accepted.to_json())
            if outdated or accepted:
                row.save()
            else:
                row.delete()
