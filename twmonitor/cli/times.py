"""TIME arguments. One stays text until its trigger is known, because that decides its time zone."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from twmonitor.cli.terminal import printable
from windows.refusal import Refusal
from windows.timing import IndexSet, Timespan, format_time, parse_time

if TYPE_CHECKING:
    from windows.models import Trigger


class Time(click.ParamType[str]):
    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value.strip().lower() == "now":
            return format_time(datetime.now(UTC))
        try:
            parse_time(value)
        except ValueError as error:
            self.fail(printable(str(error)), param, ctx)
        return value


class Length(click.ParamType[Timespan]):
    name = "length"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Timespan:
        short = re.fullmatch(r"(\d+[wd])?(\d+h)?(\d+m)?(\d+s)?", value.replace(" ", "").lower())
        days, *clock = short.groups("") if short else [""]
        try:
            return Timespan.parse(f"P{days}T{''.join(clock)}".removesuffix("T") if short else value)
        except ValueError:
            self.fail(printable(f'"{value[:60]}" is not a length of time. Write it like 30m, 2h, 1d or 02:00:00.'))


TIME = Time()

to_option = click.option("--to", type=TIME, help="Up to, but not including, the window that holds this.")


def window_arguments(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("name", metavar="TRIGGER")(click.argument("time", type=TIME)(command))


def moment(trigger: Trigger, time: str) -> datetime:
    return parse_time(time, trigger.grid.zone)


def index_at(trigger: Trigger, time: str) -> int:
    """The place on the trigger's grid that holds `time`, whether or not the trigger has a window there."""
    return trigger.grid.index_at(moment(trigger, time))


def window_at(trigger: Trigger, time: str) -> int:
    index = index_at(trigger, time)
    if index < 0:
        start = format_time(trigger.start_time)
        raise Refusal(f"{trigger.name} has no window at {time}: its first window starts at {start}.")
    if index >= trigger.stop_index:
        end = format_time(trigger.grid.boundary(trigger.stop_index))
        raise Refusal(f"{trigger.name} has no window at {time}: its endTime allows none after {end}.")
    return index


def windows_between(trigger: Trigger, first: str | None, to: str | None) -> IndexSet:
    """From the window that holds `first` up to, but not including, the one that holds `to`. None is no bound."""
    start = max(index_at(trigger, first), 0) if first else 0
    return IndexSet.between(start, min(index_at(trigger, to), trigger.stop_index) if to else trigger.stop_index)


def title(trigger: Trigger, index: int) -> str:
    return f"{trigger.name} {describe(trigger, range(index, index + 1))}"


def describe(trigger: Trigger, indexes: range) -> str:
    span = trigger.grid.span(indexes)
    return f"{format_time(span.start)} to {format_time(span.end)}"
