"""Keyset pages over a selection, latest window end first. The last page costs what the first does."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from itertools import islice
from typing import NamedTuple, Self

from monitoring.window_refs import Key, window_refs
from windows.models import Graph, Selection, Trigger, Window
from windows.models.selection import count, difference
from windows.timing import ENDLESS, IndexSet, format_time, parse_time

PAGE_SIZE = 50


class Cursor(NamedTuple):
    """A row's place in the order."""

    end: datetime
    trigger_id: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        end, _, trigger_id = text.partition("_")
        try:
            return cls(parse_time(end), int(trigger_id))
        except ValueError:
            return None

    def __str__(self) -> str:
        return f"{format_time(self.end)}_{self.trigger_id}"

    def cut(self, trigger: Trigger) -> int:
        """The trigger's first window that is not older than this."""
        index = trigger.grid.index_at(self.end)
        return index - 1 if (trigger.grid.boundary(index), trigger.pk) >= self else index


@dataclass(frozen=True)
class RunPage:
    keys: list[Key]
    total: int
    skipped: int  # how many rows are newer
    older: Cursor | None  # opens the next page, if there is one
    newer: Cursor | None  # opens the previous page, unless that is the first


def page_of(graph: Graph, selection: Selection, before: Cursor | None) -> RunPage:
    cuts = {pk: IndexSet.between(before.cut(graph[pk]) if before else ENDLESS) for pk in selection}
    older = difference(selection, cuts)
    newer = difference(selection, older)
    rows = list(islice(in_order(graph, older, latest=True), PAGE_SIZE + 1))
    above = list(islice(in_order(graph, newer, latest=False), PAGE_SIZE + 1))
    return RunPage(
        keys=[(cursor.trigger_id, index) for cursor, index in rows[:PAGE_SIZE]],
        total=count(selection),
        skipped=count(newer),
        older=rows[PAGE_SIZE - 1][0] if len(rows) > PAGE_SIZE else None,
        newer=above[PAGE_SIZE][0] if len(above) > PAGE_SIZE else None,
    )


def newest_first(graph: Graph, selection: Selection, limit: int | None = None) -> Iterator[Window]:
    """All of the selection's windows, read 200 at a time."""
    rows = islice(in_order(graph, selection, latest=True), limit)
    while keys := [(cursor.trigger_id, index) for cursor, index in islice(rows, 200)]:
        yield from (window for ref in window_refs(graph, keys) if (window := ref.listed))


def in_order(graph: Graph, selection: Selection, *, latest: bool) -> Iterator[tuple[Cursor, int]]:
    step = -1 if latest else 1

    def rows(trigger: Trigger) -> Iterator[tuple[Cursor, int]]:
        for part in selection[trigger.pk].ranges[::step]:
            for index in part[::step]:
                yield Cursor(trigger.grid.boundary(index + 1), trigger.pk), index

    return iter(merge(*(rows(graph[pk]) for pk in selection), reverse=latest))
