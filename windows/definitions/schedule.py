"""A trigger's `typeProperties`: its windows, and how they run."""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, ValidationInfo, field_validator

from windows.definitions import values
from windows.definitions.dependency import DependencyDefinition
from windows.definitions.limits import Limits
from windows.definitions.schema import DefinitionSchema
from windows.names import name_key
from windows.timing import ENDLESS, Frequency, Grid, format_time, parse_time
from windows.timing.timespan import MAX_TIMESPAN

CALENDAR = (Frequency.DAY, Frequency.WEEK, Frequency.MONTH)
DEPENDENCY_TIMEOUT = timedelta(days=7)
MAX_ENTRIES = 1000

_LARGEST = 2**31 - 1


def _moment(value: Any, info: ValidationInfo) -> datetime:
    zone = ZoneInfo(name) if (name := info.data.get("time_zone")) else UTC
    return parse_time(values.text(value, "2026-03-01T00:00:00Z"), zone).replace(microsecond=0)


def _wait(value: Any) -> timedelta | None:
    return None if values.is_never(value) else values.time_limit(value)


def _patience(value: Any) -> timedelta | None:
    return None if values.is_never(value) else values.duration(value)


class RetryPolicy(DefinitionSchema):
    count: Annotated[int, values.number(0, _LARGEST)] = 0
    interval_in_seconds: Annotated[int | float, values.number(0, _LARGEST, whole=False)] = 30

    @property
    def interval(self) -> timedelta:
        return timedelta(seconds=self.interval_in_seconds)


class Schedule(DefinitionSchema):
    # A field's validators see the fields above it, so the order matters.
    frequency: Annotated[Frequency, values.one_of(*Frequency)] = Field(examples=['"Hour"'])
    interval: Annotated[int, values.number(1, _LARGEST)] = Field(examples=["1"])
    time_zone: Annotated[str, PlainValidator(values.time_zone)] = ""
    start_time: Annotated[datetime, PlainValidator(_moment)] = Field(examples=['"2026-03-01T00:00:00Z"'])
    end_time: Annotated[datetime | None, PlainValidator(_moment)] = None
    delay: Annotated[timedelta, PlainValidator(values.duration)] = timedelta(0)
    max_concurrency: Annotated[int, values.number(1, _LARGEST)] = Field(examples=["4"])
    retry_policy: RetryPolicy = Field(default_factory=RetryPolicy)
    depends_on: list[DependencyDefinition] = []
    dependency_timeout: Annotated[timedelta | None, PlainValidator(_wait)] = DEPENDENCY_TIMEOUT
    late_after: Annotated[timedelta | None, PlainValidator(_patience)] = None

    @field_validator("interval")
    @classmethod
    def _is_a_usable_length(cls, interval: int, info: ValidationInfo) -> int:
        if "frequency" in info.data and interval > (most := MAX_TIMESPAN // info.data["frequency"].unit.nominal):
            raise ValueError(f"a window is at most 100 years long. Use an interval from 1 to {most:,}.")
        return interval

    @field_validator("time_zone")
    @classmethod
    def _has_a_calendar(cls, zone: str, info: ValidationInfo) -> str:
        if zone and info.data.get("frequency", Frequency.DAY) not in CALENDAR:
            raise ValueError(
                'only "Day", "Week" and "Month" follow a local calendar. Use one of those, or remove timeZone.'
            )
        return zone

    @field_validator("end_time")
    @classmethod
    def _follows_the_start(cls, end: datetime, info: ValidationInfo) -> datetime:
        if "start_time" in info.data and end <= (start := info.data["start_time"]):
            raise ValueError(f"is not after startTime, {format_time(start)}. Move it later, or remove it.")
        return end

    @field_validator("max_concurrency")
    @classmethod
    def _is_under_the_ceiling(cls, count: int, info: ValidationInfo) -> int:
        if isinstance(info.context, Limits) and count > info.context.concurrency:
            raise ValueError(
                f"{count} is above the ceiling. Use 1 to {info.context.concurrency}, "
                "or raise the setting TWMONITOR_MAX_CONCURRENCY."
            )
        return count

    @field_validator("depends_on")
    @classmethod
    def _are_few_enough(cls, entries: list[DependencyDefinition], info: ValidationInfo) -> list[DependencyDefinition]:
        count = len({name_key(entry.upstream_name) for entry in entries if entry.upstream_name})
        if isinstance(info.context, Limits) and count > info.context.dependencies:
            raise ValueError(
                f"names {count} other triggers. Depend on at most {info.context.dependencies}, "
                "or raise the setting TWMONITOR_MAX_DEPENDENCIES."
            )
        if len(entries) > MAX_ENTRIES:
            raise ValueError(f"has more than {MAX_ENTRIES:,} entries. Cover neighbouring windows with one size.")
        return entries

    @cached_property
    def grid(self) -> Grid:
        return Grid.every(self.interval, self.frequency, self.start_time, self.time_zone)

    @property
    def stop_index(self) -> int:
        return ENDLESS if self.end_time is None else self.grid.index_at(self.end_time)

    @property
    def effective_late_after(self) -> timedelta | None:
        """None is never."""
        return self.late_after if "late_after" in self.model_fields_set else self._usual_late_after

    @property
    def _usual_late_after(self) -> timedelta:
        return min(max(self.grid.period.nominal, timedelta(minutes=15)), timedelta(hours=6))

    def to_json(self) -> dict[str, Any]:
        """The fields that Data Factory lacks appear only where they differ from their defaults."""
        document: dict[str, Any] = {
            "frequency": self.frequency.value,
            "interval": self.interval,
            "startTime": format_time(self.start_time),
            "endTime": self.end_time and format_time(self.end_time),
            "timeZone": self.time_zone or None,
            "delay": values.format_duration(self.delay),
            "maxConcurrency": self.max_concurrency,
            "retryPolicy": self.retry_policy.model_dump(by_alias=True),
            "dependsOn": [entry.to_json(self.grid) for entry in self.depends_on],
        }
        if self.dependency_timeout != DEPENDENCY_TIMEOUT:
            document["dependencyTimeout"] = values.format_duration(self.dependency_timeout)
        if self.effective_late_after != self._usual_late_after:
            document["lateAfter"] = values.format_duration(self.late_after)
        return {key: value for key, value in document.items() if value is not None}
