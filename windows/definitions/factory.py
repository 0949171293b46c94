"""Telling tumbling window triggers from all else that a factory's files hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from windows.definitions.documents import member
from windows.definitions.findings import Place

_OTHER_TRIGGERS = {
    "blobeventstrigger",
    "blobtrigger",
    "chainingtrigger",
    "customeventstrigger",
    "multiplepipelinetrigger",
    "reruntumblingwindowtrigger",
    "scheduletrigger",
}
# A REST reply describes the factory's copy with these. They change when the definition does not.
_ENVELOPE = {"id", "etag", "type"}


def resources(document: Any, path: Path) -> Iterator[tuple[Place, Any]]:
    """Each thing that a JSON file defines. One that is alone in its file takes the file's name if it has none."""
    place = Place(str(path))
    if isinstance(listed := member(document, "value"), list):
        document, place = listed, place.at("value")
    if isinstance(document, list):
        for position, each in enumerate(document):
            yield place.at(position), each
        return
    if isinstance(document, dict) and member(document, "name") is None:
        document["name"] = path.stem
    yield place, document


def strip_envelope(resource: dict[str, Any]) -> None:
    for key in [key for key in resource if key.casefold() in _ENVELOPE]:
        del resource[key]


def is_template(document: Any) -> bool:
    return isinstance(member(document, "resources"), list) and member(document, "contentVersion") is not None


def is_other_trigger(resource: Any) -> bool:
    return _type(member(resource, "properties")) in _OTHER_TRIGGERS


def is_tumbling(resource: Any) -> bool:
    """Whether it is meant as a tumbling window trigger. One with a slip in it must get an error, not be skipped."""
    if not isinstance(resource, dict) or is_other_trigger(resource):
        return False
    return any(
        _type(part).startswith("tumbl") or member(part, "typeProperties", "frequency") is not None
        for part in (resource, *resource.values())
    )


def _type(part: Any) -> str:
    written = member(part, "type")
    return written.strip().casefold() if isinstance(written, str) else ""
