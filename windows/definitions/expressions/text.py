"""The functions for text."""

import base64
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote
from uuid import uuid4

from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.expressions.syntax import quoted


def string(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, float):
        return str(value).removesuffix(".0").upper()  # .NET writes 3 and 1E-05
    return "" if value is None else str(value)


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


def trim(text: str) -> str:
    return text.strip()


def to_lower(text: str) -> str:
    return _change_case(text, str.lower)


def to_upper(text: str) -> str:
    return _change_case(text, str.upper)


def starts_with(text: str, start: str) -> bool:
    return to_upper(text).startswith(to_upper(start))


def ends_with(text: str, end: str) -> bool:
    return to_upper(text).endswith(to_upper(end))


def index_of(text: str, part: str) -> int:
    return to_upper(text).find(to_upper(part))


def last_index_of(text: str, part: str) -> int:
    return to_upper(text).rfind(to_upper(part))


def guid(format: str = "D") -> str:
    value = uuid4()
    forms = {"D": str(value), "N": value.hex, "B": f"{{{value}}}", "P": f"({value})"}
    if format.upper() not in forms:
        raise ValueError(f"{quoted(format)} is not a format. Use 'D', 'N', 'B' or 'P'.")
    return forms[format.upper()]


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def from_base64(text: str) -> str:
    try:
        return _without_nul(base64.b64decode("".join(text.split()), validate=True).decode())
    except ValueError:
        raise ValueError(f"{quoted(text)} is not text in base64. Give UTF-8, encoded as base64() does.") from None


def to_uri_component(text: str) -> str:
    return quote(text, safe="")


def from_uri_component(text: str) -> str:
    try:
        return _without_nul(unquote(text, errors="strict"))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not escaped text. Give UTF-8, escaped as uriComponent() does.") from None


def to_data_uri(text: str) -> str:
    return f"data:text/plain;charset=utf-8;base64,{to_base64(text)}"


def from_data_uri(uri: str) -> str:
    header, comma, content = uri.partition(",")
    if not (comma and header.lower().startswith("data:")):
        raise ValueError(f"{quoted(uri)} is not a data URI. Give one like 'data:;base64,aGk='.")
    content = from_uri_component(content)
    return from_base64(content) if header.lower().endswith(";base64") else content


def _change_case(text: str, change: Callable[[str], str]) -> str:
    """Letter for letter, as .NET does. Python alone would turn ß into SS, and so move every position after it."""
    changes = {ord(letter): change(letter) for letter in set(text) if len(change(letter)) == 1}
    return text.translate(changes)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("an environment variable cannot hold NUL")
    return text


TEXT: dict[str, Callable[..., Any]] = {
    "string": string,
    "substring": substring,
    "replace": replace,
    "split": split,
    "trim": trim,
    "toLower": to_lower,
    "toUpper": to_upper,
    "startsWith": starts_with,
    "endsWith": ends_with,
    "indexOf": index_of,
    "lastIndexOf": last_index_of,
    "guid": guid,
    "base64": to_base64,
    **dict.fromkeys(("base64ToString", "decodeBase64"), from_base64),
    **dict.fromkeys(("uriComponent", "encodeUriComponent"), to_uri_component),
    **dict.fromkeys(("uriComponentToString", "decodeUriComponent"), from_uri_component),
    "dataUri": to_data_uri,
    "dataUriToString": from_data_uri,
}
