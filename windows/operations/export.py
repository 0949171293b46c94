"""Stored triggers, as documents that `apply` reads back."""

from collections.abc import Iterable
from typing import Any

from django.db.models import F

from windows.definitions.parameters import masked
from windows.definitions.trigger import TriggerDefinition
from windows.models import Version


def exported(trigger_ids: Iterable[int]) -> list[dict[str, Any]]:
    """The current definitions, by name, with secure parameters masked."""
    versions = Version.objects.filter(trigger__in=list(trigger_ids), number=F("trigger__version"))
    # Read and written again, as PostgreSQL does not keep the order of keys.
    triggers = map(TriggerDefinition.model_validate, versions.values_list("definition", flat=True))
    return [_masked(trigger.to_json()) for trigger in sorted(triggers, key=lambda each: each.key)]


def _masked(document: dict[str, Any]) -> dict[str, Any]:
    parameters = document["properties"].get("pipeline", {}).get("parameters", {})
    parameters |= {name: masked(each) for name, each in parameters.items()}
    return document
