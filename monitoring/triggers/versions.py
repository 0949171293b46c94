"""A trigger's stored versions, and what each changed."""

import json
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator

from windows.definitions.changes import Difference, trigger_differences
from windows.definitions.parameters import masked
from windows.definitions.trigger import TriggerDefinition
from windows.diagnosis.redaction import redact_differences, redact_values
from windows.models import Trigger, Version

PER_PAGE = 10


@dataclass(frozen=True)
class VersionChange:
    version: Version
    differences: list[Difference]  # from the version before


def as_text(trigger: Trigger, version: Version) -> str:
    document = masked(version.definition)
    parameters = parameters_in(document)
    parameters |= redact_values(trigger, parameters)
    return json.dumps(document, indent=2, ensure_ascii=False)


def parameters_in(document: dict[str, Any]) -> dict[str, Any]:
    parameters: dict[str, Any] = document["properties"].get("pipeline", {}).get("parameters", {})
    return parameters


def page_holding(trigger: Trigger, number: int) -> "Page[int]":
    """Version numbers, latest first."""
    return Paginator(range(trigger.version, 0, -1), PER_PAGE).get_page((trigger.version - number) // PER_PAGE + 1)


def version_changes(trigger: Trigger, numbers: list[int]) -> list[VersionChange]:
    versions = list(trigger.versions.filter(number__range=(min(numbers) - 1, max(numbers))).order_by("-number"))
    read = {version.number: TriggerDefinition.model_validate(version.definition) for version in versions}
    changes = {number: trigger_differences(read[number - 1], read[number]) for number in read if number - 1 in read}
    return [
        VersionChange(version, redact_differences(trigger, changes.get(version.number, [])))
        for version in versions
        if version.number in numbers
    ]
