"""Following a trigger's self-dependencies to their end, a range at a time."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush

from windows.timing.indexes import ENDLESS, IndexSet
from windows.timing.link import Link


def later_chain(links: Sequence[Link], seeds: IndexSet, through: IndexSet) -> IndexSet:
    """`seeds`, and each window of `through` that needs one of them, directly or by way of others in `through`."""

    def step(indexes: IndexSet) -> IndexSet:
        return IndexSet.union(link.needed_by(indexes, through.bounds) for link in links)

    return _sweep(links, step, seeds, through)


def earlier_chain(links: Sequence[Link], seeds: IndexSet, through: IndexSet) -> IndexSet:
    """`seeds`, and each window of `through` that one of them needs, directly or by way of others in `through`."""

    def step(indexes: IndexSet) -> IndexSet:
        return IndexSet.union(link.needs_of(indexes.mirrored()) for link in links).mirrored()

    return _sweep(links, step, seeds.mirrored(), through.mirrored()).mirrored()


def _sweep(links: Sequence[Link], step: Callable[[IndexSet], IndexSet], seeds: IndexSet, through: IndexSet) -> IndexSet:
    """`step` only ever leads to higher indexes, so one pass from low to high finds everything."""
    if not (links and through):
        return seeds
    lag = min(link.lag for link in links)
    pending = [(part.start, part.stop) for part in seeds.ranges]
    reached = []
    unbroken_from = done = -ENDLESS
    while pending:
        start, stop = heappop(pending)
        if stop <= done:
            continue
        if start > done:
            unbroken_from = start
        if stop - unbroken_from >= lag and stop in through:
            # Each next window now finds what it needs among those reached, so the chain runs until `through` breaks.
            stop = next(through.within(range(stop, ENDLESS))).stop
        new = range(max(start, done), stop)
        reached.append(new)
        done = stop
        for part in (step(IndexSet([new])) & through).ranges:
            heappush(pending, (part.start, part.stop))
    return IndexSet(reached)
