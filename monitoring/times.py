"""Times as people read them: in their zone, and always labelled."""

from datetime import datetime, time, timedelta, tzinfo

from windows.timing import Span


def moment(at: datetime, zone: tzinfo, *, seconds: bool = False) -> str:
    local = at.astimezone(zone)
    return f"{_day(local)}, {_clock(local, seconds)} {_label(local)}"


def period(span: Span, zone: tzinfo) -> str:
    """A span, with what its two ends share said once. Across a clock change each end has its own label."""
    start, end = (at.astimezone(zone) for at in span)
    seconds = bool(start.second or end.second)
    first = f"{_day(start)}, {_clock(start, seconds)}"
    if _label(start) != _label(end):
        first += f" {_label(start)}"
    same_day = end.date() == start.date() or (end.time() == time() and span.end - span.start < timedelta(hours=23))
    last = _clock(end, seconds) if same_day else f"{_day(end)}, {_clock(end, seconds)}"
    return f"{first} – {last} {_label(end)}"


def length(duration: timedelta) -> str:
    """The two largest units: "0.4s", "3m 20s", "7d"."""
    seconds = abs(duration.total_seconds())
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    parts, rest = [], round(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip()


def _day(local: datetime) -> str:
    year = "" if local.year == datetime.now(local.tzinfo).year else f" {local.year}"
    return f"{local:%b} {local.day}{year}"


def _clock(local: datetime, seconds: bool) -> str:
    return f"{local:%H:%M:%S}" if seconds or local.second else f"{local:%H:%M}"


def _label(local: datetime) -> str:
    name = local.tzname() or ""
    return name if name.isalpha() else f"UTC{name}"
