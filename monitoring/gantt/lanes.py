"""Which triggers get a lane, and in what order."""

from collections.abc import Iterable, Iterator
from itertools import islice

from windows.models import Graph, Trigger

MOST_LANES = 20


def around(graph: Graph, trigger: Trigger) -> tuple[list[Trigger], int]:
    """A trigger, all that it needs and its direct dependents, the nearest first if there are too many; and how many
    are left out."""
    ancestors = list(_outwards(graph, trigger))
    dependents = sorted(graph.with_dependents([trigger.pk]) - {trigger.pk}, key=lambda pk: graph[pk].key)
    ancestors_kept = ancestors[: MOST_LANES - min(len(dependents), MOST_LANES // 4)]
    kept = [*ancestors_kept, *dependents][:MOST_LANES]
    return graph.upstream_first(kept), len(ancestors) + len(dependents) - len(kept)


def page_of(graph: Graph, ids: set[int], page: int) -> list[Trigger]:
    """One page of these triggers. The order never depends on status, or a lane would move as it was repaired."""
    return list(islice(_by_family(graph, ids), (page - 1) * MOST_LANES, page * MOST_LANES))


def _outwards(graph: Graph, trigger: Trigger) -> Iterator[int]:
    seen, ring = set[int](), {trigger.pk}
    while ring:
        yield from sorted(ring)
        seen |= ring
        ring = graph.with_upstreams(ring) - seen


def _by_family(graph: Graph, ids: set[int]) -> Iterable[Trigger]:
    """Triggers that dependencies join stay together, upstream first. Families follow the alphabet."""
    seen = set[int]()
    for pk in sorted(ids, key=lambda pk: graph[pk].key):
        family, ring = set[int](), {pk} - seen
        while ring:
            family |= ring
            ring = (graph.with_upstreams(ring) | graph.with_dependents(ring)) - family
        seen |= family
        yield from graph.upstream_first(family & ids) if family else ()
