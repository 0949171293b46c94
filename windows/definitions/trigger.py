"""A tumbling window trigger, in Data Factory's shape."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from windows.definitions import values
from windows.definitions.documents import member
from windows.definitions.expressions.limits import MAX_BYTES, TOO_LARGE
from windows.definitions.findings import Findings, SourceLocation
from windows.definitions.parameters import MASK, check_dates, is_secret, try_on_sample
from windows.definitions.schedule import Schedule
from windows.definitions.schema import OpenDefinitionSchema
from windows.names import name_key

TUMBLING = "TumblingWindowTrigger"


def _parameter_name(name: str) -> str:
    if not 0 < len(name) <= values.MAX_NAME or "=" in name:
        raise ValueError(f'cannot name an environment variable. Use 1 to {values.MAX_NAME} characters, with no "=".')
    return name


def _parameter(written: Any) -> Any:
    if len(json.dumps(written)) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    return written


class PipelineReference(OpenDefinitionSchema):
    type: Annotated[str, values.one_of("PipelineReference")] = "PipelineReference"
    reference_name: values.Name = Field(examples=['"LoadEvents"'])


class PipelineCall(OpenDefinitionSchema):
    pipeline_reference: PipelineReference | None = None
    parameters: dict[Annotated[str, AfterValidator(_parameter_name)], Annotated[Any, AfterValidator(_parameter)]] = {}


class Properties(OpenDefinitionSchema):
    type: Annotated[str, values.one_of(TUMBLING)] = Field(examples=[f'"{TUMBLING}"'])
    description: str = ""
    annotations: list[Any] = []
    runtime_state: Annotated[str, values.one_of("Started", "Stopped", "Disabled")] = ""
    pipeline: PipelineCall = Field(default_factory=PipelineCall)
    type_properties: Schedule = Field(examples=['{"frequency": "Hour", "interval": 1, ...}'])


class TriggerDefinition(OpenDefinitionSchema):
    name: values.Name = Field(examples=['"HourlyLoad"'])
    properties: Properties = Field(examples=[f'{{"type": "{TUMBLING}", "typeProperties": {{...}}}}'])

    @classmethod
    def read(cls, document: Any, location: SourceLocation, findings: Findings, context: object = None) -> Self | None:
        """Also tries each parameter on the first window, and its dates on a year of them."""
        if not (trigger := super().read(document, location, findings, context)):
            return None
        errors_before, grid = len(findings.errors), trigger.schedule.grid
        for name, written in trigger.properties.pipeline.parameters.items():
            at = location.at("properties", "pipeline", "parameters", name)
            try:
                for warning in try_on_sample(written, grid.window(0), grid.zone):
                    findings.warn(at, warning)
                check_dates(written, grid, trigger.schedule.delay)
            except ValueError as error:
                findings.error(at, str(error))
        return trigger if len(findings.errors) == errors_before else None

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def schedule(self) -> Schedule:
        return self.properties.type_properties

    @property
    def pipeline_name(self) -> str:
        reference = self.properties.pipeline.pipeline_reference
        return reference.reference_name if reference else ""

    @property
    def may_start(self) -> bool:
        """Whether the file leaves `apply --start` free to start it."""
        return self.properties.runtime_state not in ("Stopped", "Disabled")

    def upstream_names(self) -> Iterator[tuple[int, str]]:
        """The other triggers that it depends on, each with its position in `dependsOn`."""
        for position, entry in enumerate(self.schedule.depends_on):
            if entry.upstream_name:
                yield position, entry.upstream_name

    def with_secrets(self, stored: dict[str, Any], location: SourceLocation, findings: Findings) -> Self:
        """A copy with the secrets that an export or the editor masked put back, from the `stored` parameters."""
        call, location = self.properties.pipeline, location.at("properties", "pipeline", "parameters")
        parameters = {
            name: _unmasked(written, stored.get(name), location.at(name), findings)
            for name, written in call.parameters.items()
        }
        call = call.model_copy(update={"parameters": parameters})
        return self.model_copy(update={"properties": self.properties.model_copy(update={"pipeline": call})})

    def to_json(self) -> dict[str, Any]:
        """One spelling for each value. It reads back as itself. `runtimeState` is no part of a definition."""
        properties = self.properties
        optional = {
            "description": properties.description,
            "annotations": properties.annotations,
            "pipeline": _present(properties.pipeline.model_dump(by_alias=True)),
        }
        return {
            "name": self.name,
            "properties": {
                "type": TUMBLING,
                **_present(optional),
                "typeProperties": self.schedule.to_json(),
                **(properties.model_extra or {}),
            },
            **(self.model_extra or {}),
        }


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def _unmasked(written: Any, stored: Any, location: SourceLocation, findings: Findings) -> Any:
    if is_secret(written):
        if member(written, "value") != MASK:
            return written
        if not is_secret(stored):
            findings.error(location, "is masked, and no secure value is stored here to keep. Write the real value.")
        return {key: member(stored, key) if key.casefold() == "value" else part for key, part in written.items()}
    if isinstance(written, dict):
        old = stored if isinstance(stored, dict) else {}
        return {key: _unmasked(part, old.get(key), location.at(key), findings) for key, part in written.items()}
    if isinstance(written, list):
        # Secrets in a list are known only by position, which means nothing once an item is added or removed.
        items = stored if isinstance(stored, list) and len(stored) == len(written) else [None] * len(written)
        return [_unmasked(part, items[at], location.at(at), findings) for at, part in enumerate(written)]
    return stored if written == MASK and is_secret(stored) else written
