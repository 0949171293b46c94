"""The arguments that say which triggers a command is for, and which of their windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import connect, note
from windows.refusal import Refusal
from windows.times import index_at, window_at, windows_between
from windows.timing import IndexSet, format_time
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Selection, Trigger
    from windows.operations import Chosen


@dataclass(frozen=True)
class Among:
    every: bool
    annotations: Sequence[str]
    pool: str | None

    def __bool__(self) -> bool:
        return self.every or bool(self.annotations) or self.pool is not None

    def choose(self, names: Sequence[str]) -> Chosen:
        if self.every and names:
            raise click.UsageError("--all takes no TRIGGER or TIME.")
        if not (self or names):
            raise click.UsageError("Say which triggers: name a TRIGGER, or give --annotation, --pool or --all.")
        connect()
        from windows import operations
        from windows.models import Graph

        chosen = operations.choose(Graph.load(), names, self.annotations, self.pool)
        if chosen.is_wide:
            note(f"Matched {counted(len(chosen.triggers), 'trigger')}: {', '.join(map(str, chosen.triggers))}.")
        return chosen


def named(names: Sequence[str]) -> list[Trigger]:
    connect()
    from windows.models import Graph

    return list(dict.fromkeys(map(Graph.load().named, names)))


def trigger_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that choose triggers. It receives them as `among`."""

    @click.option("--all", "every", is_flag=True, help="Every trigger, in place of TRIGGER.")
    @click.option("--annotation", multiple=True, metavar="TEXT", help="Only triggers with this. It may be repeated.")
    @click.option("--pool", metavar="NAME", help="Only triggers whose pipeline is in this pool.")
    @wraps(command)
    def run(every: bool, annotation: Sequence[str], pool: str | None, **rest: Any) -> None:
        command(among=Among(every, annotation, pool), **rest)

    return run


@dataclass(frozen=True)
class Target:
    triggers: Sequence[Trigger]
    time: str | None
    first: str | None
    to: str | None
    is_wide: bool = False

    @property
    def is_one_window(self) -> bool:
        return bool(self.time and not self.to and not self.is_wide)

    @property
    def start(self) -> str | None:
        return self.time or self.first

    def selection(self) -> Selection:
        if self.time and self.is_one_window:
            return {each.pk: IndexSet.of([window_at(each, self.time)]) for each in self.triggers}
        if self.time and not self.to:
            indexes = {each: index_at(each, self.time) for each in self.triggers}
            return {each.pk: IndexSet.of([at]) & IndexSet.between(0, each.stop_index) for each, at in indexes.items()}
        if self.start and self.to:
            afters = {each: index_at(each, self.start) + 1 for each in self.triggers}
            if all(index_at(each, self.to) < after for each, after in afters.items()):
                end = format_time(min(each.grid.boundary(after) for each, after in afters.items()))
                raise Refusal(f"--to excludes the window that holds it, so this range is empty. Use {end} or later.")
        return {each.pk: windows_between(each, self.start, self.to) for each in self.triggers}


def window_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the arguments that select windows. It receives them as a `Target`."""

    @click.argument("name", metavar="[TRIGGER]", required=False)
    @click.argument("time", type=times.TIME, required=False)
    @trigger_options
    @click.option("--from", "first", type=times.TIME, help="In place of TIME: from the window that holds this, on.")
    @times.to_option
    @wraps(command)
    def run(name: str | None, time: str | None, among: Among, first: str | None, to: str | None, **rest: Any) -> None:
        if among.every and name is not None:
            raise click.UsageError("--all takes no TRIGGER or TIME. Narrow it with --from and --to.")
        if time and first:
            raise click.UsageError("Give TIME or --from, not both.")
        chosen = among.choose([] if name is None else [name])
        command(Target(chosen.triggers, time, first, to, chosen.is_wide), **rest)

    return run
