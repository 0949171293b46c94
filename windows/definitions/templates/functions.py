"""ARM's functions that need no scope: Data Factory's, with those that ARM adds or defines otherwise."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import reduce
from typing import Any
from urllib.parse import urljoin

from windows.definitions.expressions import collections, formats, text
from windows.definitions.expressions.arguments import Format
from windows.definitions.expressions.functions import FUNCTIONS, comparisons
from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.expressions.syntax import quoted
from windows.definitions.expressions.text import string
from windows.timing import Timespan

_ISO = Format("yyyy-MM-ddTHH:mm:ssZ")
# These would give each apply another value. ARM has only guid, and there it is a hash.
_CHANGING = ("guid", "rand")


def _date_time_add(time: datetime, duration: str, format: Format = _ISO) -> str:
    return formats.write(Timespan.parse(duration).after(time.replace(tzinfo=UTC)), format)


def _format(pattern: str, *values: Any) -> str:
    texts = {str(position): string(value) for position, value in enumerate(values)}
    if pattern.count("{") * max(map(len, texts.values()), default=0) > 20 * MAX_BYTES:
        raise ValueError(TOO_LARGE)

    def fill(found: re.Match[str]) -> str:
        if found[1] is not None and found[1] not in texts:
            raise ValueError(f"{quoted(found[0])} has no argument. Write {{0}}, {{1}} and so on, with no format.")
        return found[0][0] if found[1] is None else texts[found[1]]

    return re.sub(r"\{\{|\}\}|\{([^{}]*)\}", fill, pattern)


def _pad_left(value: Any, length: int, padding: str = " ") -> str:
    if len(padding) != 1:
        raise ValueError(f"{quoted(padding)} cannot pad. Give one character.")
    if length > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return string(value).rjust(length, padding)


def _uri(base: str, relative: str) -> str:
    relative = relative.removeprefix("/") if base.endswith("/") else relative
    scheme, separator, rest = base.partition("://")
    if not separator or "://" in relative.partition("?")[0]:
        return urljoin(base, relative)
    # urljoin resolves only against the schemes that it knows, which abfss and wasbs are not.
    return scheme + urljoin(f"https://{rest}", relative).removeprefix("https")


def _split(value: str, separators: Any) -> list[str]:
    if isinstance(separators, str):
        return text.split(value, separators)
    if not isinstance(separators, list) or not all(isinstance(separator, str) for separator in separators):
        raise ValueError(f"{quoted(separators)} cannot separate. Give text, or a list of it.")
    pattern = "|".join(re.escape(separator) for separator in separators if separator)
    return re.split(pattern, value) if pattern else [value]


def _contains(container: Any, item: Any) -> bool:
    if isinstance(container, dict):
        return string(item).casefold() in map(str.casefold, container)
    return (string(item) if isinstance(container, str) else item) in container


def _create_object(*pairs: Any) -> dict[str, Any]:
    if len(pairs) % 2:
        raise ValueError(f"the key {quoted(pairs[-1])} has no value. Give keys and values in pairs.")
    return dict(zip(map(string, pairs[::2]), pairs[1::2], strict=True))


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    merged, spellings = dict(old), {key.casefold(): key for key in old}
    for written, value in new.items():
        key = spellings.get(written.casefold(), written)
        merged[key] = _merged(merged.get(key), value)
    return merged


def _union(first: Any, *others: Any) -> Any:
    shallow = collections.union(first, *others)
    return reduce(_merged, others, first) if isinstance(shallow, dict) else shallow


def _intersection(first: Any, *others: Any) -> Any:
    if isinstance(common := collections.intersection(first, *others), list):
        return common
    folded = [{key.casefold(): value for key, value in other.items()} for other in others]
    return {
        key: value
        for key, value in first.items()
        if all(key.casefold() in other and other[key.casefold()] == value for other in folded)
    }


def _alphabetical(value: str) -> Any:
    """Punctuation, then digits, then letters. Case only breaks a tie, with "a" before "A"."""
    return [(letter.isalpha(), letter.isdigit(), letter) for letter in value.casefold()], value.swapcase()


ARM_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in FUNCTIONS.items() if name not in _CHANGING},
    **comparisons(_alphabetical),
    "contains": _contains,
    "createObject": _create_object,
    "dataUri": lambda value: f"data:text/plain;charset=utf8;base64,{text.to_base64(string(value))}",
    "dateTimeAdd": _date_time_add,
    "format": _format,
    "intersection": _intersection,
    "padLeft": _pad_left,
    "split": _split,
    "union": _union,
    "uri": _uri,
    "true": lambda: True,
    "false": lambda: False,
    "null": lambda: None,
}
