"""Finding definition files and parsing them, before anything is known of what they hold."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from windows.definitions.findings import Finding, Findings, Place

MAX_BYTES = 50_000_000
MAX_DEPTH = 32

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


class Malformed(ValueError):
    """Text that is not JSON."""

    def __init__(self, error: json.JSONDecodeError) -> None:
        super().__init__(
            f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Look there for a trailing or missing comma, a comment, or an unfilled <placeholder>."
        )
        self.text = error.doc


class _Decoder(json.JSONDecoder):
    """ARM allows a template to hold comments, and line breaks inside strings."""

    def decode(self, s: str, *_: Any) -> Any:
        try:
            return super().decode(s)
        except json.JSONDecodeError:
            if '"contentVersion"' not in s:
                raise
        # Blanks keep the line and column of any error that remains.
        bare = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), s)
        return json.JSONDecoder(object_pairs_hook=_Object, strict=False).decode(bare)


class _Object(dict[str, Any]):
    """A JSON object that remembers which keys it was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        if len(self) < len(pairs):
            self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def find(paths: Iterable[Path], findings: Findings) -> list[Path]:
    """The files named, and the definition files in the folders named, each once."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in _search(path, findings) if os.path.isdir(path) else [path]:  # noqa: PTH112 (it never raises)
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _search(folder: Path, findings: Findings) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        findings.error(Place(error.filename), f"cannot be searched: {error.strerror}. Check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for name in sorted(names):
            if not name.startswith(".") and (name.lower().endswith(".json") or name.lower() == "pipelines.toml"):
                yield Path(parent, name)


def is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def load(path: Path) -> Any:
    """The file's content. Raises ValueError with a message for people."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES // 1_000_000} MB. Split it, or move it out of the folder.")
    return parse(data, toml=is_toml(path))


def parse(data: bytes, *, toml: bool = False) -> Any:
    try:
        if toml:
            return tomllib.loads(data.decode("utf-8-sig"))
        return json.loads(data, cls=_Decoder, object_pairs_hook=_Object)
    except json.JSONDecodeError as error:
        raise Malformed(error) from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}. Text needs quotes, and a name may appear only once.") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not valid {error.encoding}. Save the file as UTF-8.") from None
    except RecursionError:
        raise ValueError(f"is nested too deeply. A definition has at most {MAX_DEPTH} levels.") from None
    except ValueError:
        raise ValueError("holds a number with thousands of digits. Put it in quotes.") from None


def rebuilt(original: dict[str, Any], items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """An object made from `original`, which still knows the keys that it was given twice."""
    copy = _Object(list(items))
    copy.repeated = getattr(original, "repeated", [])
    return copy


def unstorable(value: Any, place: Place, depth: int = 0) -> Iterator[Finding]:
    """What the parsers let through, but a database or a job's environment would refuse or alter."""
    match value:
        case dict() | list() if depth >= MAX_DEPTH:
            yield Finding(place, f"is nested too deeply. A definition has at most {MAX_DEPTH} levels.")
        case dict():
            for key in getattr(value, "repeated", ()):
                yield Finding(place.at(key), "is given twice. Keep one.")
            for key, each in value.items():
                yield from unstorable(key, place)
                yield from unstorable(each, place.at(key), depth + 1)
        case list():
            for position, each in enumerate(value):
                yield from unstorable(each, place.at(position), depth + 1)
        case str() if found := _UNSTORABLE.search(value):
            yield Finding(place, f"holds the character \\u{ord(found[0]):04x}, which is not text. Remove it.")
        case int() | float() if not abs(value) < 2 ** (63 if isinstance(value, int) else 53):
            yield Finding(place, "is NaN, infinite or too large. Write an ordinary number, or put it in quotes.")


def member(value: Any, *keys: str) -> Any:
    """Follow `keys`, in any letter case, down through objects. None if they lead nowhere."""
    for key in keys:
        items = value.items() if isinstance(value, dict) else ()
        value = next((each for name, each in items if name.casefold() == key.casefold()), None)
    return value
