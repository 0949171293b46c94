"""Rerunning and cancelling a window, or a range of them."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import click

from twmonitor.cli import times
from twmonitor.cli.lifecycle import note_if_idle
from twmonitor.cli.terminal import actor, confirm, connect, dry_run_option, note, say, yes_option
from windows.refusal import Refusal
from windows.timing import IndexSet
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Graph, Trigger
    from windows.operations import Plan

RANGES_SHOWN = 10


class Wording(NamedTuple):
    verb: str
    done: str
    skipped: str


RERUN = Wording("Rerun", "Gave a new run to", "unfinished")
CANCEL = Wording("Cancel", "Cancelled", "finished")


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    to = click.option("--to", type=times.TIME, help="A range: up to, but not including, the window that holds this.")
    return times.window_arguments(to(dry_run_option(yes_option(command))))


@click.command()
@selecting
def rerun(name: str, time: str, to: str | None, dry_run: bool, yes: bool) -> None:
    """Run a window, or a range of them, again."""
    trigger, indexes = _select(name, time, to)
    from windows import operations

    if to or dry_run:
        _in_bulk(operations.plan_rerun({trigger.pk: IndexSet([indexes])}, datetime.now(UTC)), RERUN, dry_run, yes)
    else:
        operations.rerun(trigger, indexes.start, actor(), datetime.now(UTC))
        say(f"{RERUN.done} {trigger.name} {times.describe(trigger, indexes)}.")
    if not trigger.is_started:
        note(f"{trigger.name} is {trigger.state.lower()}: nothing of it runs until `twmonitor start`.")
    elif not dry_run:
        note_if_idle()


@click.command()
@selecting
def cancel(name: str, time: str, to: str | None, dry_run: bool, yes: bool) -> None:
    """Cancel the unfinished run of a window, or of a range of them."""
    trigger, indexes = _select(name, time, to)
    from windows import operations
    from windows.models import Status

    if to or dry_run:
        _in_bulk(operations.plan_cancel({trigger.pk: IndexSet([indexes])}, datetime.now(UTC)), CANCEL, dry_run, yes)
    else:
        operations.cancel(trigger, indexes.start, actor(), datetime.now(UTC))
        say(f"{CANCEL.done} {trigger.name} {times.describe(trigger, indexes)}.")
    if not dry_run and (ending := trigger.windows.having(Status.RUNNING).filter(cancelling=True).count()):
        note(f"Ending {counted(ending, 'job')}. A window stays running until its job is gone.")


def _select(name: str, time: str, to: str | None) -> tuple[Trigger, range]:
    connect()
    from windows.models import Graph

    trigger = Graph.load().named(name)
    if to:
        return trigger, times.windows_between(trigger, time, to)
    index = times.window_at(trigger, time)
    return trigger, range(index, index + 1)


def _in_bulk(plan: Plan, wording: Wording, dry_run: bool, yes: bool) -> None:
    from windows import operations
    from windows.models import Graph

    graph = Graph.load()
    _show(graph, wording.verb, plan.windows)
    _show(graph, "Bring back", plan.revived, " that timed out behind them")
    _show(graph, "Skip", plan.skipped, f" ({wording.skipped})")
    if dry_run:
        note("This was a dry run: nothing was done.")
        return
    if not plan.size:
        raise Refusal(
            f"There is nothing to {wording.verb.lower()}: the range holds only {wording.skipped} or unopened windows."
        )
    confirm(f"{wording.verb} {counted(plan.size, 'window')}?", yes=yes)
    batch = operations.carry_out(plan, actor(), datetime.now(UTC))
    operations.see_through(batch)
    say(f"{wording.done} {counted(plan.size, 'window')}, as batch {batch.pk}.")


def _show(graph: Graph, verb: str, selection: dict[int, IndexSet], remark: str = "") -> None:
    for trigger in graph.upstream_first(pk for pk in selection if selection[pk]):
        indexes = selection[trigger.pk]
        say(f"{verb} {counted(len(indexes), 'window')} of {trigger.name}{remark}:")
        for part in indexes.ranges[:RANGES_SHOWN]:
            say(f"  {times.describe(trigger, part)}")
        if rest := indexes.ranges[RANGES_SHOWN:]:
            say(f"  and {sum(map(len, rest)):,} more, up to {times.describe(trigger, rest[-1])}")
