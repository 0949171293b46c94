"""Arranging a graph with no cycles in columns, so that every edge runs left to right and few cross."""

from bisect import bisect_right, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

Edge = tuple[int, int]  # upstream, downstream

SWEEPS = 4
GAP = 16


@dataclass(eq=False)
class ColumnSlot:
    """Room in a column, for a node or for an edge that passes through."""

    column: int
    height: float = 0
    y: float = 0  # of its middle
    left: list["ColumnSlot"] = field(default_factory=list)
    right: list["ColumnSlot"] = field(default_factory=list)


def arrange(
    heights: Mapping[int, float], edges: Sequence[Edge]
) -> tuple[dict[int, ColumnSlot], dict[Edge, list[ColumnSlot]]]:
    """Each node's slot, and the slots along each edge. `heights` lists the nodes upstream first."""
    nodes = {pk: ColumnSlot(column, heights[pk]) for pk, column in _columns(list(heights), edges).items()}
    columns: list[list[ColumnSlot]] = [[] for _ in range(max(slot.column for slot in nodes.values()) + 1)]
    routes = {}
    for edge in edges:
        first, last = nodes[edge[0]], nodes[edge[1]]
        routes[edge] = [first, *map(ColumnSlot, range(first.column + 1, last.column)), last]
        for before, after in pairwise(routes[edge]):
            before.right.append(after)
            after.left.append(before)
    for slot in _depth_first(list(nodes.values())):
        columns[slot.column].append(slot)
    _level(_untangled(columns))
    return nodes, routes


def _columns(order: list[int], edges: Sequence[Edge]) -> dict[int, int]:
    column: dict[int, int] = {}
    for pk in order:
        column[pk] = max((column[upstream] + 1 for upstream, downstream in edges if downstream == pk), default=0)
    # A source moves up to its first dependent, or its edge would cross every column on the way.
    for pk in order:
        if not column[pk]:
            column[pk] = min((column[downstream] - 1 for upstream, downstream in edges if upstream == pk), default=0)
    return column


def _depth_first(slots: list[ColumnSlot]) -> list[ColumnSlot]:
    """In this order a tree has no crossing to begin with."""
    seen: dict[ColumnSlot, None] = {}
    stack = slots[::-1]
    while stack:
        if (slot := stack.pop()) not in seen:
            seen[slot] = None
            stack += [*slot.left, *slot.right][::-1]
    return list(seen)


def _untangled(columns: list[list[ColumnSlot]]) -> list[list[ColumnSlot]]:
    """Sort each column by where its neighbours are, there and back, and keep the best order seen."""
    tried = [columns]
    for side in ("left", "right") * SWEEPS:
        columns = [list(column) for column in columns]
        rank = {slot: at for column in columns for at, slot in enumerate(column)}
        for column in columns if side == "left" else columns[::-1]:
            column.sort(key=lambda slot: fmean([rank[neighbour] for neighbour in getattr(slot, side) or [slot]]))
            rank |= {slot: at for at, slot in enumerate(column)}
        tried.append(columns)
    return min(tried, key=_crossings)


def _crossings(columns: list[list[ColumnSlot]]) -> int:
    count = 0
    for column, following in pairwise(columns):
        rank = {slot: at for at, slot in enumerate(following)}
        ends: list[int] = []
        for end in (end for slot in column for end in sorted(rank[neighbour] for neighbour in slot.right)):
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return count


def _level(columns: list[list[ColumnSlot]]) -> None:
    """Move slots up and down, in their order, to straighten the edges."""
    for side in ("left", "right", "left", "right"):
        for column in columns if side == "left" else columns[::-1]:
            _pack(column, [fmean([neighbour.y for neighbour in getattr(slot, side) or [slot]]) for slot in column])
    slots = [slot for column in columns for slot in column]
    top = min(slot.y - slot.height / 2 for slot in slots)
    for slot in slots:
        slot.y = round(slot.y - top)


def _pack(column: list[ColumnSlot], wishes: list[float]) -> None:
    """As near to the wished heights as no overlap allows: slots that would collide move as one block."""
    offsets = list(accumulate(((a.height + b.height) / 2 + GAP for a, b in pairwise(column)), initial=0.0))
    blocks: list[tuple[float, int]] = []  # where its offsets count from, and how many slots it has
    for wish, offset in zip(wishes, offsets, strict=True):
        base, size = wish - offset, 1
        while blocks and blocks[-1][0] > base:
            above, more = blocks.pop()
            base, size = (base * size + above * more) / (size + more), size + more
        blocks.append((base, size))
    bases = [base for base, size in blocks for _ in range(size)]
    for slot, base, offset in zip(column, bases, offsets, strict=True):
        slot.y = base + offset
