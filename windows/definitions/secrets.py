"""Putting back the secure values that an export, or the editor, showed masked."""

from typing import Any

from windows.definitions.documents import member
from windows.definitions.findings import Findings, SourceLocation
from windows.definitions.parameters import MASK, is_secret
from windows.definitions.trigger import TriggerDefinition


def with_secrets(
    trigger: TriggerDefinition, stored: dict[str, Any], location: SourceLocation, findings: Findings
) -> TriggerDefinition:
    """`trigger`, with each masked value replaced by the secret at the same place in the `stored` parameters."""
    call, location = trigger.properties.pipeline, location.at("properties", "pipeline", "parameters")
    parameters = {
        name: _restored(written, stored.get(name), location.at(name), findings)
        for name, written in call.parameters.items()
    }
    call = call.model_copy(update={"parameters": parameters})
    return trigger.model_copy(update={"properties": trigger.properties.model_copy(update={"pipeline": call})})


def _restored(written: Any, stored: Any, location: SourceLocation, findings: Findings) -> Any:
    if is_secret(written):
        if member(written, "value") != MASK:
            return written
        if not is_secret(stored):
            findings.error(location, "is masked, and no secure value is stored here to keep. Write the real value.")
        return {key: member(stored, key) if key.casefold() == "value" else part for key, part in written.items()}
    if isinstance(written, dict):
        old = stored if isinstance(stored, dict) else {}
        return {key: _restored(part, old.get(key), location.at(key), findings) for key, part in written.items()}
    if isinstance(written, list):
        # Secrets in a list are known only by position, which means nothing once an item is added or removed.
        items = stored if isinstance(stored, list) and len(stored) == len(written) else [None] * len(written)
        return [_restored(part, items[at], location.at(at), findings) for at, part in enumerate(written)]
    return stored if written == MASK and is_secret(stored) else written
