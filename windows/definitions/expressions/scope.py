"""Evaluating a parsed expression, within limits."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

from windows.definitions.expressions.arguments import convert, kinds
from windows.definitions.expressions.functions import choose
from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.expressions.syntax import Call, Literal, Member, Node, quoted
from windows.wording import did_you_mean


class Scope:
    """What an expression can see. A function whose first argument is named `scope` is given this."""

    functions: ClassVar[dict[str, Callable[..., Any]]]
    unknown_cure: ClassVar[str]
    # Many results that are each small enough could still take minutes, so all of them draw on this.
    allowance = 20 * MAX_BYTES

    def evaluate(self, node: Node) -> Any:
        match node:
            case Literal():
                return node.value
            case Member():
                return _member(self.evaluate(node.owner), self.evaluate(node.key), node.is_optional)
        name, function = self.look_up(node.name)
        wanted = kinds(name, function, len(node.arguments))
        if function is choose:
            condition, then, otherwise = node.arguments
            return self.evaluate(choose(convert(name, bool, self.evaluate(condition)), then, otherwise))
        given = zip(wanted, self.arguments(node), strict=True)
        return self.call(name, [convert(name, kind, value) for kind, value in given])

    def arguments(self, call: Call) -> list[Any]:
        return [self.evaluate(argument) for argument in call.arguments]

    def look_up(self, written: str) -> tuple[str, Callable[..., Any]]:
        key = written.lower()
        for name, function in self.functions.items():
            if name.lower() == key:
                return name, function
        hint = did_you_mean(written[:40], self.functions)
        raise ValueError(f"the function {quoted(written)} is not known here.{hint} {self.unknown_cure}")

    def call(self, name: str, arguments: list[Any]) -> Any:
        function = self.functions[name]
        try:
            result = function(*([self] if function.__code__.co_varnames[:1] == ("scope",) else []), *arguments)
            if isinstance(result, int | float) and not abs(result) < 2**63:
                raise OverflowError
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from None
        except ZeroDivisionError:
            raise ValueError(f"{name} divides by zero. Guard it with if().") from None
        except OverflowError:
            raise ValueError(f"{name} goes outside the years 1 to 9999, or 64 bits. Use a smaller number.") from None
        except TypeError:
            raise ValueError(f"{name} cannot work on {quoted(arguments)}. Convert with int() or string().") from None
        return self.spend(result)

    def spend(self, result: Any) -> Any:
        size = len(result if isinstance(result, str) else json.dumps(result, default=vars))
        self.allowance -= size + 100
        if size > MAX_BYTES:
            raise ValueError(TOO_LARGE)
        if self.allowance < 0:
            raise ValueError("the expressions take too much work to evaluate. Move the logic into the pipeline.")
        return result


def _member(owner: Any, key: Any, is_optional: bool) -> Any:
    if isinstance(owner, dict) and isinstance(key, str):
        for name, value in owner.items():
            if name.casefold() == key.casefold():
                return value
        if is_optional:
            return None
        cure = did_you_mean(key[:40], list(owner)[:100])
        raise ValueError(f"there is no property {quoted(key)}.{cure} Use one of: {', '.join(owner)[:200]}.")
    if isinstance(owner, list) and isinstance(key, int) and 0 <= key < len(owner):
        return owner[key]
    if is_optional and (owner is None or isinstance(owner, list)):
        return None
    raise ValueError(f"{quoted(owner)} has no part {quoted(key)}. Lists count from 0, and only objects have names.")
