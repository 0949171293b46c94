"""The arguments that say which triggers a command is for, and which of their windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import connect, note
from windows.trigger_filter import Chosen, TriggerFilter
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Trigger

Command = Callable[..., None]


def trigger_options(command: Command) -> Command:
    """Add the arguments that choose triggers. The command receives `trigger_filter`, or None if none was given."""

    @click.argument("names", metavar="TRIGGER...", nargs=-1)
    @_filter_options
    @wraps(command)
    def run(names: Sequence[str], every: bool, annotation: Sequence[str], pool: str | None, **rest: Any) -> None:
        if every and names:
            raise click.UsageError("--all takes no TRIGGER or TIME.")
        trigger_filter = TriggerFilter(names=names, annotations=annotation, pool=pool)
        command(trigger_filter=trigger_filter if every or trigger_filter.narrows else None, **rest)

    return run


def window_options(command: Command) -> Command:
    """Add the arguments that choose windows. The command receives the `Chosen` triggers and a `WindowFilter`."""

    @click.argument("name", metavar="[TRIGGER]", required=False)
    @click.argument("time", type=times.TIME, required=False)
    @_filter_options
    @click.option("--from", "first", type=times.TIME, help="In place of TIME: from the window that holds this, on.")
    @times.to_option
    @wraps(command)
    def run(
        name: str | None,
        time: str | None,
        every: bool,
        annotation: Sequence[str],
        pool: str | None,
        first: str | None,
        to: str | None,
        **rest: Any,
    ) -> None:
        if every and name is not None:
            raise click.UsageError("--all takes no TRIGGER or TIME. Narrow it with --from and --to.")
        if time and first:
            raise click.UsageError("Give TIME or --from, not both.")
        trigger_filter = TriggerFilter(names=[] if name is None else [name], annotations=annotation, pool=pool)
        chosen = choose(trigger_filter if every or trigger_filter.narrows else None)
        from windows.window_filter import WindowFilter

        command(chosen, WindowFilter(at=time, first=first, to=to), **rest)

    return run


def _filter_options(command: Command) -> Command:
    every = click.option("--all", "every", is_flag=True, help="Every trigger, in place of TRIGGER.")
    annotation = click.option(
        "--annotation", multiple=True, metavar="TEXT", help="Only triggers with this. It may be repeated."
    )
    pool = click.option("--pool", metavar="NAME", help="Only triggers whose pipeline is in this pool.")
    return every(annotation(pool(command)))


def choose(trigger_filter: TriggerFilter | None) -> Chosen:
    if trigger_filter is None:
        raise click.UsageError("Say which triggers: name a TRIGGER, or give --annotation, --pool or --all.")
    connect()
    from windows.models import Graph

    chosen = trigger_filter.choose(Graph.load())
    if chosen.is_wide:
        note(f"Matched {counted(len(chosen.triggers), 'trigger')}: {', '.join(map(str, chosen.triggers))}.")
    return chosen


def named(names: Sequence[str]) -> list[Trigger]:
    connect()
    from windows.models import Graph

    return list(dict.fromkeys(map(Graph.load().named, names)))
