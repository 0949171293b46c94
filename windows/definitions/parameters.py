"""The values that a trigger gives its pipeline. Workers import this for every attempt, so it stays light."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.timing import Grid, Span, format_date, format_time

if TYPE_CHECKING:
    from windows.definitions.expressions.window import WindowScope

MASK = "********"
# Hiding every "1" or "no" would ruin a log and protect nothing.
MIN_SECRET = 4

_VARIABLES: dict[str, Callable[["_Evaluation"], str]] = {
    "trigger().outputs.windowstarttime": lambda run: format_time(run.window.start),
    "trigger().outputs.windowendtime": lambda run: format_time(run.window.end),
    "trigger().outputs.windowdate": lambda run: format_date(run.window.start, run.zone),
    "triggeroutputs().windowstarttime": lambda run: format_time(run.window.start),
    "triggeroutputs().windowendtime": lambda run: format_time(run.window.end),
    "trigger().scheduledtime": lambda run: format_time(run.window.end),
    "trigger().starttime": lambda run: format_time(run.now),
}
_INTERPOLATION = re.compile(r"@@\{|@\{((?:[^}']|'[^']*')*+)(\}?)")


class Parameter(NamedTuple):
    value: Any
    secure: bool = False


def evaluate(
    parameters: dict[str, Any], window: Span, now: datetime, zone: tzinfo = UTC, count: int = 1
) -> dict[str, Parameter]:
    """What one job is given, for the `count` windows that make up `window`. Raises ValueError for a bad expression."""
    return {
        name: Parameter(_Evaluation(window, now, zone, count=count).result(written), _has_secret(written))
        for name, written in parameters.items()
    }


def try_on_sample(written: Any, window: Span, zone: tzinfo = UTC) -> list[str]:
    """Try one parameter before it is saved. Gives its warnings, or raises ValueError."""
    warnings: list[str] = []
    _Evaluation(window, window.end, zone, warnings).result(written)
    return list(dict.fromkeys(warnings))


def check_dates(written: Any, grid: Grid, delay: timedelta) -> None:
    """Raises ValueError if one parameter takes a date from a UTC time, and so misses the date in the grid's zone."""
    for text, sources in expressions_in(written) if grid.zone is not UTC else ():
        from windows.definitions.expressions.local_dates import missed_date

        if fault := missed_date(sources, grid, delay):
            raise ValueError(f"{_shown(text)} {fault}")


def date_fault(parameters: dict[str, Any], grid: Grid, delay: timedelta) -> str:
    """Why a trigger that was stored before `check_dates` would have refused it must not run. Blank if it may."""
    for name, written in parameters.items():
        try:
            check_dates(written, grid, delay)
        except ValueError as error:
            return f'Parameter "{name}": {error} Apply the change, then start the trigger.'
    return ""


def expressions_in(written: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each text in a parameter that holds expressions, with them."""
    match written:
        case dict() | list() if not is_secret(written):
            for part in written.values() if isinstance(written, dict) else written:
                yield from expressions_in(part)
        case str() if written.startswith("@") and not written.startswith(("@@", "@{")):
            yield written, (written[1:],)
        case str():
            matches = _INTERPOLATION.finditer(written.removeprefix("@@"))
            if sources := tuple(match[1] for match in matches if match[1] is not None):
                yield written, sources


def is_secret(written: Any) -> bool:
    return _wrapper(written) in ("securestring", "secureobject")


def masked(written: Any) -> Any:
    """A parameter, or a whole definition, with every secure value in it hidden."""
    if is_secret(written):
        return {key: MASK if key.casefold() == "value" else part for key, part in written.items()}
    if isinstance(written, dict):
        return {key: masked(part) for key, part in written.items()}
    return [masked(part) for part in written] if isinstance(written, list) else written


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)
    else:
        # Inside an object, it reaches the job with JSON's escapes.
        yield from (str(value), json.dumps(value, ensure_ascii=False).strip('"'))


def _shown(text: str) -> str:
    return json.dumps(text if len(text) <= 61 else f"{text[:58]}...", ensure_ascii=False)


def _has_secret(written: Any) -> bool:
    return is_secret(written) or masked(written) != written


def _wrapper(written: Any) -> str:
    """The type, in lower case, of a value written as {"type": ..., "value": ...}."""
    if isinstance(written, dict) and _member(written, "value") is not None:
        return str(_member(written, "type")).casefold()
    return ""


def _member(written: dict[str, Any], name: str) -> Any:
    return next((value for key, value in written.items() if key.casefold() == name), None)


@dataclass
class _Evaluation:
    """Of one parameter. With a list for `warnings`, it also reviews each expression."""

    window: Span
    now: datetime
    zone: tzinfo
    warnings: list[str] | None = None
    count: int = 1

    def result(self, written: Any) -> Any:
        value = self._value(written)
        if len(json.dumps(value, ensure_ascii=False).encode()) > MAX_BYTES:
            raise ValueError(TOO_LARGE)
        return value

    def _value(self, written: Any) -> Any:
        match written:
            case dict() if is_secret(written):
                return _member(written, "value")
            case dict() if _wrapper(written) == "expression":
                return self._value(_member(written, "value"))
            case dict():
                return {key: self._value(part) for key, part in written.items()}
            case list():
                return [self._value(part) for part in written]
            case str() if written.startswith("@@"):
                return "@" + _INTERPOLATION.sub(self._interpolate, written[2:])
            case str() if written.startswith("@") and not written.startswith("@{"):
                return self._expression(written[1:], as_text=False)
            case str():
                return _INTERPOLATION.sub(self._interpolate, written)
        return written

    def _interpolate(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return "@{"
        if not match[2]:
            raise ValueError(
                'an "@{" is never closed. Add the missing quote or "}", or write "@@{" for a literal "@{".'
            )
        return str(self._expression(match[1], as_text=True))

    def _expression(self, source: str, as_text: bool) -> Any:
        if variable := _VARIABLES.get(source.strip().casefold()):
            return variable(self)
        try:
            if self.warnings is not None:
                self.warnings += self._scope.review(source)
            return self._scope.value(source, as_text)
        except ValueError as error:
            escape = "" if "(" in source or "." in source else ' For a literal "@", write "@@".'
            raise ValueError(f"{_shown('@' + source)}: {error}{escape}") from None

    @cached_property
    def _scope(self) -> "WindowScope":
        # Most triggers pass only bare window times, and their workers need not load a parser.
        from windows.definitions.expressions.window import WindowScope

        return WindowScope(self.window, self.now, self.zone, self.count)
