"""The `batches`, `batch show` and `batch cancel` commands."""

from __future__ import annotations

import sys
from collections import Counter
from time import sleep
from typing import TYPE_CHECKING

import click

from twmonitor.cli import times
from twmonitor.cli.notices import note_if_idle
from twmonitor.cli.plans import PlanOptions, confirm_and_execute, plan_options
from twmonitor.cli.terminal import connect, fields, json_option, limit_option, note, print_json, print_list, say, table
from windows import clock
from windows.refusal import Refusal
from windows.timing import format_time
from windows.wording import counted

if TYPE_CHECKING:
    from windows.diagnosis.batch_progress import BatchProgress

FOLLOW_SECONDS = 0.5

id_argument = click.argument("batch_id", metavar="ID", type=int)


@click.command()
@limit_option(20, "How many of the newest to list, besides all that are running.")
@json_option
def batches(limit: int, as_json: bool) -> None:
    """List bulk actions with their progress, newest first."""
    connect()
    from monitoring.schemas.batches import batch_json
    from windows.diagnosis.batch_progress import progress_of, running_batches
    from windows.models import Batch

    listed = {*running_batches(), *Batch.objects.order_by("-pk")[:limit]}
    found = progress_of(sorted(listed, key=lambda stored: -stored.pk))
    if as_json:
        print_list(map(batch_json, found))
    elif found:
        table(
            ["ID", "ACTION", "STATE", "DONE", "RUNS", "STARTED", "BY", "REASON"], [_row(progress) for progress in found]
        )
    else:
        note("There are no batches.")


@click.group()
def batch() -> None:
    """Show a batch, or cancel what it has not finished."""


@batch.command()
@id_argument
@click.option("--follow", "-f", is_flag=True, help="Wait until it ends. Exit 0 only if all its runs succeeded.")
@json_option
def show(batch_id: int, follow: bool, as_json: bool) -> None:
    """Show how far a batch has got."""
    connect()
    from monitoring.schemas.batches import batch_json

    progress = _read(batch_id)
    if follow and progress.left:
        progress = _follow(progress)
    if as_json:
        print_json(batch_json(progress))
    else:
        _print_progress(progress)
    if follow and (progress.batch.cancelled_by or progress.fell_short):
        raise Refusal(f"Not every run of batch {batch_id} succeeded.")


@batch.command()
@id_argument
@plan_options
def cancel(batch_id: int, how: PlanOptions) -> None:
    """Cancel what a rerun has not finished. A window whose new run had not started keeps its earlier result."""
    connect()
    from windows import operations

    plan = operations.plan_batch_cancel(batch_id, clock.now())
    confirm_and_execute(plan, how, nothing=f"batch {batch_id} has already ended")


def _read(batch_id: int) -> BatchProgress:
    from windows.diagnosis.batch_progress import get_batch_or_refuse, progress_of

    return progress_of([get_batch_or_refuse(batch_id)])[0]


def _follow(progress: BatchProgress) -> BatchProgress:
    note_if_idle()
    label = f"Following batch {progress.batch.pk}"
    with click.progressbar(
        length=progress.batch.size, label=label, show_pos=True, show_eta=False, width=20, file=sys.stderr
    ) as bar:
        while progress.left:
            bar.update(progress.done - bar.pos)
            sleep(FOLLOW_SECONDS)
            progress = _read(progress.batch.pk)
        bar.update(progress.done - bar.pos)
    return progress


def _print_progress(progress: BatchProgress) -> None:
    from windows.diagnosis import StatusSnapshot, explain_status
    from windows.diagnosis.batch_progress import unfinished_in
    from windows.diagnosis.forecast import forecast_rerun
    from windows.models.selection import union

    stored = progress.batch
    say(f"Batch {stored.pk}, a {stored.action} of {counted(stored.size, 'window')}: {progress.state}")
    lines = [
        ("Started", f"{format_time(stored.created_at)} by {stored.actor}"),
        ("Reason", stored.reason),
        ("Cap", f"{stored.cap:,} at a time" if stored.cap else ""),
        ("Cancelled", stored.cancelled_by and f"by {stored.cancelled_by}"),
        ("Done", _done(progress)),
        ("Runs", _runs(progress)),
    ]
    runs, unreached = unfinished_in(stored)
    if runs:
        snapshot = StatusSnapshot(clock.now())
        trigger = snapshot.graph.upstream_first(runs)[0]
        index = runs[trigger.pk].bounds.start
        sentence = explain_status(snapshot, trigger, index, trigger.windows.filter(index=index).first())
        lines.append(("Next", sentence and f"{times.title(trigger, index)}. {sentence}"))
        lines.append(("Outlook", forecast_rerun(snapshot, union(runs, unreached), stored.cap).sentence(snapshot.now)))
    fields(lines)


def _row(progress: BatchProgress) -> list[object]:
    stored = progress.batch
    origin = [format_time(stored.created_at), stored.actor, stored.reason]
    return [str(stored.pk), stored.action, progress.state, _done(progress), _runs(progress), *origin]


def _done(progress: BatchProgress) -> str:
    size = progress.batch.size
    return f"{progress.done:,}/{size:,}" + (f" ({100 * progress.done // size}%)" if progress.left and size else "")


def _runs(progress: BatchProgress) -> str:
    sizes = {**progress.runs, "succeeded": progress.succeeded, "waived": progress.waived}
    return ", ".join(f"{size:,} {status}" for status, size in Counter(sizes).most_common() if size)
