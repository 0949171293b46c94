from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from windows.timing.instants import EARLIEST, LATEST
from windows.timing.timespan import DAY, Timespan

MICROSECOND = timedelta(microseconds=1)


class Frequency(StrEnum):
    SECOND = "Second"
    MINUTE = "Minute"
    HOUR = "Hour"
    DAY = "Day"
    WEEK = "Week"
    MONTH = "Month"

    @property
    def unit(self) -> Timespan:
        return _UNITS[self]


_UNITS = {
    Frequency.SECOND: Timespan(exact=timedelta(seconds=1)),
    Frequency.MINUTE: Timespan(exact=timedelta(minutes=1)),
    Frequency.HOUR: Timespan(exact=timedelta(hours=1)),
    Frequency.DAY: Timespan(days=1),
    Frequency.WEEK: Timespan(days=7),
    Frequency.MONTH: Timespan(months=1),
}


class Span(NamedTuple):
    """The time from `start` up to, but not including, `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Grid:
    """Time cut into windows. Window 0 begins at `start`; negative indexes continue the grid backwards.

    Two grids that cut time alike are equal, however they were spelled.
    """

    start: datetime
    period: Timespan
    zone: tzinfo = UTC

    @classmethod
    def every(cls, interval: int, frequency: Frequency, start: datetime, time_zone: str = "") -> Self:
        zone = UTC if time_zone in ("", "UTC", "Etc/UTC") else ZoneInfo(time_zone)
        period = frequency.unit * interval
        if zone is UTC and period.days:
            period = Timespan(exact=period.days * DAY)
        return cls(start.astimezone(UTC), period, zone)

    @cached_property
    def is_exact(self) -> bool:
        """Whether all windows are equally long."""
        return bool(self.period.exact)

    def boundary(self, index: int) -> datetime:
        """When window `index` starts, which is when the one before it ends."""
        try:
            if self.is_exact:
                return self.start + self.period.exact * index
            return (self.period * index).after(self.start, self.zone)
        except OverflowError:
            return LATEST if index > 0 else EARLIEST

    def window(self, index: int) -> Span:
        return Span(self.boundary(index), self.boundary(index + 1))

    def span(self, indexes: range) -> Span:
        return Span(self.boundary(indexes.start), self.boundary(indexes.stop))

    def index_at(self, moment: datetime) -> int:
        """The window that holds `moment`."""
        if self.is_exact:
            return (moment - self.start) // self.period.exact
        moment = min(max(moment, EARLIEST), LATEST - MICROSECOND)
        index = (moment - self.start) // self.period.nominal
        while self.boundary(index) > moment:
            index -= 1
        while self.boundary(index + 1) <= moment:
            index += 1
        return index

    def overlapping(self, span: Span) -> range:
        """The windows, from window 0 on, that share some time with `span`. Touching an edge is not overlap."""
        first = max(self.index_at(span.start), 0)
        if span.end <= max(span.start, self.start):
            return range(first, first)
        return range(first, self.index_at(span.end - MICROSECOND) + 1)

    def inside(self, span: Span) -> range:
        """The windows that lie wholly within `span`."""
        return range(max(self.index_at(span.start - MICROSECOND) + 1, 0), self.index_at(span.end))

    def whole_periods(self, timespan: Timespan) -> int | None:
        """How many calendar periods make exactly `timespan`, if any number does."""
        if self.is_exact:
            return None
        count = timespan.months // self.period.months if self.period.months else timespan.days // self.period.days
        return count if self.period * count == timespan else None
