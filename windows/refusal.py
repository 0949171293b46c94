from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """A request that changed nothing. The message is for the person who asked, and says what to do instead."""


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or nothing if no choice is close."""
    by_key = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(typed.casefold(), by_key, n=1)
    return f' Did you mean "{by_key[close[0]]}"?' if close else ""
