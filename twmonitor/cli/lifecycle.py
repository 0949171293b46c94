"""Starting, stopping and deleting triggers."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import actor, confirm, connect, counted, dry_run_option, say, warn, yes_option

names_argument = click.argument("names", metavar="TRIGGER...", nargs=-1, required=True)


def start_triggers(
    ids: Sequence[int], *, first: str | None = None, backfill: bool = False, dry_run: bool = False, yes: bool = False
) -> None:
    """Show what a start will do, ask if that includes partial input, and start."""
    from windows import operations
    from windows.models import Graph

    graph = Graph.load()
    first_times = {pk: times.moment(graph[pk], first) for pk in ids} if first else None
    plans = operations.plan_start(ids, datetime.now(UTC), first_times)
    for plan in plans:
        say(f"{plan.trigger.name}: {counted(plan.due, 'window')} due.")
        for warning in plan.warnings:
            warn(warning)
    if dry_run:
        return
    if any(plan.warnings for plan in plans):
        confirm("Start on partial input?", yes=yes)
    operations.start(ids, actor(), datetime.now(UTC), first_times, backfill)
