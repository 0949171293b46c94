"""The functions for text, numbers and logic, and the table of all that parameters and templates share."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any

from windows.definitions.expressions.dates import DATES
from windows.definitions.expressions.syntax import quoted
from windows.definitions.parameters import MAX_BYTES, TOO_LARGE


def string(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")


def concat(first: Any, *others: Any) -> Any:
    parts = (first, *others)
    if all(isinstance(part, list) for part in parts):
        return [each for part in parts for each in part]
    return "".join(map(string, parts))


def substring(text: str, start: int, length: int = MAX_BYTES) -> str:
    length = len(text) - start if length == MAX_BYTES else length
    if start < 0 or length < 0 or start + length > len(text):
        raise ValueError(f"{quoted(text)} has {len(text)} characters, counted from 0. Keep start and length inside it.")
    return text[start : start + length]


def replace(text: str, old: str, new: str) -> str:
    if not old:
        raise ValueError("the text to look for is empty. Give at least one character.")
    if len(text) + text.count(old) * (len(new) - len(old)) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return text.replace(old, new)


def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else [text]


def join(items: list[Any], separator: str) -> str:
    if len(items) * len(separator) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return separator.join(map(string, items))


def whole(value: Any) -> int:
    if not (digits := re.fullmatch(r"\s*([-+]?[0-9]{1,19})(\.0*)?\s*", string(value))):
        raise ValueError(f"{quoted(value)} is not a whole number. Give digits only.")
    return int(digits[1])


def truth(value: Any) -> bool:
    if isinstance(value, int | float):
        return bool(value)
    if (word := string(value).strip().lower()) not in ("true", "false"):
        raise ValueError(f"{quoted(value)} is neither true nor false. Give 'true', 'false' or a number.")
    return word == "true"


def choose(condition: bool, then: Any, otherwise: Any) -> Any:
    return then if condition else otherwise


def every(first: bool, *others: bool) -> bool:
    return first and all(others)


def some(first: bool, *others: bool) -> bool:
    return first or any(others)


def negate(condition: bool) -> bool:
    return not condition


def divide(left: float, right: float) -> float:
    if isinstance(left, int) and isinstance(right, int):
        # .NET rounds towards zero, and Python's // rounds down.
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return left / right


def remainder(left: int, right: int) -> float:
    return left - right * divide(left, right)


def _on_text(change: Callable[[str], str]) -> Callable[..., str]:
    def function(text: str) -> str:
        return change(text)

    return function


def _on_numbers(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def function(left: float, right: float) -> Any:
        return combine(left, right)

    return function


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **DATES,
    "concat": concat,
    "substring": substring,
    "replace": replace,
    "split": split,
    "join": join,
    "toLower": _on_text(str.lower),
    "toUpper": _on_text(str.upper),
    "trim": _on_text(str.strip),
    "string": string,
    "int": whole,
    "bool": truth,
    "if": choose,
    "and": every,
    "or": some,
    "not": negate,
    "equals": lambda left, right: left == right,
    "greater": lambda left, right: left > right,
    "greaterOrEquals": lambda left, right: left >= right,
    "less": lambda left, right: left < right,
    "lessOrEquals": lambda left, right: left <= right,
    "add": _on_numbers(operator.add),
    "sub": _on_numbers(operator.sub),
    "mul": _on_numbers(operator.mul),
    "div": divide,
    "mod": remainder,
    "createArray": lambda *items: list(items),
    "length": lambda items: len(items),
    "empty": lambda items: items is None or len(items) == 0,
    "contains": lambda items, item: item in items,
    "first": lambda items: next(iter(items), None),
    "last": lambda items: next(reversed(items), None),
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
}
