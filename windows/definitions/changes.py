"""How one version of a definition differs from another, field by field."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from windows.definitions.findings import SourceLocation
from windows.definitions.parameters import MASK, is_secret, masked
from windows.names import name_key

if TYPE_CHECKING:  # every command and worker loads this module, and pydantic takes 100 ms to import
    from windows.definitions.trigger import TriggerDefinition

GRID_FIELDS = ("frequency", "interval", "startTime", "timeZone")

_ABSENT = object()


class Difference(NamedTuple):
    """Both values are ready to print, and never secret."""

    field: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.field}: {self.old} -> {self.new}"


def trigger_differences(old: TriggerDefinition, new: TriggerDefinition) -> list[Difference]:
    """Nothing if the two only spell the same values differently."""
    before, after = _comparable(old), _comparable(new)
    if old.schedule.grid == new.schedule.grid:
        for key in GRID_FIELDS:
            before.pop(key, None)
            after.pop(key, None)
    return differences(before, after)


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[Difference]:
    return list(_compare(old, new, SourceLocation("")))


class _Name(str):
    """A reference, which is the same in any letter case."""


def _comparable(trigger: TriggerDefinition) -> dict[str, Any]:
    """The definition with typeProperties, where most edits are made, at the top."""
    document = trigger.to_json()
    properties = document.pop("properties")
    schedule = properties.pop("typeProperties")
    references = [entry.get("referenceTrigger") for entry in schedule["dependsOn"]]
    for reference in filter(None, [*references, properties.get("pipeline", {}).get("pipelineReference")]):
        reference["referenceName"] = _Name(reference["referenceName"])
    del document["name"]
    return {**schedule, "properties": properties, "other keys": document}


def _compare(old: Any, new: Any, location: SourceLocation) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict) and not (is_secret(old) or is_secret(new)):
        for key in old | new:
            yield from _compare(old.get(key, _ABSENT), new.get(key, _ABSENT), location.at(key))
    elif isinstance(old, list) and isinstance(new, list):
        for position, pair in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _compare(*pair, location.at(position))
    elif not _is_same(old, new):
        # A value that is being made secure was the same secret before.
        hide = is_secret(old) or is_secret(new)
        yield Difference(location.field.removeprefix("properties."), _shown(old, hide), _shown(new, hide))


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, _Name) and isinstance(new, _Name):
        return name_key(old) == name_key(new)
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def _shown(value: Any, hide: bool) -> str:
    if value is _ABSENT:
        return "(none)"
    return MASK if hide else json.dumps(masked(value), ensure_ascii=False)
