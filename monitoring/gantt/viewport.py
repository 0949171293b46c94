"""The time range that a chart shows, and its scale in pixels."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from math import ceil, floor

from windows.timing import Grid, Span
from windows.timing.instants import EARLIEST, LATEST

MIN_SPAN = timedelta(seconds=5)
# Far enough inside what a datetime can hold that any zone's offset and any tick's step still fit.
LIMITS = Span(datetime(1000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))
ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


def drawable(span: Span) -> Span:
    """The nearest span that a chart can show, in whole seconds."""
    start = min(max(span.start, LIMITS.start), LIMITS.end - MIN_SPAN)
    end = min(max(span.end, start + MIN_SPAN), LIMITS.end)
    return Span(start.replace(microsecond=0), end.replace(microsecond=0))


def padded(span: Span, at_least: timedelta) -> Span:
    """`span` with a margin on each side, widened about its middle if it is still too short."""
    length = span.end - span.start
    extra = max(length / 16, (at_least - length) / 2)
    return Span(span.start - min(extra, span.start - EARLIEST), span.end + min(extra, LATEST - span.end))


def rounded(span: Span) -> Span:
    """`span` widened by a few hundredths at most, to times that are easy to read."""
    start, end = (moment.timestamp() for moment in drawable(span))
    step = max(seconds for seconds in (*ROUND_SECONDS, 86400) if seconds <= max((end - start) / 50, 1))
    ends = floor(start / step) * step, ceil(end / step) * step
    return Span(*(datetime.fromtimestamp(second, UTC) for second in ends))


@dataclass(frozen=True)
class Viewport:
    """The time on show, the pixels that it is spread over, and the zone that it is labelled in."""

    span: Span
    width: int
    zone: tzinfo = UTC
    has_name_column: bool = False  # the page puts a lane's heading beside its boxes, not above them

    @cached_property
    def left(self) -> float:
        return self.span.start.timestamp()

    @cached_property
    def right(self) -> float:
        return self.span.end.timestamp()

    @cached_property
    def pixel(self) -> float:
        """Seconds to a pixel."""
        return (self.right - self.left) / self.width

    def pixels(self, length: timedelta) -> float:
        return length.total_seconds() / self.pixel

    def windows(self, grid: Grid) -> range:
        return grid.overlapping(self.span)

    def place(self, span: Span, at_least: float, gap: float = 0) -> tuple[float, float]:
        """The left and right of a box, less `gap` pixels, yet with `at_least` pixels of it in sight."""
        left, right = span.start.timestamp() + gap / 2 * self.pixel, span.end.timestamp() - gap / 2 * self.pixel
        least = at_least * self.pixel
        if min(right, self.right) - max(left, self.left) < least:
            middle = min(max((left + right) / 2, self.left + least / 2), self.right - least / 2)
            left, right = min(left, middle - least / 2), max(right, middle + least / 2)
        # Cut well out of sight, where a drag cannot reach: browsers misdraw a path millions of pixels long.
        reach = self.right - self.left
        return max(left, self.left - reach), min(right, self.right + reach)
