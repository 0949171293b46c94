"""The functions for numbers. A result is whole if both arguments are."""

import math
import operator
import random
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.expressions.syntax import quoted
from windows.definitions.expressions.text import string

# A comma is refused: 1,234 is over a thousand in one country, and under two in the next.
_FLOAT = re.compile(r"\s*[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?\s*")


def whole(value: Any) -> int:
    if not (digits := re.fullmatch(r"\s*([-+]?[0-9]{1,19})(\.0*)?\s*", string(value))):
        raise ValueError(f"{quoted(value)} is not a whole number. Give digits only.")
    return int(digits[1])


def to_float(value: Any) -> float:
    if not _FLOAT.fullmatch(string(value)):
        raise ValueError(f"{quoted(value)} is not a number. Write it like '1234.5', with no comma.")
    return float(value)


def whole_numbers(start: int, count: int) -> list[int]:
    if count < 0:
        raise ValueError(f"the count is {count}. Give 0 or more.")
    if count > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return list(range(start, start + count))


def random_number(least: int, limit: int) -> int:
    if limit <= least:
        raise ValueError(f"no number is at least {least} and below {limit}. Raise the limit.")
    return random.randrange(least, limit)


def _remainder(left: Fraction, right: Fraction) -> Fraction:
    # .NET rounds the quotient towards zero, and Python's % rounds it down.
    return left - right * math.trunc(left / right)


def _arithmetic(combine: Callable[[Fraction, Fraction], Fraction]) -> Callable[..., float]:
    def function(left: float, right: float) -> float:
        # From the digits as written, so that sub(10, 10.333) is -0.333 and not -0.3330000000000002.
        result = combine(Fraction(str(left)), Fraction(str(right)))
        return math.trunc(result) if isinstance(left, int) and isinstance(right, int) else float(result)

    return function


def _extreme(pick: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    def function(first: Any, *others: float) -> Any:
        numbers = first if isinstance(first, list) and not others else [first, *others]
        if not numbers or any(type(number) not in (int, float) for number in numbers):
            raise ValueError(f"{quoted(numbers)} will not do. Give one or more numbers, or one list of them.")
        return pick(numbers)

    return function


NUMBERS: dict[str, Callable[..., Any]] = {
    "int": whole,
    "float": to_float,
    "add": _arithmetic(operator.add),
    "sub": _arithmetic(operator.sub),
    "mul": _arithmetic(operator.mul),
    "div": _arithmetic(operator.truediv),
    "mod": _arithmetic(_remainder),
    "min": _extreme(min),
    "max": _extreme(max),
    "range": whole_numbers,
    "rand": random_number,
}
