"""Times as people read them: in their zone, or on the calendar of a trigger that has one, and always labelled."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import lru_cache

from windows.timing import LocalSpan, Span, begins_day, parse_time

_REPEATED = "(2nd)"  # marks the second pass through an hour that the clocks repeat
_UTC_TIME = re.compile(r'(?<!")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ')  # one in quotes was typed, or is to be


def moment(at: datetime, zone: tzinfo, *, seconds: bool = False) -> str:
    local = at.astimezone(zone)
    return f"{_day(local)}, {_clock(local, seconds)} {_label(local)}"


def as_typed(at: datetime, zone: tzinfo) -> str:
    """For a time field. It has no offset, which would be wrong once its reader changed the date to another season."""
    local = at.astimezone(zone)
    text = local.replace(tzinfo=None).isoformat(" ", "seconds" if local.second else "minutes")
    return f"{text} {_REPEATED}" if local.fold else text


def parse_typed(text: str, zone: tzinfo) -> datetime:
    """The reverse of `as_typed`. Raises ValueError."""
    plain = text.removesuffix(_REPEATED)
    at = parse_time(plain, zone)
    return at if plain == text else at.astimezone(zone).replace(fold=1).astimezone(UTC)


def in_zone(sentence: str, zone: tzinfo, count: int = 0) -> str:
    """A sentence that was written for the command line too, with its UTC times, or the first `count`, as `moment`."""

    def shown(found: re.Match[str]) -> str:
        try:
            return moment(parse_time(found[0]), zone)
        except ValueError:
            return found[0]

    return _UTC_TIME.sub(shown, sentence, count=count)


def period(span: Span, zone: tzinfo) -> str:
    """A span, with what its two ends share said once. Across a clock change each end has its own label."""
    if isinstance(span, LocalSpan):
        zone = span.zone
        if days := whole_days(span, zone):
            return f"{days} ({zone})"
    elif is_utc_months(span):
        return f"{whole_days(span, UTC)} (UTC)"
    return _period(span, zone, datetime.now(zone).year)


def is_utc_months(span: Span) -> bool:
    """Such a span keeps its months' names for every reader. In New York, December would begin on Nov 30."""
    return span.start < span.end and all(at.astimezone(UTC).day == 1 and begins_day(at, UTC) for at in span)


def whole_days(span: Span, zone: tzinfo) -> str:
    """Such as "Mar 29", "Mar 23 – Mar 29" with the last day included, or "December 2026". Blank for any other span."""
    if span.start >= span.end or not all(begins_day(at, zone) for at in span):
        return ""
    first, last, end = (at.astimezone(zone) for at in (span.start, span.end - timedelta(seconds=1), span.end))
    names = [f"{at:%B %Y}" if first.day == end.day == 1 else _day(at, first, last) for at in (first, last)]
    return " – ".join(dict.fromkeys(names))


@lru_cache(maxsize=8192)
def _period(span: Span, zone: tzinfo, this_year: int) -> str:
    """A chart asks for the same thousand or so at every poll. The text changes when the year does."""
    start, end = (at.astimezone(zone) for at in span)
    seconds = bool(start.second or end.second)
    same_day = end.date() == start.date() or (end.time() == time() and span.end - span.start < timedelta(hours=23))
    first = f"{_day(start, start if same_day else end)}, {_clock(start, seconds)}"
    if _label(start) != _label(end):
        first += f" {_label(start)}"
    last = _clock(end, seconds) if same_day else f"{_day(end, start)}, {_clock(end, seconds)}"
    return f"{first} – {last} {_label(end)}"


def _day(local: datetime, *others: datetime) -> str:
    """This year goes without saying, except beside a time in another: "Jan 2 2026 – Jan 9" would read as a week."""
    this_year = datetime.now(local.tzinfo).year
    year = "" if all(at.year == this_year for at in (local, *others)) else f" {local.year}"
    return f"{local:%b} {local.day}{year}"


def _clock(local: datetime, seconds: bool) -> str:
    return f"{local:%H:%M:%S}" if seconds or local.second else f"{local:%H:%M}"


def _label(local: datetime) -> str:
    name = local.tzname() or ""
    return name if name.isalpha() else f"UTC{name}"
