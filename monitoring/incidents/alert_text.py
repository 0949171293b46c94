"""The title and text of each alert about an open incident."""

from collections.abc import Sequence

from monitoring.incidents.alert_audience import Notice
from monitoring.incidents.groups import reports_of
from monitoring.incidents.reports import IncidentReport, reports
from monitoring.models import Alert, AlertKind, IncidentKind, Severity
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.explanations import describe_impact
from windows.timing import format_time
from windows.wording import counted, roughly

_CAUSES_LISTED = 5


def draft_alerts(snapshot: StatusSnapshot, notices: Sequence[Notice]) -> list[Alert]:
    incidents = {notice.incident.key: notice.incident for notice in notices}
    found = dict(zip(incidents, reports(snapshot, [*incidents.values()]), strict=True))
    alerts = []
    for notice in notices:
        title, lines = _words(snapshot, notice, found[notice.incident.key])
        lines.append(f"Opened at {format_time(notice.incident.opened_at)}.")
        alerts.append(
            Alert(
                incident=notice.incident,
                destination=notice.destination,
                news=notice.news,
                number=notice.number,
                title=title,
                text="\n".join(filter(None, lines)),
                created_at=snapshot.now,
            )
        )
    return alerts


def _words(snapshot: StatusSnapshot, notice: Notice, report: IncidentReport) -> tuple[str, list[str]]:
    if notice.blocked:
        told = "Its owners are alerted. What it blocks starts by itself once it is repaired."
        return f"{report.title}, and blocks your triggers", [
            report.cause,
            describe_impact(snapshot, notice.blocked),
            told,
        ]
    if notice.news == AlertKind.NEW_CAUSE and notice.incident.kind == IncidentKind.FAILED and not notice.groups:
        lapsed = "It is no longer acknowledged."
        return f"{report.title} again after a rerun", [report.cause, report.impact_sentence, lapsed]
    added = notice.number - notice.known
    if notice.news == AlertKind.NEW_CAUSE and report.trigger and not notice.groups and added == Severity.STALLED:
        return f"{report.trigger.name} has stopped gaining ground", [report.cause, report.impact_sentence]
    if notice.news == AlertKind.NEW_CAUSE and report.trigger and notice.groups:
        lines = [
            f"Cause {cause.group.number}, in {counted(cause.group.size, 'window')} "
            f"from {cause.trigger.grid.label(cause.group.first_index)}: {cause.detail}"
            for cause in reports_of(report.trigger, list(notice.groups[:_CAUSES_LISTED]))
        ]
        others = len(notice.groups[_CAUSES_LISTED:])
        lines.append(f"And {counted(others, 'other new cause')}." if others else "")
        return f"{report.title} in a new way", [*lines, report.impact_sentence]
    causes = f"Its windows failed in {len(notice.groups)} different ways." if len(notice.groups) > 1 else ""
    lines = [report.cause, causes, report.impact_sentence, report.forecast]
    if notice.news == AlertKind.REMINDER:
        waited = roughly(snapshot.now - notice.incident.opened_at)
        return f"Reminder: {report.title}", [*lines, f"Nobody has acknowledged it in {waited}."]
    return report.title, lines
