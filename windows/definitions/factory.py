"""Telling tumbling window triggers from all else that a factory's files hold."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from windows.definitions.documents import member
from windows.definitions.findings import Finding, Place
from windows.names import name_key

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
_OTHER_PLACES = re.compile(
    r"(pipeline|dataset|linkedservice|dataflow|integrationruntime|notebook|sqlscript|credential|factory)s?/[^/]*"
    r"|.*/(package(-lock)?|[tj]sconfig|publish_config)\.json"
)
_TUMBLING_SIGNS = re.compile(r'tumbl\w*trigger|"tumbl|"maxconcurrency"')
_OTHER_SIGNS = re.compile(rf'"(activities|linkedservicename|{"|".join(_OTHER_TRIGGERS)})"')


class Found(NamedTuple):
    """Something that a file defines. `faults` are what a template left unresolved in it."""

    resource: Any
    place: Place
    is_export: bool
    faults: tuple[Finding, ...] = ()

    @property
    def key(self) -> str:
        name = member(self.resource, "name")
        return name_key(name) if isinstance(name, str) else ""


def resources(document: Any, path: Path) -> Iterator[Found]:
    """Each thing that a JSON file defines. One that is alone in its file takes the file's name if it has none."""
    place = Place(str(path))
    if isinstance(listed := member(document, "value"), list):
        document, place = listed, place.at("value")
    if isinstance(document, list):
        for position, each in enumerate(document):
            yield Found(each, place.at(position), is_export=True)
        return
    if isinstance(document, dict) and member(document, "name") is None:
        document["name"] = path.stem
    yield Found(document, place, is_export=False)


def buries_trigger(document: Any) -> bool:
    """Whether there is a tumbling window trigger at any depth."""
    pending = [document]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            if _type(part) == "tumblingwindowtrigger" and member(part, "typeProperties"):
                return True
            pending += part.values()
        elif isinstance(part, list):
            pending += part
    return False


def is_plainly_unrelated(path: Path, text: str) -> bool:
    """Whether a file that cannot be parsed is surely no trigger. One that was cut short may not say "tumbling"."""
    text, where = text.lower(), f"{path.absolute().parent.name}/{path.name}".lower()
    if _TUMBLING_SIGNS.search(text):
        return False
    if '"contentversion"' in text:
        return not re.search(r"microsoft\.(datafactory|synapse)", text)
    if _OTHER_PLACES.fullmatch(where) or _OTHER_SIGNS.search(text):
        return True
    return '"' in text and "trigger" not in where and not re.search('"(name|properties)"', text)


def strip_envelope(resource: dict[str, Any]) -> None:
    for key in [key for key in resource if key.casefold() in _ENVELOPE]:
        del resource[key]


def is_template(document: Any) -> bool:
    return isinstance(member(document, "resources"), list | dict) and not is_tumbling(document)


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
