"""Phrases that errors, pages, alerts and the command line share."""

from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(duration: timedelta) -> str:
    """A length of time in its one most natural unit, for estimates."""
    seconds = max(duration.total_seconds(), 1)
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or nothing if no choice is close."""
    by_key = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(typed.casefold(), by_key, n=1)
    return f' Did you mean "{by_key[close[0]]}"?' if close else ""
