"""A function's annotations say what its arguments must be. This reads them, and holds calls to them."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, NewType
from zoneinfo import ZoneInfo

from tzlocal.windows_tz import win_tz

from windows.definitions.expressions import formats
from windows.definitions.expressions.syntax import quoted
from windows.timing.instants import parse_as_written
from windows.wording import counted, did_you_mean
from windows.zones import find_windows_zone, find_zone, suggest_zone

Format = NewType("Format", str)
Unit = NewType("Unit", str)

_UNITS = ("Second", "Minute", "Hour", "Day", "Week", "Month", "Year")
_SLASHED = [day + time for day in ("%m/%d/%Y", "%Y/%m/%d") for time in ("", " %H:%M", " %H:%M:%S", " %I:%M:%S %p")]
_PLAIN: dict[Any, tuple[tuple[type, ...], str]] = {
    str: ((str,), "text. Put it in single quotes, or in string()"),
    int: ((int,), "a whole number. Remove any quotes, or put it in int()"),
    float: ((int, float), "a number. Remove any quotes, or put it in int()"),
    bool: ((bool,), "true or false. Use a comparison, or bool()"),
    list[Any]: ((list,), "a list. Make one with split() or createArray()"),
}


def kinds(name: str, function: Callable[..., Any], count: int) -> list[Any]:
    """The annotation for each of `count` arguments. Raises ValueError if the function takes another number."""
    slots = _slots(function)
    is_open = bool(slots) and slots[-1].kind is inspect.Parameter.VAR_POSITIONAL
    least = sum(slot.default is slot.empty for slot in slots) - is_open
    if count < least or (count > len(slots) and not is_open):
        most = counted(len(slots), "argument")
        takes = f"{least} or more arguments" if is_open else most if least == len(slots) else f"{least} to {most}"
        usage = ", ".join(slot.name + "?" * (slot.default is not slot.empty) for slot in slots) + "..." * is_open
        raise ValueError(f"{name} takes {takes}, not {count}. Write {name}({usage}).")
    return [slots[min(position, len(slots) - 1)].annotation for position in range(count)]


def convert(name: str, kind: Any, value: Any) -> Any:
    try:
        if kind in _READERS:
            return _READERS[kind](_plain(str, value))
        return _plain(kind, value) if kind in _PLAIN else value
    except ValueError as error:
        raise ValueError(f"in {name}, {error}") from None


def _plain(kind: Any, value: Any) -> Any:
    types, what = _PLAIN[kind]
    if type(value) not in types:
        raise ValueError(f"{quoted(value)} is not {what}.")
    return value


def _time(text: str) -> datetime:
    """In UTC, or with no zone if it was written with none, as what convertFromUtc gives is."""
    with suppress(ValueError, OverflowError):
        moment = parse_as_written(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    for pattern in _SLASHED:
        with suppress(ValueError):
            return datetime.strptime(text.strip(), pattern)  # noqa: DTZ007
    raise ValueError(f"{quoted(text)} is not a time. Give one like '2026-03-01T10:00:00Z', and format it last.")


def _format(text: str) -> str:
    formats.pieces(text)
    return text


def _unit(text: str) -> str:
    if text.capitalize() not in _UNITS:
        raise ValueError(f"{quoted(text)} is not a unit.{did_you_mean(text[:20], _UNITS)} Use {', '.join(_UNITS)}.")
    return text.capitalize()


def _zone(text: str) -> ZoneInfo:
    if zone := find_windows_zone(text) or find_zone(text):
        return zone
    cure = suggest_zone(text) or did_you_mean(text[:60], win_tz if " " in text else ())
    example = " Use a name like 'Pacific Standard Time' or 'Europe/Berlin'."
    raise ValueError(f"{quoted(text)} is not a time zone.{cure or example}")


@cache
def _slots(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [slot for slot in inspect.signature(function).parameters.values() if slot.name != "scope"]


_READERS: dict[Any, Callable[[str], Any]] = {datetime: _time, Format: _format, Unit: _unit, ZoneInfo: _zone}
