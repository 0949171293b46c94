"""Following dependencies across triggers, up or down, a range at a time."""

from collections.abc import Callable

from windows.diagnosis.survey import Survey
from windows.models import Graph, Selection, Trigger
from windows.models.selection import NONE
from windows.timing import IndexSet, earlier_chain, later_chain

Passable = Callable[[Trigger], IndexSet]


def upstream(survey: Survey, seeds: Selection, through: Passable) -> Selection:
    """The unmet windows that `seeds` need, directly or by way of unmet windows that `through` lets pass."""
    graph = survey.graph
    ancestors = graph.with_ancestors(seeds)
    survey.cover(ancestors)
    needed: Selection = {}
    for trigger in reversed(graph.upstream_first(ancestors)):
        if trigger.pk not in seeds and trigger.pk not in needed:
            continue
        passable = through(trigger)
        passed = seeds.get(trigger.pk, NONE) | (needed.get(trigger.pk, NONE) & passable)
        passed = earlier_chain(trigger.self_links, passed, passable)
        for edge in trigger.upstreams:
            if unmet := edge.link.needs_of(passed) & survey.unmet(graph[edge.upstream_id]):
                needed[edge.upstream_id] = needed.get(edge.upstream_id, NONE) | unmet
    return needed


def downstream(survey: Survey, seeds: Selection, through: Passable) -> Selection:
    """`seeds`, and the windows that `through` lets pass and that need one of them, directly or by way of each other."""
    survey.cover(survey.graph.with_descendants(seeds))
    return spread(survey.graph, seeds, through)


def spread(graph: Graph, seeds: Selection, through: Passable) -> Selection:
    reached: Selection = {}
    for trigger in graph.upstream_first(graph.with_descendants(seeds)):
        edges = [edge for edge in trigger.upstreams if edge.upstream_id in reached]
        if not edges and trigger.pk not in seeds:
            continue
        passable = through(trigger)
        hit = IndexSet.union(edge.link.needed_by(reached[edge.upstream_id], passable.bounds) for edge in edges)
        if found := later_chain(trigger.self_links, seeds.get(trigger.pk, NONE) | (hit & passable), passable):
            reached[trigger.pk] = found
    return reached
