from collections.abc import Mapping

from windows.timing import IndexSet

# Some windows of some triggers, by trigger id. The functions here leave out a trigger that has none.
Selection = dict[int, IndexSet]

NONE = IndexSet()


def count(selection: Mapping[int, IndexSet]) -> int:
    return sum(map(len, selection.values()))


def merged(*selections: Mapping[int, IndexSet]) -> Selection:
    result: Selection = {}
    for selection in selections:
        result |= {pk: result.get(pk, NONE) | indexes for pk, indexes in selection.items() if indexes}
    return result


def without(selection: Mapping[int, IndexSet], removed: Mapping[int, IndexSet]) -> Selection:
    return {pk: rest for pk, indexes in selection.items() if (rest := indexes - removed.get(pk, NONE))}
