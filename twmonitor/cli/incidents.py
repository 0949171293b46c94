"""Listing and handling incidents."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from twmonitor.cli import terminal, times
from twmonitor.cli.plans import PlanOptions, confirm_and_execute, plan_options
from twmonitor.cli.terminal import actor, command_line, connect, fields, json_option, print_list, printable, say
from windows import clock
from windows.times import moment
from windows.timing import Timespan, format_time
from windows.wording import counted, roughly

if TYPE_CHECKING:
    from monitoring.incidents.reports import IncidentReport
    from monitoring.models import Incident
    from windows.diagnosis import StatusSnapshot
    from windows.models import Selection

id_argument = click.argument("incident_id", metavar="ID", type=click.IntRange(max=10**15))
cause_option = click.option(
    "--cause", type=click.IntRange(1, 10**9), required=True, metavar="N", help="As `twmonitor incidents` numbers it."
)
_NONE_FAILED = "no window of that cause is failed now"


@click.command()
@click.option("--closed", is_flag=True, help="List the closed ones instead, newest first.")
@click.option("--from", "first", type=times.TIME, help="Only those that were open at or after this. UTC by default.")
@click.option("--to", type=times.TIME, help="Only those that opened before this.")
@json_option
def incidents(closed: bool, first: str | None, to: str | None, as_json: bool) -> None:
    """List the open incidents: each root cause, what it blocks and how to repair it."""
    connect()
    from monitoring.incidents.reconcile import reconcile
    from monitoring.incidents.reports import incidents_during, reports
    from windows.diagnosis import StatusSnapshot

    now = clock.now()
    reconcile(now)
    snapshot = StatusSnapshot(now)
    stored = list(incidents_during(first, to, closed=closed).order_by("-pk" if closed else "pk"))
    if closed and not as_json:
        _list_closed(snapshot, stored)
        return
    found = reports(snapshot, stored)
    if as_json:
        from monitoring.schemas.incidents import incident_json

        print_list(incident_json(report, now) for report in found)
        return
    for position, report in enumerate(found):
        if position:
            say()
        _print_incident(report, now)
    if not found:
        terminal.note("No open incident matches." if first or to else "No incident is open.")


@click.group()
def incident() -> None:
    """Acknowledge, mute or leave a note on an incident, or repair one of its causes."""


@incident.command()
@id_argument
def ack(incident_id: int) -> None:
    """Tell the others that you are on it, and end its reminders."""
    connect()
    from monitoring.incidents import actions

    actions.acknowledge(incident_id, actor(), clock.now())
    say(f"Acknowledged incident {incident_id}.")


@incident.command()
@id_argument
@click.option("--for", "length", type=times.Length(), help="Such as 30m, 2h, 1d or 02:00:00.")
@click.option("--until", type=times.TIME, help="In the trigger's time zone, unless it has an offset.")
def mute(incident_id: int, length: Timespan | None, until: str | None) -> None:
    """Send no alert about this incident for a time."""
    if (length is None) == (until is None):
        raise click.UsageError("Say how long, with one of --for 2h and --until TIME.")
    connect()
    from monitoring.incidents import actions
    from monitoring.models import Incident

    end = now = clock.now()
    if length:
        end = length.after(now)
    elif until:
        found = Incident.objects.filter(pk=incident_id).first()
        end = moment(found.trigger if found else None, until)
    actions.mute(incident_id, end, actor(), now)
    say(f"Muted incident {incident_id} until {format_time(end)}.")


@incident.command()
@id_argument
def unmute(incident_id: int) -> None:
    """Let its alerts through again."""
    connect()
    from monitoring.incidents import actions

    actions.mute(incident_id, None, actor(), clock.now())
    say(f"Unmuted incident {incident_id}.")


@incident.command()
@id_argument
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
def note(incident_id: int, words: tuple[str, ...]) -> None:
    """Leave a note for whoever looks next."""
    connect()
    from monitoring.incidents import actions

    actions.add_note(incident_id, " ".join(words), actor(), clock.now())
    say(f"Added the note to incident {incident_id}.")


@incident.command()
@id_argument
@cause_option
@click.option("--cap", type=click.IntRange(1, 10**6), metavar="N", help="Run at most this many at a time.")
@click.option("--reason", default="", help="Why, for the audit log.")
@plan_options
def rerun(incident_id: int, cause: int, cap: int | None, reason: str, how: PlanOptions) -> None:
    """Rerun the failed windows of one cause."""
    windows = _failed_windows(incident_id, cause)
    from windows import operations

    confirm_and_execute(operations.plan_rerun(windows, clock.now(), cap=cap, reason=reason), how, nothing=_NONE_FAILED)


@incident.command()
@id_argument
@cause_option
@click.option("--reason", required=True, help="Why these windows need not run, for whoever finds them later.")
@plan_options
def waive(incident_id: int, cause: int, reason: str, how: PlanOptions) -> None:
    """Count the failed windows of one cause as succeeded."""
    windows = _failed_windows(incident_id, cause)
    from windows import operations

    confirm_and_execute(operations.plan_waive(windows, clock.now(), reason), how, nothing=_NONE_FAILED)


def _failed_windows(incident_id: int, cause: int) -> Selection:
    connect()
    from monitoring.incidents.groups import windows_of_cause
    from monitoring.incidents.reconcile import reconcile
    from windows.diagnosis import StatusSnapshot

    now = clock.now()
    reconcile(now)
    return windows_of_cause(StatusSnapshot(now), incident_id, cause)


def _list_closed(snapshot: StatusSnapshot, closed: list[Incident]) -> None:
    from monitoring.incidents.titles import title_of

    rows = [
        [
            stored.pk,
            format_time(stored.opened_at),
            roughly(stored.closed_at - stored.opened_at),
            f"became {stored.successor_id}" if stored.successor_id else "cleared",
            stored.acknowledged_by,
            title_of(snapshot, stored),
        ]
        for stored in closed
        if stored.closed_at
    ]
    if rows:
        terminal.table(["ID", "OPENED", "LASTED", "THEN", "ACKED BY", "TITLE"], rows)
    else:
        terminal.note("No closed incident matches.")


def _print_incident(report: IncidentReport, now: datetime) -> None:
    stored = report.incident
    click.secho(printable(f"Incident {stored.pk}: {report.title}"), bold=True)
    muted = stored.muted_until if stored.is_muted(now) else None
    fields(
        [
            ("Opened", f"{format_time(stored.opened_at)}, {roughly(now - stored.opened_at)} ago"),
            *_causes(report),
            ("Impact", report.impact_sentence),
            ("Forecast", report.forecast),
            ("Acked", stored.acknowledged_by and f"by {stored.acknowledged_by}"),
            ("Muted", f"until {format_time(muted)} by {stored.muted_by}" if muted else ""),
            *(("Note", f"{format_time(note.at)} {note.author}: {note.text}") for note in stored.notes.all()),
            *_commands(report),
        ]
    )


def _causes(report: IncidentReport) -> list[tuple[str, str]]:
    unsorted = ("Unsorted", counted(report.ungrouped, "failed window") if report.ungrouped else "")
    if len(report.groups) < 2:
        return [("Cause", report.cause), unsorted]
    lines = []
    for cause in report.groups:
        group, start = cause.group, cause.trigger.grid.timestamp(cause.start)
        lines += [
            (f"Cause {group.number}", f"{counted(group.size, 'window')} from {start}. {cause.detail}"),
            ("  Log", "Their logs end in many ways." if group.is_mixed else cause.last_line[-200:]),
            ("  Look", command_line("logs", cause.trigger.name, start)),
            ("  Repair", command_line("incident", "rerun", str(group.incident_id), "--cause", str(group.number))),
        ]
    return [*lines, unsorted]


def _commands(report: IncidentReport) -> list[tuple[str, str]]:
    """What to paste next."""
    from monitoring.models import IncidentKind
    from windows.diagnosis import Cause

    if (trigger := report.trigger) and report.incident.is_failure_stop and not trigger.is_started:
        failed = report.window and command_line("logs", trigger.name, trigger.grid.timestamp(report.window.start))
        return [("Look", failed or ""), ("Repair", command_line("start", trigger.name))]
    if trigger and report.incident.kind == IncidentKind.REFRESH and not report.incident.closed_at:
        first = trigger.grid.boundary(report.incident.windows.bounds.start)
        return [("Look", command_line("explain", trigger.name, trigger.grid.timestamp(first)))]
    if not (report.trigger and report.causes):
        return []
    name, cause = report.trigger.name, report.causes[0]
    start, end = map(report.trigger.grid.timestamp, report.trigger.grid.span(cause.windows.ranges[0]))
    repair = {
        Cause.FAILED: ["rerun", name, "--only", "failed", *(["--downstream"] if report.needs_downstream else [])],
        Cause.CANCELLED: ["rerun", name, start, "--to", end],
        Cause.STOPPED: ["start", name],
        Cause.NOT_READY: ["check-now", name],
    }.get(cause.reason)
    look = "logs" if report.window and report.window.attempts else "explain"
    first_look = command_line(look, name, start) if len(report.groups) < 2 else ""
    return [("Look", first_look), ("Repair", command_line(*repair) if repair else "")]
