"""Showing a plan, asking, and carrying it out."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from twmonitor.cli.following import follow_batch, read_progress, require_success
from twmonitor.cli.notices import note_ending_jobs, note_if_idle
from twmonitor.cli.terminal import (
    actor,
    confirm,
    dry_run_option,
    json_option,
    note,
    print_json,
    say,
    table,
    warn,
    yes_option,
)
from windows import clock
from windows.refusal import Refusal
from windows.wording import counted, roughly

if TYPE_CHECKING:
    from monitoring.schemas.batches import Overrides
    from monitoring.schemas.plans import PreviewSchema
    from monitoring.schemas.ranges import SelectedSchema
    from windows.models import Selection, Trigger
    from windows.operations import Plan

RANGES_SHOWN = 5
SKIPS_SHOWN = 3
_DONE = {"rerun": "Gave a new run to", "cancel": "Cancelled", "waive": "Waived", "invalidate": "Invalidated"}


@dataclass(frozen=True)
class PlanOptions:
    dry_run: bool
    yes: bool
    as_json: bool


def plan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --dry-run, --yes and --json to a command. It receives them as `how`."""

    @dry_run_option
    @yes_option
    @json_option
    @wraps(command)
    def run(*arguments: Any, dry_run: bool, yes: bool, as_json: bool, **rest: Any) -> None:
        command(*arguments, how=PlanOptions(dry_run, yes, as_json), **rest)

    return run


def confirm_and_execute(
    plan: Plan,
    how: PlanOptions,
    selection: Selection | None = None,
    *,
    nothing: str,
    ask: bool = True,
    may_be_empty: bool = False,
    wait: bool = False,
) -> None:
    """Show the plan, ask, and execute it. An empty one is refused, with `nothing` as why, unless it `may_be_empty`."""
    from monitoring.schemas.plans import preview_json
    from windows import operations

    shown = preview_json(plan, clock.now())
    if how.as_json and not (how.yes or how.dry_run) and ask:
        raise click.UsageError("--json shows no plan to ask about. Add --dry-run or --yes.")
    if not how.as_json:
        _show(shown)
    batch = None
    if not plan.size:
        if plan.waived or plan.elsewhere or plan.left_out:
            nothing = "all that it could take is left out"
        elif selection is not None and not any(selection.values()):
            nothing = "no window lies in those times. Check startTime and endTime"
        message = f"There is nothing to {plan.action}: {nothing}."
        if not (may_be_empty or how.dry_run):
            raise Refusal(message)
        (note if how.as_json else say)(message)
    elif how.dry_run:
        note("This was a dry run: nothing was done.")
    else:
        size = plan.size_to_confirm
        confirm(
            f"{'Backfill' if plan.is_backfill else plan.action.capitalize()} {counted(size, 'window')}?",
            yes=how.yes or not ask,
        )
        batch = operations.execute_plan(plan, actor(), clock.now())
        operations.finish_batch(batch)
        if not how.as_json:
            size = size if plan.ends_batch else batch.size
            say(f"{_DONE[plan.action]} {counted(size, 'window')}, as batch {batch.pk}.{_brought_back(shown)}")
        if wait:
            _wait_for(batch.pk, shown, how)
            return
        _follow_up(plan, batch.pk)
    if how.as_json:
        print_json({**shown, "batch": batch and batch.pk} | ({"outcome": None} if wait else {}))


def describe_overrides(overrides: Overrides) -> Iterator[str]:
    for trigger, values in overrides.items():
        for name, value in values.items():
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}, for the selected windows of {trigger}"


def show_windows(parts: dict[str, list[SelectedSchema]]) -> None:
    """A table of selections, in their JSON form, by what is to happen to them."""
    from windows.models import Graph

    triggers = {trigger.name: trigger for trigger in Graph.load().values()}
    entries = [(label, entry) for label, part in parts.items() for entry in part]
    if rows := [row for label, entry in entries for row in _rows(label, entry, triggers.get(entry["trigger"]))]:
        table(["PLAN", "TRIGGER", "COUNT", "WINDOWS"], rows)
        say()


def _wait_for(batch_id: int, shown: PreviewSchema, how: PlanOptions) -> None:
    from monitoring.schemas.batches import batch_detail_json

    with suppress(KeyboardInterrupt):  # it ends the waiting, not the runs
        note_if_idle()
        follow_batch(batch_id, outlasts_stalls=False)
    progress = read_progress(batch_id)
    if how.as_json:
        print_json({**shown, "batch": batch_id, "outcome": batch_detail_json(progress, clock.now())})
    require_success(progress)
    if not how.as_json:
        say(f"{counted(progress.succeeded, 'run')} succeeded.")


def _show(plan: PreviewSchema) -> None:
    from windows.operations.plans import SKIPPED_AS

    action, skipped = plan["action"], plan["skipped"]
    # With --all, nearly every trigger has history to skip, which would bury the plan.
    is_listed = len(skipped) <= SKIPS_SHOWN
    show_windows(
        {
            action: plan["selected"],
            "rerun (downstream)": plan["downstream"],
            f"{'rerun' if plan['includes_elsewhere'] else 'leave'} (ran elsewhere)": plan["elsewhere"],
            "bring back (timed out)": plan["brought_back"],
            "leave out": plan["left_out"],
            "leave (waived)": plan["waived"],
            f"skip ({SKIPPED_AS[action]})": skipped if is_listed else [],
            "holds up" if action == "rerun" else "leaves blocked": plan["held_up"],
            "unblocks": plan["released"],
            "stale afterwards": plan["left_stale"],
        }
    )
    if not is_listed:
        say(f"It skips {counted(_total(skipped), f'{SKIPPED_AS[action]} window')} of {len(skipped):,} triggers.")
    if plan["unopened"]:
        say(f"{counted(_total(plan['unopened']), 'window')} not opened yet will open as waived, and never run.")
    if plan["waived"]:
        cure = "--include-waived undoes those waivers" if action == "rerun" else "Name one by itself to undo its waiver"
        say(f"It leaves out {counted(_total(plan['waived']), 'waived window')}. {cure}.")
    if plan["elsewhere"] and not plan["includes_elsewhere"]:
        size = counted(_total(plan["elsewhere"]), "window")
        say(f"It leaves out {size} from before a take-over. --include-elsewhere runs those here too.")
    if plan["left_out"]:
        size = counted(_total(plan["left_out"]), "window")
        say(f"It leaves out {size} in or behind a left-out trigger, or behind stale history. They are not rebuilt.")
    for line in describe_overrides(plan["parameters"]):
        say(f"Parameter {line}.")
    if plan["newest_first"]:
        say("It runs each trigger's newest windows first.")
    if plan["cascade"] and plan["windows"]:
        say("It also takes in any window of these triggers that runs on the old data meanwhile.")
    if action == "rerun" and plan["windows"]:
        if (jobs := plan["jobs"]) and jobs < plan["windows"]:
            say(f"Its windows share jobs: as few as {jobs:,}, if none fails.")
        seconds, cap = plan["estimate_seconds"], f", at most {plan['cap']:,} at a time" if plan["cap"] else ""
        time = "There is no estimate" if seconds is None else f"It takes about {roughly(timedelta(seconds=seconds))}"
        held_up = counted(_total(plan["held_up"]), "live window") if plan["held_up"] else "no live window"
        say(f"{time}{cap}, and it holds up {held_up}.")
    for warning in plan["warnings"]:
        warn(warning)


def _rows(label: str, entry: SelectedSchema, trigger: Trigger | None) -> Iterator[list[object]]:
    ranges = entry["ranges"][:RANGES_SHOWN]
    lines = [times.describe_json(trigger, part) for part in ranges]
    if rest := entry["windows"] - sum(part["windows"] for part in ranges):
        lines.append(f"and {rest:,} more, up to {times.from_json(trigger, entry['to'])}")
    yield [label, entry["trigger"], entry["windows"], lines[0]]
    for line in lines[1:]:
        yield [" ", " ", " ", line]


def _brought_back(plan: PreviewSchema) -> str:
    size = _total(plan["brought_back"])
    return f" Brought back {counted(size, 'timed-out window')}." if size and plan["action"] == "waive" else ""


def _follow_up(plan: Plan, batch_id: int) -> None:
    if plan.action == "cancel":
        note_ending_jobs()
        return
    if plan.action == "invalidate":
        note("Once the cause is mended, `twmonitor rerun` with the same windows and --downstream rebuilds it all.")
        return
    if plan.action == "rerun":
        note(f"`twmonitor batch show {batch_id} --follow` follows it.")
    note_if_idle()


def _total(entries: list[SelectedSchema]) -> int:
    return sum(entry["windows"] for entry in entries)
