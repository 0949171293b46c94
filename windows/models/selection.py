"""Sets of windows across triggers, and their arithmetic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from windows.timing import IndexSet

# Some windows of some triggers, by trigger id. The functions here leave out a trigger that has none.
Selection = dict[int, IndexSet]

EMPTY = IndexSet()


def selection_of(windows: Iterable[tuple[int, int]]) -> Selection:
    """From pairs of trigger id and index."""
    by_trigger = defaultdict(list)
    for trigger_id, index in windows:
        by_trigger[trigger_id].append(index)
    return {trigger_id: IndexSet.of(indexes) for trigger_id, indexes in by_trigger.items()}


def count(selection: Mapping[int, IndexSet]) -> int:
    return sum(map(len, selection.values()))


def union(*selections: Mapping[int, IndexSet]) -> Selection:
    result: Selection = {}
    for selection in selections:
        result |= {pk: result.get(pk, EMPTY) | indexes for pk, indexes in selection.items() if indexes}
    return result


def difference(selection: Mapping[int, IndexSet], removed: Mapping[int, IndexSet]) -> Selection:
    return {pk: rest for pk, indexes in selection.items() if (rest := indexes - removed.get(pk, EMPTY))}


def intersection(first: Mapping[int, IndexSet], second: Mapping[int, IndexSet]) -> Selection:
    return {pk: both for pk, indexes in first.items() if (both := indexes & second.get(pk, EMPTY))}


def to_json(selection: Mapping[int, IndexSet]) -> list[Any]:
    return [[pk, indexes.to_json()] for pk, indexes in selection.items()]


def from_json(entries: Iterable[Any]) -> Selection:
    return {pk: IndexSet.from_json(pairs) for pk, pairs in entries}
