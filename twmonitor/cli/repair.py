"""The `rerun`, `cancel`, `waive`, `invalidate`, `unwaive`, `accept`, `check-now` and `give-up` commands."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from twmonitor.cli.notices import note_ending_jobs, note_if_idle
from twmonitor.cli.plans import PlanOptions, confirm_and_execute, plan_options, show_windows
from twmonitor.cli.selecting import named, window_options
from twmonitor.cli.terminal import actor, confirm, connect, dry_run_option, note, say, table, warn, yes_option
from windows import clock
from windows.refusal import Refusal
from windows.times import window_at
from windows.timing import format_time
from windows.trigger_filter import Chosen, TriggerFilter
from windows.wording import counted

if TYPE_CHECKING:
    from windows.models import Selection, Trigger
    from windows.window_filter import WindowFilter


@click.command()
@window_options
@click.option(
    "--only",
    type=click.Choice(["failed", "stale", "missing"], case_sensitive=False),
    help="Leave the others alone. A missing window is one that never ran here.",
)
@click.option("--downstream", is_flag=True, help="Also rerun every window that was built from these.")
@click.option("--except", "left_out", multiple=True, metavar="TRIGGER", help="Leave it out, and what lies behind it.")
@click.option("--include-waived", is_flag=True, help="Undo the waivers among these too.")
@click.option("--include-elsewhere", is_flag=True, help="Also stale or downstream windows from before a take-over.")
@click.option("--param", multiple=True, metavar="NAME=VALUE", help="Another value, for the selected windows' new runs.")
@click.option("--newest-first", is_flag=True, help="Run the latest windows first.")
@click.option("--cap", type=click.IntRange(1, 10**6), metavar="N", help="Run at most this many at a time.")
@click.option("--reason", default="", help="Why, for the audit log.")
@click.option("--wait", is_flag=True, help="Follow the new runs. Exit 0 only if all succeed.")
@plan_options
def rerun(
    chosen: Chosen,
    windows: WindowFilter,
    only: str | None,
    left_out: Sequence[str],
    param: Sequence[str],
    wait: bool,
    how: PlanOptions,
    **options: Any,
) -> None:
    """Run windows again.

    \b
    twmonitor rerun HourlyLoad 2026-03-02T05:00 --downstream --except Export
    twmonitor rerun HourlyLoad 2026-03-02T05:00 --param mode=full --wait
    twmonitor rerun HourlyLoad --only missing --newest-first
    twmonitor rerun HourlyLoad 2026-03-01 --to 2026-04-01 --cap 2
    twmonitor rerun 'Sales*' --annotation team:finance --only failed
    twmonitor rerun --all --only failed --from 2026-03-02
    """
    if not (windows.at or windows.first or only):
        raise click.UsageError("Say which windows: give TIME, --from TIME, or --only failed|stale|missing.")
    selection, is_one_window = windows.choose(chosen), windows.is_one_window(chosen)
    from windows import operations
    from windows.definitions.overrides import split_assignments
    from windows.diagnosis.explanations import tally
    from windows.models import Graph
    from windows.models.selection import count

    now, options["parameters"] = clock.now(), split_assignments(param)
    if left_out:
        options["leave_out"] = [trigger.pk for trigger in TriggerFilter(names=left_out).choose(Graph.load()).triggers]
    if not is_one_window or only or wait or any(options.values()) or how.dry_run or how.as_json:
        kind = operations.Only(only) if only else None
        plan = operations.plan_rerun(selection, now, only=kind, **options)
        confirm_and_execute(
            plan,
            how,
            selection,
            nothing=f"no selected window is {only or 'finished'}",
            ask=options["downstream"] or not is_one_window,
            may_be_empty=bool(only and how.yes),
            wait=wait,
        )
        return
    trigger, index = _only_window(selection)
    preview = operations.preview_rerun(trigger, index, now)
    revived = operations.rerun(trigger, index, actor(), now)
    say(f"Gave a new run to {times.title(trigger, index)}.")
    if revived:
        say(f"Brought back {counted(count(revived), 'window')} that had timed out behind it.")
    if preview.left_stale:
        unless = ", unless its fingerprint comes out the same" if preview.has_fingerprint else ""
        say(f"That leaves stale {tally(Graph.cached(), preview.left_stale)}{unless}.")
        note(f"Once it has run, `{_rebuild_command(preview.left_stale, now)}` rebuilds them.")
    for warning in preview.warnings:
        warn(warning)
    if trigger.is_started:
        note_if_idle()


@click.command()
@window_options
@plan_options
def cancel(chosen: Chosen, windows: WindowFilter, how: PlanOptions) -> None:
    """Cancel unfinished runs."""
    if not (chosen.is_wide or windows.at or windows.first):
        raise click.UsageError("Say which windows: give TIME or --from TIME.")
    selection, is_one_window = windows.choose(chosen), windows.is_one_window(chosen)
    from windows import operations

    if not is_one_window or how.dry_run or how.as_json:
        plan = operations.plan_cancel(selection, clock.now())
        confirm_and_execute(
            plan, how, selection, nothing="no selected window has an unfinished run", ask=not is_one_window
        )
        return
    trigger, index = _only_window(selection)
    operations.cancel(trigger, index, actor(), clock.now())
    say(f"Cancelled {times.title(trigger, index)}.")
    note_ending_jobs()


@click.command()
@times.window_arguments
@times.to_option
@click.option("--reason", required=True, help="Why these windows need not run, for whoever finds them later.")
@click.option("--future", is_flag=True, help="Also take windows that are not yet due, such as a holiday's.")
@plan_options
def waive(name: str, time: str, to: str | None, reason: str, future: bool, how: PlanOptions) -> None:
    """Count windows as succeeded without running them."""
    [trigger] = named([name])
    from windows import operations
    from windows.operations.plans import waivable_ahead
    from windows.window_filter import WindowFilter

    selection = WindowFilter(at=time, to=to).choose(Chosen([trigger], by_name={trigger.pk}))
    now = clock.now()
    plan = operations.plan_waive(selection, now, reason, future=future)
    if not future and selection[trigger.pk] & waivable_ahead(trigger, now):
        note("Windows that are not due yet are left out. --future takes them too.")
    nothing = "every selected window has succeeded, is running, is already waived or is not due yet"
    nothing = "every selected window has succeeded, is running or is already waived" if future else nothing
    confirm_and_execute(plan, how, selection, nothing=nothing, ask=bool(to))


@click.command()
@click.argument("name", metavar="TRIGGER")
@click.argument("time", type=times.TIME, required=False)
@times.to_option
@dry_run_option
@yes_option
def unwaive(name: str, time: str | None, to: str | None, dry_run: bool, yes: bool) -> None:
    """Withdraw the waivers of windows that have yet to open. With no TIME, it lists them all and asks."""
    [trigger] = named([name])
    from windows import operations
    from windows.window_filter import WindowFilter

    selection = WindowFilter(at=time, to=to).choose(Chosen([trigger], by_name={trigger.pk}))
    windows = operations.plan_withdrawal(trigger, selection[trigger.pk])
    parts = [(part, detail) for indexes, detail in trigger.waivers_to_come() for part in windows.within(indexes)]
    table(["COUNT", "WINDOWS", "WAIVER"], [[len(part), times.describe(trigger, part), why] for part, why in parts])
    if dry_run:
        note("This was a dry run: nothing was done.")
        return
    confirm(f"Withdraw the waiver of {counted(len(windows), 'window')}?", yes=yes or bool(time and not to))
    withdrawn = operations.withdraw_waivers(trigger, windows, actor(), clock.now())
    say(f"Withdrew the waiver of {counted(len(withdrawn), 'window')}.")
    if others := windows - withdrawn:
        warn(f"{counted(len(others), 'window')} had opened as waived meanwhile, or had lost the waiver already.")


@click.command()
@window_options
@click.option("--reason", required=True, help="What is wrong with their data, for whoever is paged.")
@plan_options
def invalidate(chosen: Chosen, windows: WindowFilter, reason: str, how: PlanOptions) -> None:
    """Mark successes that were wrong as failed.

    Dependents that have not run wait for them, and those that have become stale.
    """
    if not (windows.at or windows.first):
        raise click.UsageError("Say which windows: give TIME or --from TIME.")
    selection = windows.choose(chosen)
    from windows import operations

    plan = operations.plan_invalidate(selection, clock.now(), reason)
    ask = not windows.is_one_window(chosen)
    confirm_and_execute(plan, how, selection, nothing="no selected window has succeeded", ask=ask)


@click.command()
@window_options
@dry_run_option
@yes_option
def accept(chosen: Chosen, windows: WindowFilter, dry_run: bool, yes: bool) -> None:
    """Keep stale windows as they are, and clear the mark. With no TIME, it asks first."""
    selection = windows.choose(chosen)
    from monitoring.schemas.ranges import selection_json
    from windows import operations
    from windows.diagnosis import StatusSnapshot, stale_windows
    from windows.models.selection import count

    plan, snapshot = operations.plan_accept(selection, clock.now()), StatusSnapshot(clock.now())
    stale = stale_windows(snapshot)
    if not plan.windows:
        raise Refusal("There is nothing to accept: no selected window is stale.")
    show_windows({"accept": selection_json(snapshot.graph, plan.windows)})
    if dry_run:
        note("This was a dry run: nothing was done.")
        return
    confirm(f"Accept {counted(plan.size, 'stale window')}?", yes=yes or bool(windows.at and not chosen.is_wide))
    accepted = count(operations.accept(plan, actor(), clock.now()))
    left = count(stale_windows(StatusSnapshot(clock.now())))
    say(f"Accepted {counted(accepted, 'stale window')}.")
    if (others := count(stale) - accepted - left) > 0:
        say(f"That also cleared {counted(others, 'window')} downstream.")
    if left:
        note(f"Still stale: {counted(left, 'window')}. See `twmonitor runs --stale`.")


@click.command("check-now")
@click.argument("name", metavar="TRIGGER")
@click.argument("time", type=times.TIME, required=False)
def check_now(name: str, time: str | None) -> None:
    """Try windows that wait for input again now. With no TIME, all of the trigger's."""
    [trigger] = named([name])
    from windows import operations

    size = operations.check_now(trigger, window_at(trigger, time) if time else None, actor(), clock.now())
    say(f"Checking {counted(size, 'window')} of {trigger.name} now.")
    note_if_idle()


@click.command("give-up")
@click.argument("worker", metavar="HOST:PID")
@click.option("--machine-is-off", is_flag=True, help="State that its machine is off, in place of being asked.")
def give_up(worker: str, machine_is_off: bool) -> None:
    """End a silent worker's lease now, so that its jobs can be retried.

    If its machine is in fact on, a job may then run twice at once. `twmonitor status` names the silent workers.
    """
    connect()
    from windows.operations import giving_up

    for attempt in giving_up.plan_give_up(worker):
        note(f"It was running {attempt.window.trigger.name} {format_time(attempt.window.start)}.")
    question = f"Is the machine of {worker} off? If it is not, a job may run twice at once."
    confirm(question, yes=machine_is_off, flag="--machine-is-off")
    lost = giving_up.give_up(worker, actor(), clock.now())
    say(f"Gave up worker {worker}, with {counted(lost, 'running job')}.")


def _rebuild_command(stale: Selection, now: datetime) -> str:
    from windows.diagnosis import StatusSnapshot

    snapshot = StatusSnapshot(now)
    any_elsewhere = any(indexes & snapshot.elsewhere(snapshot.graph[pk]) for pk, indexes in stale.items())
    return "twmonitor rerun --all --only stale" + (" --include-elsewhere" if any_elsewhere else "")


def _only_window(selection: Selection) -> tuple[Trigger, int]:
    from windows.models import Graph

    [(pk, [index])] = selection.items()
    return Graph.cached()[pk], index
