"""The `triggers` and `runs` commands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import connect, json_option, note, print_list, table
from windows import clock
from windows.stop_wording import describe_stop_in_full, state_label
from windows.timing import parse_time
from windows.trigger_filter import TriggerFilter
from windows.wording import counted, roughly, stopwatch

if TYPE_CHECKING:
    from monitoring.schemas.triggers import ForecastSchema, TriggerSchema
    from windows.diagnosis import StatusSnapshot
    from windows.models import Trigger, Window

STATUSES = ("waiting", "ready", "queued", "running", "retrying", "succeeded", "failed", "cancelled")
TABLE_ROWS = 50

archived_option = click.option("--archived", is_flag=True, help="Include archived triggers.")


@click.command()
@archived_option
@json_option
def triggers(archived: bool, as_json: bool) -> None:
    """List the triggers, with how their windows stand."""
    connect()
    from monitoring.schemas.triggers import triggers_json
    from windows.diagnosis import StatusSnapshot

    snapshot = StatusSnapshot(clock.now())
    by_name = sorted(snapshot.graph.values(), key=lambda trigger: trigger.key)
    shown = [trigger for trigger in by_name if archived or not trigger.archived_at]
    items = triggers_json(snapshot, shown)
    if as_json:
        print_list(items)
    elif items:
        listed = list(zip(shown, items, strict=True))
        rows = [_trigger_row(trigger, item) for trigger, item in listed]
        counts = ["SUCCEEDED", "FAILED", "CANCELLED", "STALE", "BACKLOG"]
        table(["TRIGGER", "STATE", "EVERY", *counts, "CLEARS", "NEXT DUE", "DEPENDS ON"], rows)
        remarks = [remark for trigger, item in listed if (remark := _remark(trigger, item))]
        for line in ["", *remarks] if remarks else []:
            note(line)
    elif not snapshot.graph:
        note("There are no triggers. `twmonitor apply PATH` stores some.")
    if not as_json and (hidden := len(snapshot.graph) - len(items)):
        note(f"Not shown: {counted(hidden, 'archived trigger')}. Add --archived to see all.")


@click.command()
@click.option("--trigger", "names", metavar="TRIGGER", multiple=True, help="Only this trigger. May be repeated.")
@click.option(
    "--status", "statuses", type=click.Choice(STATUSES, case_sensitive=False), multiple=True, help="May be repeated."
)
@click.option("--stale", is_flag=True, help="Only windows whose inputs have run again since.")
@click.option("--from", "first", type=times.TIME, help="From the window that holds this.")
@times.to_option
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help=f"Default: {TABLE_ROWS}; with --json, all.")
@archived_option
@json_option
def runs(
    names: Sequence[str],
    statuses: Sequence[str],
    stale: bool,
    first: str | None,
    to: str | None,
    limit: int | None,
    archived: bool,
    as_json: bool,
) -> None:
    """List windows with their latest runs, newest first."""
    connect()
    from monitoring.runs.paging import newest_first
    from windows.diagnosis import StatusSnapshot
    from windows.models.selection import count
    from windows.window_filter import WindowFilter

    snapshot = StatusSnapshot(clock.now())
    graph = snapshot.graph
    chosen = {graph.named(name) for name in names} or TriggerFilter(archived=archived).matching(graph)
    selection = WindowFilter(first=first, to=to, statuses=statuses, stale=stale).matching(snapshot, chosen)
    windows = newest_first(graph, selection, limit or (None if as_json else TABLE_ROWS))
    if as_json:
        from monitoring.schemas.runs import run_json

        print_list(run_json(snapshot, window) for window in windows)
        return
    rows = [_run_row(snapshot, window) for window in windows]
    if not rows:
        note("No window matches.")
        return
    table(["TRIGGER", "WINDOW START", "WINDOW END", "STATUS", "ATTEMPTS", "TOOK", "DETAIL"], rows)
    if count(selection) > len(rows):
        note(f"Showing the newest {len(rows):,} of {count(selection):,} windows. --limit or --json gives more.")


def marked_status(snapshot: StatusSnapshot, window: Window) -> str:
    from windows.diagnosis import is_stale
    from windows.models import Reason

    if is_stale(snapshot, snapshot.graph[window.trigger_id], window.index):
        return f"{window.status} (stale)"
    is_marked = window.is_waiting_for_input or window.reason in (Reason.WAIVED, Reason.SKIPPED)
    return f"{window.status} ({window.reason})" if is_marked else window.status


def _run_row(snapshot: StatusSnapshot, window: Window) -> list[object]:
    from windows.diagnosis import explain_status
    from windows.diagnosis.outputs import summarise_outputs

    trigger = snapshot.graph[window.trigger_id]
    span = map(trigger.grid.timestamp, (window.start, window.end))
    sentence = explain_status(snapshot, trigger, window.index, window)
    if outputs := summarise_outputs(trigger, window.outputs):
        sentence = f"{sentence} ({outputs})" if sentence else outputs
    took = "" if window.duration is None else stopwatch(window.duration)
    return [trigger.name, *span, marked_status(snapshot, window), window.attempts, took, sentence]


def _trigger_row(trigger: Trigger, item: TriggerSchema) -> list[object]:
    every = counted(item["interval"], item["frequency"].lower())
    if trigger.schedule:
        from monitoring.triggers import wording

        every = wording.every(trigger).removeprefix("every ")
    upstreams = ", ".join("itself" if name == item["name"] else name for name in item["depends_on"])
    windows = item["windows"]
    counts = [windows["succeeded"], windows["failed"], windows["cancelled"], item["stale"], item["backlog"]]
    state = state_label(trigger)
    return [item["name"], state, every, *counts, _clears(item["forecast"]), item["next_due"] or "", upstreams]


def _clears(forecast: ForecastSchema | None) -> str:
    if forecast and forecast["clears_at"]:
        return f"in {roughly(parse_time(forecast['clears_at']) - clock.now())}"
    return forecast["outlook"].replace("_", " ") if forecast else ""


def _remark(trigger: Trigger, item: TriggerSchema) -> str:
    if item["archived_at"]:
        return ""
    if item["state_reason"] or item["resume_at"]:
        return f"{item['name']} is {describe_stop_in_full(trigger)}"
    forecast = item["forecast"]
    if forecast and forecast["outlook"] in ("blocked", "losing_ground", "not_ready"):
        return f"{item['name']}: {forecast['sentence']}"
    return ""
