"""The functions for logic, and the table of all that Data Factory has."""

import operator
from collections.abc import Callable
from typing import Any

from windows.definitions.expressions.collections import COLLECTIONS
from windows.definitions.expressions.dates import DATES
from windows.definitions.expressions.numbers import NUMBERS
from windows.definitions.expressions.syntax import quoted
from windows.definitions.expressions.text import TEXT, string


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


def comparisons(order_of_text: Callable[[str], Any]) -> dict[str, Callable[..., bool]]:
    def comparing(holds: Callable[[Any, Any], bool]) -> Callable[..., bool]:
        def compare(left: Any, right: Any) -> bool:
            if isinstance(left, str) and isinstance(right, str):
                return holds(order_of_text(left), order_of_text(right))
            return holds(left, right)

        return compare

    tests = {"greater": operator.gt, "greaterOrEquals": operator.ge, "less": operator.lt, "lessOrEquals": operator.le}
    return {name: comparing(holds) for name, holds in tests.items()}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **DATES,
    **TEXT,
    **NUMBERS,
    **COLLECTIONS,
    **comparisons(order_of_text=str),
    "bool": truth,
    "if": choose,
    "and": every,
    "or": some,
    "not": negate,
    "equals": lambda left, right: left == right,
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
}
