"""A box on the chart, and the merging of neighbours that are too many or too narrow to draw one by one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil

from monitoring.gantt.scene import BoxKind, WindowKey
from monitoring.gantt.viewport import Viewport, padded
from windows.timing import IndexSet, Span

MIN_WIDTH = 3.5  # pixels; windows narrower than this are merged
MERGED_WIDTH = 9
FAILURE_WIDTH = 8
ZOOMED_WINDOWS = 24
ALARMING = (BoxKind.FAILED, BoxKind.CANCELLED, BoxKind.RANGE_FAILED)


@dataclass(slots=True)
class Box:
    look: BoxKind
    left: float  # Unix time
    right: float
    lines: Sequence[str]  # what it says when pointed at
    labels: Sequence[str] = ()  # to write in it, longest first: the first that fits is used
    window: WindowKey | None = None  # what a click selects
    zoom: Span | None = None  # or where a click goes, for a merged box
    is_related: bool = False  # to the selection
    top: float = 0  # pixels
    height: float = 0


@dataclass(slots=True)
class MergedWindows:
    """Neighbouring windows that make one box."""

    indexes: range
    counts: Counter[BoxKind]
    look: BoxKind  # the worst among them
    worst: range  # from the first window with that look to the last

    def tally(self) -> str:
        return ", ".join(f"{count:,} {look.value.lower()}" for look, count in self.counts.items())


def group_size(period: timedelta, count: int, budget: int, view: Viewport) -> int:
    """How many of `count` windows must share a box, for the boxes to be in budget and wide enough to click."""
    pixels = view.pixels(period)
    if count <= budget and pixels >= MIN_WIDTH:
        return 1
    return max(ceil(count / max(budget, 1)), ceil(MERGED_WIDTH / pixels))


def groups(windows: Mapping[BoxKind, IndexSet], among: range, size: int) -> list[MergedWindows]:
    """Cut at multiples of `size`, so that boxes keep their edges as the view moves. Cost follows boxes, not windows."""
    pieces: dict[int, list[tuple[BoxKind, range]]] = defaultdict(list)
    for look in BoxKind:
        for part in windows[look].within(among) if look in windows else ():
            for number in range(part.start // size, (part.stop - 1) // size + 1):
                piece = range(max(part.start, number * size), min(part.stop, (number + 1) * size))
                pieces[number].append((look, piece))
    return [_group(pieces[number]) for number in sorted(pieces)]


def _group(pieces: list[tuple[BoxKind, range]]) -> MergedWindows:
    worst_look, first = pieces[0]
    start, stop, worst_stop = first.start, first.stop, first.stop
    counts = Counter[BoxKind]()
    for look, piece in pieces:
        counts[look] += len(piece)
        start, stop = min(start, piece.start), max(stop, piece.stop)
        if look is worst_look:
            worst_stop = piece.stop
    return MergedWindows(range(start, stop), counts, worst_look, range(first.start, worst_stop))


def min_box_width(look: BoxKind) -> float:
    # A narrower waiver has no room for its symbol, and would pass for a success.
    return FAILURE_WIDTH if look in ALARMING or look is BoxKind.WAIVED else 2


def zoom_to(span: Span, period: timedelta, view: Viewport) -> Span:
    """Where a click on a merged box goes: to its worst windows, and always closer than the view is now."""
    return padded(span, min(period * ZOOMED_WINDOWS, (view.span.end - view.span.start) / 2))
