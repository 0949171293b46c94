"""Stored triggers, as documents that `apply` reads back."""

from collections.abc import Iterable
from typing import Any

from django.db.models import F

from windows.definitions.parameters import masked
from windows.definitions.trigger import TriggerDefinition
from windows.models import Version
from windows.names import name_key


def exported(trigger_ids: Iterable[int]) -> list[dict[str, Any]]:
    """The current definitions, by name, with secure parameters masked."""
    versions = Version.objects.filter(trigger__in=list(trigger_ids), number=F("trigger__version"))
    by_name = sorted(versions, key=lambda version: name_key(version.definition["name"]))
    return [document_of(version) for version in by_name]


def document_of(version: Version) -> dict[str, Any]:
    # Read and written again, as PostgreSQL does not keep the order of keys.
    document = TriggerDefinition.model_validate(version.definition).to_json()
    parameters = document["properties"].get("pipeline", {}).get("parameters", {})
    parameters |= {name: masked(value) for name, value in parameters.items()}
    return document
