"""Phrases that errors, pages, alerts and the command line share: counts, durations and "did you mean"."""

from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches
from math import floor

from windows.timing import Timespan


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percentage(share: float) -> str:
    """Rounded down, so that one miss in a million never reads as 100%."""
    return f"{floor(round(share * 1000, 6)) / 10:g}%"


def first_sentence(text: str) -> str:
    sentence, stop, _ = text.partition(". ")
    return sentence + stop.rstrip()


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def roughly(duration: timedelta) -> str:
    """A length of time in its one most natural unit, for estimates: "90 seconds", "3 hours"."""
    seconds = max(duration.total_seconds(), 1)
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")


def short_duration(duration: timedelta) -> str:
    """In its two largest units, for pages: "40ms", "1.5s", "3m 20s"."""
    seconds = max(duration.total_seconds(), 0)
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    return f"{round(seconds, 1):g}s" if seconds < 10 else " ".join(_units(round(seconds))[:2])


def stopwatch(duration: timedelta) -> str:
    """As one word, for a column of the command line: "0.04s", "3m20s", "62m05s"."""
    minutes, seconds = divmod(duration.total_seconds(), 60)
    return f"{minutes:.0f}m{int(seconds):02}s" if minutes > 0 else f"{duration.total_seconds():.2f}s"


def exactly(length: Timespan | timedelta) -> str:
    """With nothing rounded, for what a definition says: "−6d", "1mo 12h"."""
    span = length if isinstance(length, Timespan) else Timespan.of(length)
    months = [f"{abs(span.months)}mo"] if span.months else []
    parts = months + _units(abs(span.days * 86400 + span.exact.total_seconds()))
    return ("−" if span.nominal < timedelta(0) else "") + (" ".join(parts) or "0")


def _units(seconds: float) -> list[str]:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    counts = zip((*divmod(hours, 24), minutes, seconds), "dhms", strict=True)
    return [f"{count:g}{unit}" for count, unit in counts if count]


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or nothing if no choice is close."""
    by_key = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(typed.casefold(), by_key, n=1)
    return f' Did you mean "{by_key[close[0]]}"?' if close else ""
