"""The dependency graph: which triggers to draw together, and their boxes and labelled arrows in pixels."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from monitoring.triggers.graph_layout import ColumnSlot, Edge, arrange
from monitoring.triggers.rows import TriggerRow
from monitoring.triggers.wording import reach
from windows.models import Dependency, Graph

WIDTH, HEIGHT = 190, 54  # of a box
PORT = 20  # between arrows that enter one box
LOOP = 22  # above a box, for its self-dependency
BEND = 56
LETTER = 6  # the mean width of a label's characters, rounded up
MARGIN = 20
MAX_DRAWN = 40


@dataclass(frozen=True)
class TriggerBox:
    row: TriggerRow
    x: int
    y: int
    height: int
    hidden: int  # its neighbours that are not drawn


@dataclass(frozen=True)
class Arrow:
    path: str
    label: str
    x: int  # where the label ends
    y: int
    is_troubled: bool  # its upstream is


@dataclass(frozen=True)
class Drawing:
    boxes: list[TriggerBox]
    arrows: list[Arrow]
    width: int
    height: int
    left_out: int


def draw(graph: Graph, rows: Mapping[int, TriggerRow], wanted: list[int]) -> Drawing:
    """The first of the `wanted` triggers, as many as can be read at once."""
    triggers = graph.upstream_first(wanted[:MAX_DRAWN])
    drawn = {trigger.pk for trigger in triggers}
    links: dict[Edge, list[Dependency]] = defaultdict(list)
    for trigger in triggers:
        for dependency in trigger.upstreams:
            if dependency.upstream_id in drawn:
                links[dependency.upstream_id, dependency.trigger_id].append(dependency)
    labels = {edge: reach(first) + (f" +{len(rest)} more" if rest else "") for edge, (first, *rest) in links.items()}
    entering = {trigger.pk: [edge for edge in links if edge[0] != edge[1] == trigger.pk] for trigger in triggers}
    heights = {pk: max(HEIGHT, PORT * len(edges) + 10) for pk, edges in entering.items()}
    room = {pk: height + 2 * LOOP * ((pk, pk) in links) for pk, height in heights.items()}
    slots, routes = arrange(room, [edge for edges in entering.values() for edge in edges])

    runs = [0] * (max(slot.column for slot in slots.values()) + 1)  # the straight stretch that holds the labels
    for edge, route in routes.items():
        runs[route[-1].column] = max(runs[route[-1].column], LETTER * len(labels[edge]) + 12)
    lefts = list(accumulate((WIDTH + BEND + run for run in runs[1:]), initial=MARGIN))

    boxes, arrows = [], []
    for pk, edges in entering.items():
        x, middle = lefts[slots[pk].column], int(slots[pk].y) + MARGIN
        top = middle - heights[pk] // 2
        boxes.append(TriggerBox(rows[pk], x, top, heights[pk], len(set(neighbours(graph, pk)) - drawn)))
        for at, edge in enumerate(sorted(edges, key=lambda edge: routes[edge][-2].y)):
            y = middle + PORT * at - PORT * (len(edges) - 1) // 2
            path = _path(routes[edge], y, lefts, runs)
            arrows.append(Arrow(path, labels[edge], x - 12, y - 5, rows[edge[0]].is_troubled))
        if (pk, pk) in links:
            loop = f"M{x + WIDTH - 12} {top}v-9a10 10 0 0 0-20 0v8"
            arrows.append(Arrow(loop, labels[pk, pk], x + WIDTH - 40, top - 7, False))
    bottom = max(slot.y + slot.height / 2 for route in (slots.values(), *routes.values()) for slot in route)
    return Drawing(boxes, arrows, lefts[-1] + WIDTH + MARGIN, int(bottom) + 2 * MARGIN, len(wanted) - len(drawn))


def _path(route: list[ColumnSlot], port: int, lefts: list[int], runs: list[int]) -> str:
    y = int(route[0].y) + MARGIN
    path = f"M{lefts[route[0].column] + WIDTH} {y}"
    for slot in route[1:]:
        is_last = slot is route[-1]
        to, end = port if is_last else int(slot.y) + MARGIN, lefts[slot.column] - runs[slot.column]
        path += f"C{end - BEND // 2} {y} {end - BEND // 2} {to} {end} {to}"
        path += f"H{lefts[slot.column] + (-1 if is_last else WIDTH)}"
        y = to
    return path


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
