"""Which windows a repair is for: the arguments that `rerun`, `cancel`, `waive` and `accept` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from windows.refusal import Refusal
from windows.timing import IndexSet, format_time

if TYPE_CHECKING:
    from windows.models import Graph, Selection, Trigger


@dataclass(frozen=True)
class Target:
    name: str | None  # None is every trigger
    time: str | None
    first: str | None
    to: str | None

    @property
    def is_one_window(self) -> bool:
        return bool(self.time and not self.to)

    @property
    def start(self) -> str | None:
        return self.time or self.first

    def triggers(self, graph: Graph) -> list[Trigger]:
        return list(graph.values()) if self.name is None else [graph.named(self.name)]

    def selection(self, graph: Graph) -> Selection:
        triggers = self.triggers(graph)
        if self.time and not self.to:
            return {each.pk: IndexSet.of([times.window_at(each, self.time)]) for each in triggers}
        if self.start and self.to and triggers:
            afters = {each: times.index_at(each, self.start) + 1 for each in triggers}
            if all(times.index_at(each, self.to) < after for each, after in afters.items()):
                end = format_time(min(each.grid.boundary(after) for each, after in afters.items()))
                raise Refusal(f"--to excludes the window that holds it, so this range is empty. Use {end} or later.")
        return {each.pk: times.windows_between(each, self.start, self.to) for each in triggers}


def targeted(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the arguments that select windows. It receives them as a `Target`."""

    @click.argument("name", metavar="[TRIGGER]", required=False)
    @click.argument("time", type=times.TIME, required=False)
    @click.option("--all", "every", is_flag=True, help="Every trigger, in place of TRIGGER.")
    @click.option("--from", "first", type=times.TIME, help="In place of TIME: from the window that holds this, on.")
    @times.to_option
    @wraps(command)
    def run(name: str | None, time: str | None, every: bool, first: str | None, to: str | None, **rest: Any) -> None:
        if every and name is not None:
            raise click.UsageError("--all takes no TRIGGER or TIME. Narrow it with --from and --to.")
        if not every and name is None:
            raise click.UsageError("Name a TRIGGER, or give --all.")
        if time and first:
            raise click.UsageError("Give TIME or --from, not both.")
        command(Target(name, time, first, to), **rest)

    return run
