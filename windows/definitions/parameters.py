"""The values that a trigger gives its pipeline. Workers import this for every attempt, so it stays light."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from windows.timing import Span, format_time

MASK = "********"

_VARIABLES: dict[str, Callable[[Span, datetime], datetime]] = {
    "trigger().outputs.windowstarttime": lambda window, now: window.start,
    "trigger().outputs.windowendtime": lambda window, now: window.end,
    "triggeroutputs().windowstarttime": lambda window, now: window.start,
    "triggeroutputs().windowendtime": lambda window, now: window.end,
    "trigger().scheduledtime": lambda window, now: window.end,
    "trigger().starttime": lambda window, now: now,
}
_INTERPOLATION = re.compile(r"@@\{|@\{([^}]*)(\}?)")


class Parameter(NamedTuple):
    value: Any
    secure: bool = False


def evaluate(parameters: dict[str, Any], window: Span, now: datetime) -> dict[str, Parameter]:
    """What one attempt is given. Raises ValueError for an expression that cannot be evaluated."""
    return {name: Parameter(_value(written, window, now), _has_secret(written)) for name, written in parameters.items()}


def is_secret(written: Any) -> bool:
    return _wrapper(written) in ("securestring", "secureobject")


def masked(written: Any) -> Any:
    """A parameter, or a whole definition, with every secure value in it hidden."""
    if is_secret(written):
        return {key: MASK if key.casefold() == "value" else each for key, each in written.items()}
    if isinstance(written, dict):
        return {key: masked(each) for key, each in written.items()}
    return [masked(each) for each in written] if isinstance(written, list) else written


def _has_secret(written: Any) -> bool:
    return is_secret(written) or masked(written) != written


def _wrapper(written: Any) -> str:
    """The type, in lower case, of a value written as {"type": ..., "value": ...}."""
    if isinstance(written, dict) and _member(written, "value") is not None:
        return str(_member(written, "type")).casefold()
    return ""


def _member(written: dict[str, Any], name: str) -> Any:
    return next((value for key, value in written.items() if key.casefold() == name), None)


def _value(written: Any, window: Span, now: datetime) -> Any:
    match written:
        case dict() if is_secret(written):
            return _member(written, "value")
        case dict() if _wrapper(written) == "expression":
            return _value(_member(written, "value"), window, now)
        case dict():
            return {key: _value(each, window, now) for key, each in written.items()}
        case list():
            return [_value(each, window, now) for each in written]
        case str():
            return _text(written, window, now)
    return written


def _text(text: str, window: Span, now: datetime) -> str:
    def interpolate(match: re.Match[str]) -> str:
        if match[1] is None:
            return "@{"
        if not match[2]:
            raise ValueError('an "@{" is never closed. Add the "}", or write "@@{" for a literal "@{".')
        return _expression(match[1], window, now)

    if text.startswith("@@"):
        return "@" + _INTERPOLATION.sub(interpolate, text[2:])
    if text.startswith("@") and not text.startswith("@{"):
        return _expression(text[1:], window, now)
    return _INTERPOLATION.sub(interpolate, text)


def _expression(source: str, window: Span, now: datetime) -> str:
    variable = _VARIABLES.get("".join(source.split()).casefold())
    if variable is None:
        raise ValueError(
            f"the expression {json.dumps(source[:80], ensure_ascii=False)} is not supported. Use "
            '"@trigger().outputs.windowStartTime" or "@trigger().outputs.windowEndTime", or "@@" for a literal "@".'
        )
    return format_time(variable(window, now))
