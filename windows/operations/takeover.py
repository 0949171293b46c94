"""What a first start leaves out: the ranges that nothing will wait for, and the upstreams that stay stopped."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from windows.models import Dependency, Graph, Trigger
from windows.timing import IndexSet, Span
from windows.wording import counted


class SkippedRange(NamedTuple):
    """A stretch of an upstream's time that some windows need, and will run without waiting for."""

    edge: Dependency
    windows: int
    span: Span
    why: str

    def __str__(self) -> str:
        start, end = map(self.edge.upstream.grid.timestamp, self.span)
        return (
            f"{counted(self.windows, 'window')} of {self.edge.trigger.name} will not wait for "
            f"{self.edge.upstream.name} {start} to {end}: {self.why}"
        )


def skipped_ranges(graph: Graph, trigger: Trigger, first_indexes: Mapping[int, int]) -> Iterator[SkippedRange]:
    """`first_indexes` are where the triggers that are being started begin."""

    def first(pk: int) -> int:
        return first_indexes.get(pk, graph[pk].first_index)

    # Dependents that already run are waiting for this trigger, and its take-over releases them.
    others = [edge for edge in trigger.dependents if edge.trigger_id not in first_indexes]
    running = [edge for edge in others if graph[edge.trigger_id].is_started]
    for edge in (*trigger.upstreams, *running):
        link, upstream = edge.link, graph[edge.upstream_id]
        to_come = range(first(edge.trigger_id), graph[edge.trigger_id].stop_index)
        if edge.trigger_id == trigger.pk and (clipped := link.clipped(to_come)):
            end = min(link.span(clipped.bounds[-1]).end, link.upstream.start)
            span = link.upstream.on_calendar(Span(link.span(clipped.bounds[0]).start, end))
            yield SkippedRange(edge, len(clipped), span, "before its startTime")
        elsewhere = IndexSet.between(0, first(upstream.pk)) - IndexSet.from_json(upstream.opened_early)
        for part in elsewhere.ranges:
            if needing := link.needed_by(IndexSet([part]), to_come):
                start, stop = link.needs(needing.bounds[0]).start, link.needs(needing.bounds[-1]).stop
                span = link.upstream.span(range(max(start, part.start), min(stop, part.stop)))
                yield SkippedRange(edge, len(needing), span, "before its take-over")


def stopped_upstreams(graph: Graph, trigger: Trigger, starting: Mapping[int, int]) -> list[Trigger]:
    """The triggers that this one waits for, and that will still not be running."""
    upstreams = (graph[pk] for pk in sorted(graph.with_upstreams([trigger.pk]) - starting.keys()))
    return [upstream for upstream in upstreams if not upstream.is_started]
