"""The date functions. Each takes times as text and gives text, as Data Factory's do."""

from calendar import monthrange
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from windows.definitions.expressions.arguments import Format, Unit
from windows.definitions.expressions.formats import write

ROUND_TRIP = Format("o")

_UTC_NAMES = ("UTC", "Etc/UTC")


def format_date_time(time: datetime, format: Format = ROUND_TRIP, locale: str = "en-US") -> str:
    if locale.casefold() not in ("en-us", "en"):
        raise ValueError("only the locale 'en-US' is known. Remove it, or translate the date in the pipeline.")
    return write(time, format)


def add_to_time(time: datetime, count: int, unit: Unit, format: Format = ROUND_TRIP) -> str:
    if unit not in ("Month", "Year"):
        return write(time + timedelta(**{f"{unit.lower()}s": count}), format)
    year, month = divmod(time.year * 12 + time.month - 1 + count * (12 if unit == "Year" else 1), 12)
    if not 1 <= year <= 9999:
        raise OverflowError
    return write(time.replace(year, month + 1, min(time.day, monthrange(year, month + 1)[1])), format)


def subtract_from_time(time: datetime, count: int, unit: Unit, format: Format = ROUND_TRIP) -> str:
    return add_to_time(time, -count, unit, format)


def convert_from_utc(time: datetime, zone: ZoneInfo, format: Format = ROUND_TRIP) -> str:
    local = time.replace(tzinfo=UTC).astimezone(zone)
    return write(local.replace(tzinfo=UTC if zone.key in _UTC_NAMES else None), format)


def convert_to_utc(time: datetime, zone: ZoneInfo, format: Format = ROUND_TRIP) -> str:
    return write(_in_utc(time, zone), format)


def convert_time_zone(time: datetime, source: ZoneInfo, target: ZoneInfo, format: Format = ROUND_TRIP) -> str:
    # People name "GMT Standard Time" for UTC. Converting from it to UTC, though, they mean London's clock.
    is_utc_meant = time.tzinfo and min(_offsets(source, time.year)) == timedelta(0) and target.key not in _UTC_NAMES
    return convert_from_utc(time if is_utc_meant else _in_utc(time, source), target, format)


def day_of_week(time: datetime) -> int:
    return time.isoweekday() % 7


def day_of_month(time: datetime) -> int:
    return time.day


def day_of_year(time: datetime) -> int:
    return time.timetuple().tm_yday


def ticks(time: datetime) -> int:
    return (time.replace(tzinfo=UTC) - datetime(1, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 10


def _in_utc(time: datetime, zone: ZoneInfo) -> datetime:
    if time.tzinfo and any(_offsets(zone, time.year)):
        raise ValueError(
            f"the time ends in Z or an offset, so it is not a local time in {zone.key}. To go from UTC, use "
            "convertFromUtc. To read its digits as local, put it in formatDateTime(time, 's')."
        )
    # The later reading is standard time in a repeated hour, and moves a skipped time on by the gap.
    return max(time.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))


def _offsets(zone: ZoneInfo, year: int) -> list[timedelta]:
    """From UTC, in January and in July."""
    return [datetime(year, month, 1, tzinfo=zone).utcoffset() or timedelta(0) for month in (1, 7)]


def _adding(unit: str) -> Callable[..., str]:
    def add(time: datetime, count: int, format: Format = ROUND_TRIP) -> str:
        return add_to_time(time, count, Unit(unit), format)

    return add


def _starting(**fields: Any) -> Callable[..., str]:
    def start(time: datetime, format: Format = ROUND_TRIP) -> str:
        return write(time.replace(minute=0, second=0, microsecond=0, **fields), format)

    return start


DATES: dict[str, Callable[..., Any]] = {
    "formatDateTime": format_date_time,
    **{f"add{unit}s": _adding(unit) for unit in ("Second", "Minute", "Hour", "Day")},
    "addToTime": add_to_time,
    "subtractFromTime": subtract_from_time,
    "startOfHour": _starting(),
    "startOfDay": _starting(hour=0),
    "startOfMonth": _starting(day=1, hour=0),
    "dayOfWeek": day_of_week,
    "dayOfMonth": day_of_month,
    "dayOfYear": day_of_year,
    "convertFromUtc": convert_from_utc,
    "convertToUtc": convert_to_utc,
    "convertTimeZone": convert_time_zone,
    "ticks": ticks,
}
