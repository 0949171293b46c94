"""Starting, stopping and deleting triggers."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import actor, confirm, connect, dry_run_option, note, say, warn, yes_option
from windows.timing import format_time
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Trigger
    from windows.operations import StartPlan

names_argument = click.argument("names", metavar="TRIGGER...", nargs=-1, required=True)


@click.command()
@names_argument
@click.option("--from", "first", type=times.TIME, metavar="TIME|now", help="Begin with the window that holds this.")
@click.option("--backfill", is_flag=True, help="Allow a first start with more than 1,000 windows due.")
@dry_run_option
@yes_option
def start(names: Sequence[str], first: str | None, backfill: bool, dry_run: bool, yes: bool) -> None:
    """Start triggers, catching up on every window that is due.

    --from takes over from another scheduler: earlier windows count as met. It works only before any window exists.
    """
    triggers = _named(names)
    from windows import operations

    ids = [trigger.pk for trigger in triggers]
    first_times = {trigger.pk: times.moment(trigger, first) for trigger in triggers} if first else None
    plans = operations.plan_start(ids, datetime.now(UTC), first_times)
    warnings = [warning for plan in plans for warning in plan.warnings]
    for warning in warnings:
        warn(warning)
    if not dry_run:
        # Nobody should answer a question only to be refused for want of --backfill.
        if warnings and (backfill or not any(plan.needs_backfill for plan in plans)):
            confirm("Start all the same?", yes=yes)
        plans = operations.start(ids, actor(), datetime.now(UTC), first_times, backfill)
    report_starts(plans, backfill=backfill, dry_run=dry_run)


@click.command()
@names_argument
def stop(names: Sequence[str]) -> None:
    """Stop triggers. Running jobs finish, and nothing more starts."""
    triggers = _named(names)
    from windows import operations

    operations.stop([trigger.pk for trigger in triggers], actor(), datetime.now(UTC))
    for trigger in triggers:
        say(f"Stopped {trigger.name}." if trigger.is_started else f"{trigger.name} is already {trigger.state.lower()}.")


@click.command()
@names_argument
@yes_option
def delete(names: Sequence[str], yes: bool) -> None:
    """Delete triggers, with all their runs and logs."""
    triggers = _named(names)
    from windows import operations

    if with_history := [trigger for trigger in triggers if trigger.has_windows]:
        confirm(f"Delete all runs and logs of {', '.join(map(str, with_history))}, for good?", yes=yes)
    operations.delete([trigger.pk for trigger in triggers], actor(), datetime.now(UTC))
    for trigger in triggers:
        say(f"Deleted {trigger.name}.")


def report_starts(plans: Sequence[StartPlan], *, backfill: bool, dry_run: bool) -> None:
    for plan in plans:
        verb = "Already started" if plan.trigger.is_started else "Would start" if dry_run else "Started"
        say(f"{verb} {plan.trigger.name}: {_outlook(plan, backfill)}.")
    if plans and not dry_run:
        note_if_idle()


def note_if_idle() -> None:
    from windows.models import Scheduler

    if not Scheduler.live().exists():
        note("No scheduler is running. `twmonitor up` or `twmonitor drain` runs what is due.")


def _outlook(plan: StartPlan, backfill: bool) -> str:
    trigger = plan.trigger
    index = plan.first_index if plan.is_first else trigger.next_index
    if plan.due:
        needs = ", which needs --backfill or --from" if plan.needs_backfill and not backfill else ""
        return f"{counted(plan.due, 'window')} due, {times.describe(trigger, range(index, index + plan.due))}{needs}"
    if index >= trigger.stop_index:
        return "no window is left before its endTime"
    return f"its next window is due at {format_time(trigger.due_at(index))}"


def _named(names: Sequence[str]) -> list[Trigger]:
    connect()
    from windows.models import Graph

    return list(dict.fromkeys(map(Graph.load().named, names)))
