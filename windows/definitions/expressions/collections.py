"""The functions for lists and objects. Some take text too, as a list of characters."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from windows.definitions.documents import parse, unstorable
from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.expressions.syntax import quoted
from windows.definitions.expressions.text import string
from windows.definitions.findings import SourceLocation


def concat(first: Any, *others: Any) -> Any:
    parts = (first, *others)
    if all(isinstance(part, list) for part in parts):
        return [item for part in parts for item in part]
    return "".join(map(string, parts))


def join(items: list[Any], separator: str) -> str:
    if len(items) * len(separator) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return separator.join(map(string, items))


def from_json(text: str) -> Any:
    value = parse(text.encode())
    for fault in unstorable(value, SourceLocation(quoted(text))):
        raise ValueError(str(fault))
    return value


def take(items: Any, count: int) -> Any:
    return _ordered(items)[: max(count, 0)]


def skip(items: Any, count: int) -> Any:
    return _ordered(items)[max(count, 0) :]


def union(first: Any, *others: Any) -> Any:
    parts = (first, *others)
    if _are_objects(parts):
        return {key: value for part in parts for key, value in part.items()}
    return list(_distinct(concat(*parts)).values())


def intersection(first: Any, *others: Any) -> Any:
    parts = (first, *others)
    if _are_objects(parts):
        return {key: parts[-1][key] for key in first if all(key in other for other in others)}
    in_all = set.intersection(*(set(_distinct(part)) for part in parts))
    return [item for text, item in _distinct(first).items() if text in in_all]


def _ordered(items: Any) -> str | list[Any]:
    if not isinstance(items, str | list):
        raise ValueError(f"{quoted(items)} has no order. Give text or a list.")
    return items


def _are_objects(parts: tuple[Any, ...]) -> bool:
    if all(isinstance(part, dict) for part in parts):
        return True
    if all(isinstance(part, list) for part in parts):
        return False
    raise ValueError(f"{quoted(parts)} cannot be combined. Give only lists, or only objects.")


def _distinct(items: Iterable[Any]) -> dict[str, Any]:
    """By their JSON, as lists and objects cannot be in a set."""
    return {json.dumps(item, sort_keys=True): item for item in items}


COLLECTIONS: dict[str, Callable[..., Any]] = {
    "concat": concat,
    "join": join,
    "json": from_json,
    "array": lambda value: value if isinstance(value, list) else [value],
    "createArray": lambda *items: list(items),
    "length": lambda items: len(items),
    "empty": lambda items: items is None or len(items) == 0,
    "contains": lambda items, item: item in items,
    "first": lambda items: next(iter(_ordered(items)), None),
    "last": lambda items: next(reversed(_ordered(items)), None),
    "take": take,
    "skip": skip,
    "union": union,
    "intersection": intersection,
}
