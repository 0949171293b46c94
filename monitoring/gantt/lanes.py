"""Which triggers get a lane, and in what order."""

from collections.abc import Iterator

from windows.models import Graph, Trigger

MAX_LANES = 20


def around(graph: Graph, trigger: Trigger) -> tuple[list[Trigger], int]:
    """A trigger, what it needs and its direct dependents; and how many of the furthest had to be left out."""
    ancestors = list(_outwards(graph, trigger))
    dependents = sorted(graph.with_dependents([trigger.pk]) - {trigger.pk}, key=lambda pk: graph[pk].key)
    ancestors_kept = ancestors[: MAX_LANES - min(len(dependents), MAX_LANES // 4)]
    kept = [*ancestors_kept, *dependents][:MAX_LANES]
    return graph.upstream_first(kept), len(ancestors) + len(dependents) - len(kept)


def page_of(graph: Graph, ids: set[int], page: int) -> list[Trigger]:
    """One page of these triggers. The order never depends on status, or a lane would move as it was repaired."""
    skip, found = (page - 1) * MAX_LANES, list[Trigger]()
    for family in _families(graph, ids):
        if skip < len(family):
            found += graph.upstream_first(family)[skip:]
        if len(found) >= MAX_LANES:
            break
        skip = max(skip - len(family), 0)
    return found[:MAX_LANES]


def _outwards(graph: Graph, trigger: Trigger) -> Iterator[int]:
    seen, ring = set[int](), {trigger.pk}
    while ring:
        yield from sorted(ring)
        seen |= ring
        ring = graph.with_upstreams(ring) - seen


def _families(graph: Graph, ids: set[int]) -> Iterator[set[int]]:
    """The groups of `ids` that dependencies join, in the order of their first names."""
    seen = set[int]()
    for pk in sorted(ids, key=lambda pk: graph[pk].key):
        family, ring = set[int](), {pk} - seen
        while ring:
            family |= ring
            ring = (graph.with_upstreams(ring) | graph.with_dependents(ring)) - family
        seen |= family
        if family:
            yield family & ids
