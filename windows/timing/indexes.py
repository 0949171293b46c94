"""Sets of window indexes."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import Self

# Past every window that can exist, and still a 64-bit integer.
ENDLESS = 2**62

_start, _stop = attrgetter("start"), attrgetter("stop")


class IndexSet:
    """An immutable set of window indexes, held as sorted ranges, so that a million neighbours cost no more than one."""

    __slots__ = ("ranges",)

    def __init__(self, ranges: Iterable[range] = ()) -> None:
        merged: list[range] = []
        for part in sorted(filter(None, ranges), key=_start):
            if not merged or part.start > merged[-1].stop:
                merged.append(part)
            elif part.stop > merged[-1].stop:
                merged[-1] = range(merged[-1].start, part.stop)
        self.ranges = tuple(merged)

    @classmethod
    def of(cls, indexes: Iterable[int]) -> Self:
        ordered = sorted(set(indexes))
        # Neighbours keep the same difference between their value and their position.
        runs = (list(run) for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]))
        return cls(range(run[0][1], run[-1][1] + 1) for run in runs)

    @classmethod
    def between(cls, start: int, stop: int = ENDLESS) -> Self:
        found = cls.__new__(cls)  # built a thousand times a page, with nothing to sort or merge
        found.ranges = (range(start, stop),) if start < stop else ()
        return found

    @classmethod
    def union(cls, sets: Iterable["IndexSet"]) -> Self:
        parts = [part for index_set in sets for part in index_set.ranges]
        return cls.between(parts[0].start, parts[0].stop) if len(parts) == 1 else cls(parts)

    @classmethod
    def from_json(cls, pairs: Iterable[list[int]]) -> Self:
        return cls(range(*pair) for pair in pairs)

    def to_json(self) -> list[list[int]]:
        return [[part.start, part.stop] for part in self.ranges]

    @property
    def bounds(self) -> range:
        """The smallest range that holds every index."""
        return range(self.ranges[0].start, self.ranges[-1].stop) if self else range(0)

    def within(self, limits: range) -> Iterator[range]:
        for position in range(bisect_right(self.ranges, limits.start, key=_stop), len(self.ranges)):
            part = self.ranges[position]
            if part.start >= limits.stop or not limits:
                return
            yield range(max(part.start, limits.start), min(part.stop, limits.stop))

    def head(self, count: int) -> "IndexSet":
        """The lowest `count` indexes."""
        taken = []
        for part in self.ranges:
            if count <= 0:
                break
            taken.append(part[:count])
            count -= len(part)
        return IndexSet(taken)

    def tail(self, count: int) -> "IndexSet":
        """The highest `count` indexes."""
        return self.mirrored().head(count).mirrored()

    def mirrored(self) -> "IndexSet":
        """Every index negated, which turns a walk towards the past into one towards the future."""
        return IndexSet(range(1 - part.stop, 1 - part.start) for part in self.ranges)

    def __or__(self, other: "IndexSet") -> "IndexSet":
        if not other.ranges or self.ranges == other.ranges:
            return self
        return IndexSet(self.ranges + other.ranges) if self.ranges else other

    def __and__(self, other: "IndexSet") -> "IndexSet":
        if not self.ranges or self.ranges == other.ranges:
            return self
        if not other.ranges:
            return other
        if len(self.ranges) == len(other.ranges) == 1:
            (mine,), (theirs,) = self.ranges, other.ranges
            return IndexSet.between(max(mine.start, theirs.start), min(mine.stop, theirs.stop))
        few, many = sorted((self, other), key=lambda index_set: len(index_set.ranges))
        return IndexSet(common for part in few.ranges for common in many.within(part))

    def __sub__(self, other: "IndexSet") -> "IndexSet":
        if not (self.ranges and other.ranges):
            return self
        if len(self.ranges) == len(other.ranges) == 1:
            (mine,), (hole,) = self.ranges, other.ranges
            if hole.start <= mine.start:
                return IndexSet.between(max(mine.start, hole.stop), mine.stop)
            if hole.stop >= mine.stop:
                return IndexSet.between(mine.start, min(mine.stop, hole.start))
        kept = []
        for part in self.ranges:
            start = part.start
            for hole in other.within(part):
                kept.append(range(start, hole.start))
                start = hole.stop
            kept.append(range(start, part.stop))
        return IndexSet(kept)

    def __contains__(self, index: int) -> bool:
        return any(self.within(range(index, index + 1)))

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.ranges)

    def __len__(self) -> int:
        return len(self.ranges[0]) if len(self.ranges) == 1 else sum(map(len, self.ranges))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexSet) and self.ranges == other.ranges

    def __hash__(self) -> int:
        return hash(self.ranges)

    def __repr__(self) -> str:
        return f"IndexSet({list(self.ranges)})"
