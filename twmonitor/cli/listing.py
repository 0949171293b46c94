"""Lists of triggers and of runs."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from twmonitor.cli import times
from twmonitor.cli.terminal import connect, json_option, note, table
from windows.timing import format_time
from windows.wording import counted

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from windows.diagnosis import Survey
    from windows.models import Trigger, Window

STATUSES = ("waiting", "ready", "queued", "running", "retrying", "succeeded", "failed", "cancelled")
TABLE_ROWS = 50


@click.command()
@json_option
def triggers(as_json: bool) -> None:
    """List the triggers, with how their windows stand."""
    connect()
    from windows.diagnosis import Survey

    survey = Survey(datetime.now(UTC))
    survey.cover(list(survey.graph))
    items = [_trigger_json(survey, trigger) for trigger in sorted(survey.graph.values(), key=lambda each: each.key)]
    if as_json:
        _print_list(items)
    elif items:
        table(
            ["TRIGGER", "STATE", "EVERY", "SUCCEEDED", "FAILED", "CANCELLED", "UNFINISHED", "NEXT DUE", "DEPENDS ON"],
            [_trigger_row(item) for item in items],
        )
        for item in items:
            if item["state_reason"]:
                note(f"{item['name']} is {item['state'].lower()}: {item['state_reason']}")
    else:
        note("There are no triggers. `twmonitor apply PATH` stores some.")


@click.command()
@click.option("--trigger", "names", metavar="TRIGGER", multiple=True, help="Only this trigger. May be repeated.")
@click.option(
    "--status", "statuses", type=click.Choice(STATUSES, case_sensitive=False), multiple=True, help="May be repeated."
)
@click.option("--from", "first", type=times.TIME, help="From the window that holds this.")
@click.option("--to", type=times.TIME, help="Up to, but not including, the window that holds this.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help=f"Default: {TABLE_ROWS}; with --json, all.")
@json_option
def runs(
    names: Sequence[str], statuses: Sequence[str], first: str | None, to: str | None, limit: int | None, as_json: bool
) -> None:
    """List windows with their latest runs, newest first."""
    connect()
    from windows.diagnosis import Survey, window_json

    survey = Survey(datetime.now(UTC))
    graph = survey.graph
    chosen = {graph.named(name) for name in names} or set(graph.values())
    rows = _matching(chosen, statuses, first, to)
    if as_json:
        _print_list(window_json(survey, window) for window in rows[:limit].iterator())
        return
    limit = TABLE_ROWS if limit is None else limit
    windows = list(rows[: limit + 1])
    if not windows:
        note("No window matches.")
        return
    table(
        ["TRIGGER", "WINDOW START", "WINDOW END", "STATUS", "ATTEMPTS", "TOOK", "DETAIL"],
        [_run_row(graph[window.trigger_id], window) for window in windows[:limit]],
    )
    if len(windows) > limit:
        note(f"Showing the newest {counted(limit, 'window')}. --limit or --json gives more.")


def _matching(chosen: set[Trigger], statuses: Sequence[str], first: str | None, to: str | None) -> QuerySet[Window]:
    from django.db.models import F, Q

    from windows.models import Window

    rows = Window.objects.having(*statuses) if statuses else Window.objects.all()
    if len(chosen) == 1:
        (trigger,) = chosen
        bounds = {"index__gte": first, "index__lt": to}
        limits = {lookup: times.index_at(trigger, time) for lookup, time in bounds.items() if time}
        return rows.filter(trigger=trigger.pk, **limits).order_by("-index")
    by_zone: dict[object, list[Trigger]] = {}
    for trigger in chosen:
        by_zone.setdefault(trigger.grid.zone, []).append(trigger)
    # The + 0 keeps SQLite off the triggers' index, after which it would sort every window: 0.5 s for 500,000.
    rows = rows.alias(owner=F("trigger_id") + 0)
    wanted = Q(pk__in=[])
    for group in by_zone.values():
        bounds = {"end__gt": first, "end__lte": to}
        moments = {lookup: times.moment(group[0], time) for lookup, time in bounds.items() if time}
        wanted |= Q(owner__in=[each.pk for each in group], **moments)
    # Only `start` is indexed, so these looser bounds keep the scan to the time asked for.
    if first and chosen:
        rows = rows.filter(start__gte=min(each.grid.boundary(times.index_at(each, first)) for each in chosen))
    if to and chosen:
        rows = rows.filter(start__lt=max(times.moment(each, to) for each in chosen))
    return rows.filter(wanted).order_by("-start", "-trigger_id")


def _run_row(trigger: Trigger, window: Window) -> list[object]:
    start, end = format_time(window.start), format_time(window.end)
    return [trigger.name, start, end, window.status, window.attempts, _took(window.duration), window.detail]


def _took(duration: timedelta | None) -> str:
    if duration is None:
        return ""
    seconds = duration.total_seconds()
    return f"{seconds:.2f}s" if seconds < 60 else f"{int(seconds // 60)}m{int(seconds % 60):02}s"


def _trigger_json(survey: Survey, trigger: Trigger) -> dict[str, Any]:
    from windows.models import FINISHED, UNFINISHED

    next_due = trigger.opens_at(trigger.next_index)
    return {
        "name": trigger.name,
        "state": trigger.state,
        "state_reason": trigger.state_reason,
        "frequency": trigger.frequency,
        "interval": trigger.interval,
        "time_zone": trigger.time_zone or "UTC",
        "pipeline": trigger.pipeline_name or None,
        "depends_on": list(dict.fromkeys(edge.upstream.name for edge in trigger.upstreams)),
        "next_due": next_due and format_time(next_due),
        "windows": {
            **{status.value: len(survey.having(trigger, status)) for status in FINISHED},
            "unfinished": len(survey.having(trigger, *UNFINISHED)),
        },
    }


def _trigger_row(item: dict[str, Any]) -> list[object]:
    every = counted(item["interval"], item["frequency"].lower())
    upstreams = ", ".join("itself" if name == item["name"] else name for name in item["depends_on"])
    return [item["name"], item["state"], every, *item["windows"].values(), item["next_due"] or "", upstreams]


def _print_list(items: Iterable[dict[str, Any]]) -> None:
    """An item to a line, each written as it comes, so that a million take no more memory than one."""
    sys.stdout.write("[")
    for position, item in enumerate(items):
        sys.stdout.write(f"{',' if position else ''}\n{json.dumps(item)}")
    sys.stdout.write("\n]\n")
