"""A window of a draft, and the chart of what it would wait for."""

from dataclasses import dataclass, replace
from datetime import tzinfo

from monitoring.gantt.figure import figure
from monitoring.gantt.reading import read_scene
from monitoring.gantt.scene import Scene, WindowKey
from monitoring.gantt.styles import Json
from monitoring.gantt.viewport import LIMITS, Viewport, padded, rounded
from windows.definitions.schedule import Schedule
from windows.diagnosis import StatusSnapshot
from windows.models import Dependency, Graph, Trigger
from windows.names import name_key
from windows.timing import IndexSet, Span

MAX_DEPENDENCIES = 20  # in the preview
UNSAVED = 0  # no row has this id


@dataclass(frozen=True)
class Sample:
    snapshot: StatusSnapshot
    trigger: Trigger  # the draft
    index: int
    last_index: int

    @property
    def window(self) -> Span:
        return self.trigger.grid.window(self.index)

    def figure(self, width: int, zone: tzinfo) -> Json:
        draft, own = self.trigger, IndexSet.of([self.index])
        others = dict.fromkeys(edge.upstream for edge in draft.upstreams if not edge.is_self)
        spans = [self.window, *(edge.link.span(self.index) for edge in draft.upstreams)]
        spans += [edge.upstream.grid.span(needs) for edge in draft.upstreams if (needs := edge.link.needs(self.index))]
        whole = Span(min(span.start for span in spans), max(span.end for span in spans))
        span = rounded(padded(whole, (self.window.end - self.window.start) * 2))
        scene = read_scene(self.snapshot, [*others, draft], span, WindowKey(draft.pk, self.index))
        ranges = [
            replace(bar, windows={look: windows & own for look, windows in bar.windows.items()})
            for bar in scene.ranges
            if bar.dependent.trigger == draft.pk
        ]
        return figure(Scene(scene.lanes, ranges, scene.selected), Viewport(span, width, zone), self.snapshot.now)


def take_sample(
    snapshot: StatusSnapshot, name: str, schedule: Schedule, stored: Trigger | None, wanted: int | None
) -> Sample:
    """Window `wanted`, or the nearest that exists. By default the latest that is due, or the first with full input."""
    draft = _as_trigger(snapshot.graph, name, schedule, stored)
    if draft.pk == UNSAVED:
        snapshot.graph |= Graph({UNSAVED: draft})
    stop = max(min(draft.stop_index, draft.grid.index_at(LIMITS.end)), 1)
    if wanted is None:
        whole_from = (edge.link.clipped(range(stop)).bounds.stop for edge in draft.upstreams)
        wanted = max([draft.due_stop(snapshot.now) - 1, *whole_from])
    return Sample(snapshot, draft, min(max(wanted, 0), stop - 1), stop - 1)


def _as_trigger(graph: Graph, name: str, schedule: Schedule, stored: Trigger | None) -> Trigger:
    fields = ("frequency", "interval", "start_time", "end_time", "time_zone", "delay")
    draft = Trigger(pk=UNSAVED, name=name, state="Draft", **{field: getattr(schedule, field) for field in fields})
    if stored and stored.has_windows and stored.grid == draft.grid:
        for field in ("pk", "first_index", "next_index", "opened_early"):
            setattr(draft, field, getattr(stored, field))
    by_key = {trigger.key: trigger for trigger in graph.values() if trigger != stored}
    draft.upstreams, draft.dependents, draft.pipeline = [], [], None
    for position, entry in enumerate(schedule.depends_on[:MAX_DEPENDENCIES]):
        if upstream := by_key.get(name_key(entry.upstream_name)) if entry.upstream_name else draft:
            edge = Dependency(trigger=draft, upstream=upstream, position=position)
            edge.link = entry.link(draft.grid, upstream.grid)
            draft.upstreams.append(edge)
    return draft
