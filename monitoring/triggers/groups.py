"""Which triggers to draw together."""

from windows.models import Graph

MAX_DRAWN = 40


def neighbours(graph: Graph, pk: int) -> list[int]:
    """Upstreams first, so that a crowd of dependents never pushes them out of a drawing."""
    trigger = graph[pk]
    ends = [*(edge.upstream_id for edge in trigger.upstreams), *(edge.trigger_id for edge in trigger.dependents)]
    return [end for end in dict.fromkeys(ends) if end != pk and end in graph]


def group_of(graph: Graph, pk: int) -> list[int]:
    """The trigger and all that are linked to it through any dependencies, nearest first."""
    found, seen = [pk], {pk}
    for member in found:
        new = [end for end in neighbours(graph, member) if end not in seen]
        seen.update(new)
        found += new
    return found


def groups_of(graph: Graph) -> list[list[int]]:
    """Every group of two or more, largest first. Each begins with its oldest trigger."""
    groups, seen = [], set[int]()
    for pk in sorted(graph):
        if pk not in seen and len(group := group_of(graph, pk)) > 1:
            groups.append(group)
            seen.update(group)
    return sorted(groups, key=len, reverse=True)
