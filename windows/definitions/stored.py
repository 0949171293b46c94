"""What the database holds of the definitions, and the edits that a trigger's windows rule out."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from windows.definitions.findings import Finding, SourceLocation
from windows.definitions.recurrence_checks import past_skip_errors
from windows.definitions.schedule import Schedule
from windows.timing import Grid, Link, format_time


class StoredTrigger(NamedTuple):
    name: str
    frequency: str
    interval: int
    start_time: datetime
    recurrence_json: dict[str, Any] | None
    grid: Grid
    next_index: int
    last_opened: int | None
    stop_index: int
    pipeline_name: str
    parameters: dict[str, Any]
    links: list[tuple[str, Link]]  # each dependency on another trigger, with that trigger's key
    self_links: list[Link]
    is_archived: bool
    refresh_fields: list[str]


@dataclass(frozen=True)
class StoredDefinitions:
    """What the database holds, by `name_key`."""

    triggers: dict[str, StoredTrigger] = field(default_factory=dict)
    pipelines: dict[str, str] = field(default_factory=dict)
    pools: dict[str, str] = field(default_factory=dict)
    sharing: dict[str, str | list[str]] = field(default_factory=dict)  # the commands of pipelines with max_windows
    idempotent: set[str] = field(default_factory=set)  # pipelines


def frozen_field_errors(
    schedule: Schedule, stored: StoredTrigger, last_opened: int, now: datetime, location: SourceLocation
) -> Iterator[Finding]:
    """An edit may not move, or remove, a window that has opened."""
    old, new = stored.grid, schedule.grid
    if old.without_skips == new.without_skips:
        end = old.boundary(last_opened + 1)
        yield from past_skip_errors(old, new, max(now, end), location)
        if schedule.end_time and schedule.end_time < end:
            yield Finding(
                location.at("endTime"), f'would remove a window that has opened. Use "{format_time(end)}" or later.'
            )
        return
    days_and_times = _without_skips(stored.recurrence_json)
    has_new_period = old.period.nominal != new.period.nominal or old.period.months != new.period.months
    has_new_period |= bool(stored.recurrence_json or schedule.schedule)
    frozen = {
        "frequency": (has_new_period and stored.frequency != schedule.frequency, stored.frequency),
        "interval": (has_new_period and stored.interval != schedule.interval, stored.interval),
        "schedule": (days_and_times != _without_skips(schedule.recurrence_json), json.dumps(days_and_times)),
        "startTime": (stored.start_time != schedule.start_time, format_time(stored.start_time)),
        "timeZone": (old.zone != new.zone, str(old.zone)),
    }
    for key, (has_changed, was) in frozen.items():
        if has_changed:
            yield Finding(
                location.at(key),
                f"is frozen, because {stored.name} has windows. Put it back ({was}), or use a new trigger.",
            )


def _without_skips(recurrence: dict[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (recurrence or {}).items() if key != "skipDates"}
