"""The solid boxes of a lane: one for each window, or for each group of neighbours."""

from monitoring import times
from monitoring.gantt.boxes import FAILURE_WIDTH, Box, MergedWindows, groups, min_box_width, zoom_to
from monitoring.gantt.scene import BoxKind, Lane, WindowKey
from monitoring.gantt.viewport import Viewport
from monitoring.gantt.wording import window_name
from windows.timing import IndexSet
from windows.wording import counted


def solid_boxes(lane: Lane, size: int, related: IndexSet, view: Viewport) -> list[Box]:
    pixels = view.pixels(lane.grid.period.nominal)
    gap = 0 if size > 1 else 2 if pixels >= 12 else 1
    return [_box(lane, group, gap, related, view) for group in groups(lane.windows, view.windows(lane.grid), size)]


def _box(lane: Lane, group: MergedWindows, gap: float, related: IndexSet, view: Viewport) -> Box:
    look, span = group.look, lane.grid.span(group.indexes)
    # Only merged lanes have no gap. A young lane's one box must still be wide enough to click.
    left, right = view.place(span, min_box_width(look) if gap else FAILURE_WIDTH, gap)
    lines = [lane.name, times.period(span, view.zone)]
    box = Box(look, left, right, lines, is_related=any(related.within(group.indexes)))
    if len(group.indexes) > 1:
        lines.append(f"{counted(group.counts.total(), 'window')}: {group.tally()}")
        box.zoom = zoom_to(lane.grid.span(group.worst), lane.grid.period.nominal, view)
        return box
    lines.append(look.value)
    sign = "✕ " if look is BoxKind.FAILED else ""
    box.labels = [f"{sign}{window_name(span, view.zone)} · {look.value}", sign + look.value]
    if look in (BoxKind.WAITING, BoxKind.READY):
        box.labels = [*box.labels, "Waiting"]
    if look is not BoxKind.NEVER:
        box.window = WindowKey(lane.trigger, group.indexes.start)
    return box
