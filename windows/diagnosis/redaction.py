"""Masking secrets in history. A value that was secure in any version of a trigger is masked in all of them."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from windows.definitions.changes import Difference
from windows.definitions.findings import SourceLocation
from windows.definitions.parameters import MASK, MIN_SECRET, is_secret, masked, texts_in
from windows.models import Attempt, Event, EventKind, Graph, Run, Trigger, Version, Window

_WHOLE = ("pipeline: ", "pipeline.parameters: ")
_OVERRIDE = re.compile(r"^Parameter ([^=\n]+) = (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class _PastSecrets:
    names: frozenset[str]  # of the parameters that held a secure value in any version
    values: frozenset[str]  # which may have stood under another name too

    def are_in(self, text: str) -> bool:
        return any(value in text for value in self.values)


def secure_parameters(trigger: Trigger) -> dict[str, Any]:
    """Those that hold a secure value in its current version, masked."""
    return {name: hidden for name, value in trigger.parameters.items() if (hidden := masked(value)) != value}


def redact_values(trigger: Trigger, values: dict[str, Any]) -> dict[str, Any]:
    """The parameters of an attempt, or of a version whose own secure values are masked already."""
    past, secure = _past_secrets(trigger.pk, trigger.revision), secure_parameters(trigger)

    def is_hidden(name: str, value: Any) -> bool:
        if past.are_in(json.dumps(value, ensure_ascii=False)):
            return not is_secret(value)
        return name in past.names and value != secure.get(name) and not is_secret(value)

    return {name: MASK if is_hidden(name, value) else value for name, value in values.items()}


def overrides_of(trigger: Trigger, run: Run | None) -> dict[str, Any]:
    """The values that a person gave to this run, fit to be shown."""
    return redact_values(trigger, run.overrides) if run and run.overrides else {}


def redact_differences(trigger: Trigger, differences: list[Difference]) -> list[Difference]:
    return [_hidden(difference) if _reveals(trigger, str(difference)) else difference for difference in differences]


def override_lines(values: dict[str, Any]) -> list[str]:
    """How an event records the values that a rerun was given."""
    return [f"Parameter {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]


def redact_detail(graph: Graph, event: Event) -> str:
    trigger = graph.get(event.trigger_id or 0)
    if event.kind == EventKind.RERUN:
        return _OVERRIDE.sub(lambda line: _redact_override(trigger, line), event.detail)
    if event.kind == EventKind.FAILED and trigger:  # it may hold the job's message
        return redact_log_line(trigger, event.detail)
    if event.kind != EventKind.APPLIED:
        return event.detail
    return "\n".join(
        str(_hidden(_parsed(line))) if _reveals(trigger, line) else line for line in event.detail.split("\n")
    )


def redact_log_line(trigger: Trigger, line: str) -> str:
    """It may have been written before a value in it was made secure."""
    if line and trigger.version > 1:
        for secret in sorted(_past_secrets(trigger.pk, trigger.revision).values, key=len, reverse=True):
            line = line.replace(secret, MASK)
    return line


def secrets_unknown_to(attempt: Attempt) -> frozenset[str]:
    """What its log may hold unmasked, because the trigger has been edited since it began."""
    edited = Window.objects.filter(pk=attempt.window_id).exclude(trigger__version=attempt.version)
    found = edited.values_list("trigger", "trigger__revision").first()
    return _past_secrets(*found).values if found else frozenset()


def _reveals(trigger: Trigger | None, difference: str) -> bool:
    """Whether it is a change to a secret, to a part of one, or to a whole that holds one."""
    is_whole = difference.startswith(_WHOLE)
    if not (is_whole or difference.startswith("pipeline.parameters")):
        return False
    if trigger is None:
        return True  # it was deleted with its versions, so nothing says which parameters were secure
    past = _past_secrets(trigger.pk, trigger.revision)
    for name in past.names:
        field = SourceLocation("").at("pipeline", "parameters", name).field
        if difference.startswith((f"{field}: ", f"{field}.", f"{field}[")):
            return True
        if is_whole and json.dumps(name, ensure_ascii=False) in difference:
            return True
    return past.are_in(difference.partition(": ")[2])


def _redact_override(trigger: Trigger | None, line: re.Match[str]) -> str:
    """Its parameter may have been made secure since."""
    name, value = line.groups()
    return f"Parameter {name} = {redact_values(trigger, {name: value})[name] if trigger else MASK}"


def _parsed(line: str) -> Difference:
    field, _, values = line.partition(": ")
    return Difference(field, values.partition(" -> ")[0], values.rpartition(" -> ")[2])


def _hidden(difference: Difference) -> Difference:
    """It still says whether the parameter was added or removed."""
    field, *values = difference
    return Difference(field, *(value if value == "(none)" else MASK for value in values))


@lru_cache(maxsize=1024)
def _past_secrets(trigger_id: int, revision: int) -> _PastSecrets:
    """Every edit renews `revision`, which is here to key the cache."""
    versions = Version.objects.filter(trigger=trigger_id).values_list("definition__properties__pipeline", flat=True)
    current = Trigger.objects.filter(pk=trigger_id).values_list("parameters", flat=True)
    names, values = set(), set()
    for parameters in (*current, *(call.get("parameters", {}) for call in versions if call)):
        for name, written in parameters.items():
            if (hidden := masked(written)) != written:
                names.add(name)
                values |= set(texts_in(written)) - set(texts_in(hidden))
    return _PastSecrets(frozenset(names), frozenset(value for value in values if len(value) >= MIN_SECRET))
