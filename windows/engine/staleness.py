"""Keeping the marks that staleness is worked out from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from windows.diagnosis.walks import spread
from windows.engine.advisory import Topic, exclusive
from windows.models import Graph, Selection, Staleness, Trigger, Window
from windows.models.selection import NONE, merged, without
from windows.models.staleness import Marks
from windows.timing import IndexSet


def note_attempt(trigger: Trigger, index: int) -> None:
    """A window has begun an attempt: it is built afresh, and whatever was built from it is outdated."""
    indexes = IndexSet.of([index])
    this = {trigger.pk: indexes}
    built = [{edge.trigger_id: _tried(edge.trigger, edge.link.needed_by(indexes))} for edge in trigger.dependents]
    with _changing() as marks:
        marks.outdated = merged(without(marks.outdated, this), *built)
        if marks.accepted:
            behind = spread(Graph.load(), this, lambda each: IndexSet.between(0, each.next_index))
            marks.accepted = without(marks.accepted, behind)


def note_acceptance(windows: Selection) -> None:
    with _changing() as marks:
        marks.outdated, marks.accepted = without(marks.outdated, windows), merged(marks.accepted, windows)


def _tried(trigger: Trigger, indexes: IndexSet) -> IndexSet:
    # A rerun that has yet to start counts too: cancelling it would bring an earlier success back.
    slices = Window.objects.exclude(attempts=0, reruns=0).slices(trigger, indexes)
    return IndexSet.of(index for rows in slices for index in rows.values_list("index", flat=True))


@contextmanager
def _changing() -> Iterator[Marks]:
    # One lock for all marks, and the last that a transaction waits for: a claim holds none of the dependents.
    exclusive(Topic.STALENESS)
    before = Staleness.marks()
    yield (after := replace(before))
    for pk in before.outdated.keys() | before.accepted.keys() | after.outdated.keys() | after.accepted.keys():
        outdated, accepted = after.outdated.get(pk, NONE), after.accepted.get(pk, NONE)
        if (outdated, accepted) != (before.outdated.get(pk, NONE), before.accepted.get(pk, NONE)):
            row = Staleness(trigger_id=pk, outdated=outdated.to_json(), accepted=accepted.to_json())
            if outdated or accepted:
                row.save()
            else:
                row.delete()
