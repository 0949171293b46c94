"""Starting and stopping triggers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twmonitor.cli import times
from twmonitor.cli.notices import note_if_idle
from twmonitor.cli.selecting import choose, trigger_options
from twmonitor.cli.terminal import actor, confirm, connect, dry_run_option, note, say, warn, yes_option
from windows import clock
from windows.definitions.limits import BACKFILL_WITHOUT_ASKING
from windows.refusal import Refusal
from windows.stop_wording import stop_sentence
from windows.times import moment
from windows.timing import Timespan, format_time
from windows.trigger_filter import Chosen, TriggerFilter
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Trigger
    from windows.operations import StartPlan


@click.command()
@trigger_options
@click.option("--from", "first", type=times.TIME, metavar="TIME|now", help="Begin with the window that holds this.")
@click.option(
    "--from-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV of trigger,time: a --from for each. With no TRIGGER, start all that it lists.",
)
@click.option("--backfill", is_flag=True, help=f"Allow a backfill of more than {BACKFILL_WITHOUT_ASKING:,} windows.")
@dry_run_option
@yes_option
def start(
    trigger_filter: TriggerFilter | None,
    first: str | None,
    from_file: Path | None,
    backfill: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Start triggers, catching up on every window that is due.

    TRIGGER may be a pattern, such as 'Sales*'.
    --from takes over from another scheduler: earlier windows count as met. It works only before any window exists.
    With --from, a backfill that needs --backfill is a question, which --yes answers.
    --dry-run lists each first window, and every range that will not be waited for.
    """
    if first and from_file:
        raise click.UsageError("Give --from or --from-file, not both.")
    chosen = choose(trigger_filter) if trigger_filter or not from_file else Chosen([], by_name=set())
    connect()
    from twmonitor.cli.takeover_file import read_first_times
    from windows import operations
    from windows.operations.backfills import backfill_size

    triggers = chosen.triggers
    if from_file:
        first_times = read_first_times(from_file, triggers)
    else:
        first_times = {trigger.pk: moment(trigger, first) for trigger in triggers} if first else {}
    ids = [trigger.pk for trigger in triggers] or list(first_times)
    with _explaining_flags():
        plans = operations.plan_start(ids, clock.now(), first_times)
    warnings = [warning for plan in plans for warning in plan.warnings]
    warnings += map(stop_sentence, operations.stopped_by_others(triggers, chosen.by_name, actor()))
    large = [] if backfill else [plan for plan in plans if plan.needs_backfill]
    # Whoever names the first window has chosen what is to run, and only has to confirm the count.
    asked = [plan for plan in large if plan.is_first and plan.trigger.pk in first_times]
    warnings += [f"{plan.backfill}, from {plan.trigger.grid.label(plan.first_index)}." for plan in asked]
    for warning in warnings:
        warn(warning)
    if not dry_run:
        consent = operations.Consent(
            backfill=backfill or bool(asked),
            backfill_shown=backfill_size(plan.backfill for plan in plans),
            partial_input=yes or bool(warnings),
        )
        with _explaining_flags():
            # Nobody should answer a question only to be refused for want of --backfill.
            operations.Consent().check(plan.backfill for plan in large if plan not in asked)
            if warnings:
                confirm("Start all the same?", yes=yes)
            plans = operations.start(ids, actor(), clock.now(), first_times, consent)
    report_starts(plans, backfill=backfill or large == asked, dry_run=dry_run)


@click.command()
@trigger_options
@click.option("--until", type=times.TIME, help="Start again by itself then. Its lateness pages nobody.")
@click.option("--for", "length", type=times.Length(), help="In place of --until. Such as 30m, 2h or 1d.")
@click.option("--reason", default="", help="Why, for whoever finds it stopped.")
@dry_run_option
@yes_option
def stop(
    trigger_filter: TriggerFilter | None,
    until: str | None,
    length: Timespan | None,
    reason: str,
    dry_run: bool,
    yes: bool,
) -> None:
    """Stop triggers. Running jobs finish, and nothing more starts.

    TRIGGER may be a pattern, such as 'Sales*'. Stopping again changes the end time, or removes it.
    """
    if until and length is not None:
        raise click.UsageError("Give --until or --for, not both.")
    chosen, now = choose(trigger_filter), clock.now()
    from windows import operations
    from windows.models import Graph
    from windows.operations.consent import stops_digest

    end = length.after(now) if length is not None else _one_moment(chosen.triggers, until) if until else None
    triggers, waking, left_alone = operations.plan_stop(chosen.triggers, chosen.by_name, actor(), end)
    for trigger in left_alone:
        note(f"Left alone: {stop_sentence(trigger)} Name it in full to have it started at the end.")
    if not triggers:
        raise Refusal("None of them is running, so nothing was done.")
    if end:
        for trigger in waking:
            warn(f"{stop_sentence(trigger)} This would start it at {format_time(end)}.")
    how_long = f" until {format_time(end)}" if end else ""
    if dry_run:
        for trigger in triggers:
            say(f"Would stop {trigger.name}{how_long}.")
        return
    if waking:
        confirm("Have it started then?", yes=yes)
    ids = [trigger.pk for trigger in triggers]
    consent = operations.Consent(wake=True, stops_shown=stops_digest(triggers)) if waking else operations.Consent()
    changed = operations.stop(ids, actor(), now, until=end, reason=reason, consent=consent)
    graph = Graph.load()
    for trigger in triggers:
        if trigger not in changed:
            say(f"{trigger.name} is already {trigger.state.lower()}.")
        elif trigger.is_started:
            say(f"Stopped {trigger.name}{how_long}.")
        else:
            ended = " It no longer starts by itself." if trigger.resume_at and not end else ""
            say(f"{stop_sentence(graph.get(trigger.pk, trigger))}{ended}")


def report_starts(plans: Sequence[StartPlan], *, backfill: bool, dry_run: bool) -> None:
    for plan in plans:
        verb = "Already started" if plan.trigger.is_started else "Would start" if dry_run else "Started"
        say(f"{verb} {plan.trigger.name}: {_outlook(plan, backfill)}.")
        if dry_run and plan.is_first and plan.first_index < plan.trigger.stop_index:
            say(f"  First window: {times.describe(plan.trigger, range(plan.first_index, plan.first_index + 1))}.")
        for unwaited in plan.unwaited if dry_run or plan.first_index else ():
            say(f"  {unwaited}.")
        for upstream in plan.left_out:
            warn(
                f"{plan.trigger.name} depends on {upstream.name}, which is {upstream.state.lower()} and not part of "
                "this start. Windows that need more of it will wait: start it too."
            )
    if plans and not dry_run:
        note_if_idle()


@contextmanager
def _explaining_flags() -> Iterator[None]:
    from windows.operations.backfills import TooManyDue
    from windows.operations.consent import NeedsConsent

    try:
        yield
    except NeedsConsent as refusal:
        if not refusal.backfill:
            raise Refusal(f"{refusal} Pass --yes.") from None
        later = " or --from TIME" if refusal.backfill.can_begin_later else ""
        raise Refusal(f"{refusal} Pass --backfill{later}.") from None
    except TooManyDue as refusal:
        if not refusal.backfill.can_begin_later:
            raise
        raise Refusal(f"{refusal} Pass a later --from TIME.") from None


def _outlook(plan: StartPlan, backfill: bool) -> str:
    trigger = plan.trigger
    index = plan.first_index if plan.is_first else trigger.next_index
    if plan.due:
        options = "--backfill or --from" if plan.is_first else "--backfill"
        needs = f", which needs {options}" if plan.needs_backfill and not backfill else ""
        due = f"{counted(plan.due, 'window')} due{f' ({plan.waived:,} waived)' if plan.waived else ''}"
        return f"{due}, {times.describe(trigger, range(index, index + plan.due))}{needs}"
    if index >= trigger.stop_index:
        return "no further window opens before its endTime"
    return f"its next window is due at {format_time(trigger.due_at(index))}"


def _one_moment(triggers: Sequence[Trigger], time: str) -> datetime:
    first, *others = {moment(trigger, time) for trigger in triggers}
    if others:
        raise Refusal(f'These triggers are in different time zones, so "{time}" is ambiguous. Add Z or an offset.')
    return first
