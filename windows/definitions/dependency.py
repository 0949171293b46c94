"""One entry of `dependsOn`."""

from dataclasses import replace
from datetime import UTC, timedelta
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo, field_validator

from windows.definitions import values
from windows.definitions.schema import DefinitionSchema
from windows.timing import Grid, Link, Timespan

ON_TRIGGER = "TumblingWindowTriggerDependencyReference"
ON_SELF = "SelfDependencyTumblingWindowTriggerReference"


def _offset(value: Any) -> Timespan:
    return value if isinstance(value, Timespan) else values.timespan(value)


def _size(value: Any) -> Timespan | None:
    size = values.timespan(value)
    if size.nominal < timedelta(0):
        raise ValueError(f"{values.shown(value)} is negative. Use a positive size, and a negative offset to look back.")
    return size or None


class TriggerReference(DefinitionSchema):
    type: Annotated[str, values.one_of("TriggerReference")] = "TriggerReference"
    reference_name: values.Name = Field(examples=['"HourlyLoad"'])


class DependencyDefinition(DefinitionSchema):
    type: Annotated[str, values.one_of(ON_TRIGGER, ON_SELF)] = Field(examples=[f'"{ON_TRIGGER}"'])
    reference_trigger: TriggerReference | None = Field(None, validate_default=True)
    offset: Annotated[Timespan, PlainValidator(_offset)] = Field(Timespan(), validate_default=True)
    size: Annotated[Timespan | None, PlainValidator(_size)] = None

    @field_validator("reference_trigger")
    @classmethod
    def _names_its_upstream(cls, reference: TriggerReference | None, info: ValidationInfo) -> TriggerReference | None:
        if info.data.get("type") == ON_TRIGGER and not reference:
            raise ValueError('is required. Add it, like {"type": "TriggerReference", "referenceName": "HourlyLoad"}.')
        if info.data.get("type") == ON_SELF and reference:
            raise ValueError(f'a self-dependency names no trigger. Remove this, or use the type "{ON_TRIGGER}".')
        return reference

    @field_validator("offset")
    @classmethod
    def _self_looks_backwards(cls, offset: Timespan, info: ValidationInfo) -> Timespan:
        if info.data.get("type") == ON_SELF and offset.nominal >= timedelta(0):
            raise ValueError(
                "a self-dependency must look backwards. Use a negative offset: "
                '"-01:00:00" makes an hourly window wait for the previous one.'
            )
        return offset

    @property
    def upstream_name(self) -> str | None:
        """None for a self-dependency."""
        return self.reference_trigger.reference_name if self.reference_trigger else None

    def link(self, grid: Grid, upstream: Grid) -> Link:
        return Link(grid, upstream, self.offset, self.size, is_self=self.type == ON_SELF)

    def to_json(self, grid: Grid) -> dict[str, Any]:
        document: dict[str, Any] = {"type": self.type, "offset": _canonical(self.offset, grid)}
        if self.size:
            document["size"] = _canonical(self.size, grid)
        if self.reference_trigger:
            document["referenceTrigger"] = self.reference_trigger.model_dump(by_alias=True)
        return document


def _canonical(timespan: Timespan, grid: Grid) -> str:
    """In UTC a day is always 24 hours, so the two get one spelling. In any other zone they differ."""
    if grid.zone is not UTC:
        return str(timespan)
    return str(replace(Timespan.of(timedelta(days=timespan.days) + timespan.exact), months=timespan.months))
