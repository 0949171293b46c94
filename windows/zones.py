"""The names of time zones, for definitions, expressions and the console."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tzlocal.windows_tz import win_tz

from windows.wording import did_you_mean

# Dozens of zones share an abbreviation. These stand for theirs, and CST is both Chicago's and Shanghai's.
_BEST_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage"),
    *("America/Halifax", "Pacific/Honolulu", "Europe/London", "Europe/Lisbon", "Europe/Berlin", "Europe/Athens"),
    *("Europe/Moscow", "Africa/Lagos", "Africa/Nairobi", "Africa/Johannesburg", "Asia/Kolkata", "Europe/Dublin"),
    *("Asia/Jerusalem", "Asia/Shanghai", "Asia/Hong_Kong", "Asia/Tokyo", "Asia/Seoul", "Australia/Perth"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)


@cache
def zone_names() -> dict[str, str]:
    """The IANA names, by the same in lower case. "localtime" differs on each machine, and "Factory" is no place."""
    return {name.casefold(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def find_zone(typed: str) -> ZoneInfo | None:
    name = zone_names().get(typed.casefold())
    return ZoneInfo(name) if name else None


def find_windows_zone(typed: str) -> ZoneInfo | None:
    """By its name in Windows and Data Factory, like "Pacific Standard Time"."""
    name = _windows_names().get(typed.casefold())
    return ZoneInfo(name) if name else None


def suggest_zone(typed: str) -> str:
    """A sentence to append to an error, with its leading space, or nothing.

    Short names that look alike are hours apart, as EDT and WET are, and Etc/GMT+2 is UTC-2. So only
    the name of a place is matched by its spelling.
    """
    typed = typed[:60]
    if zone := find_windows_zone(typed):
        return f' Did you mean "{zone}"?'
    if meant := [name for name in _BEST_KNOWN if typed.upper() in _abbreviations(name)]:
        return " Did you mean " + " or ".join(f'"{name}"' for name in meant) + "?"
    places = [name for name in zone_names().values() if "/" in name and not name.startswith("Etc/")]
    city = typed.rpartition("/")[2].replace(" ", "_").casefold()
    if meant := [name for name in places if name.casefold().endswith(f"/{city}")]:
        return f' Did you mean "{meant[0]}"?'
    return did_you_mean(typed, places) if "/" in typed else ""


def _abbreviations(name: str) -> set[str]:
    return {datetime(2026, month, 1, tzinfo=ZoneInfo(name)).tzname() or "" for month in (1, 7)}


@cache
def _windows_names() -> dict[str, str]:
    return {name.casefold(): zone for name, zone in win_tz.items()}
