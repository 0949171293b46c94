"""The title and text of each alert about an open incident."""

from collections.abc import Sequence

from monitoring.incidents.alert_audience import DueAlert
from monitoring.incidents.groups import reports_of
from monitoring.incidents.reports import IncidentReport, reports
from monitoring.models import Alert, AlertKind, IncidentKind, Severity
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.explanations import describe_impact
from windows.timing import format_time
from windows.wording import counted, roughly

_CAUSES_LISTED = 5


def draft_alerts(snapshot: StatusSnapshot, due: Sequence[DueAlert]) -> list[Alert]:
    incidents = {alert.incident.key: alert.incident for alert in due}
    found = dict(zip(incidents, reports(snapshot, [*incidents.values()]), strict=True))
    alerts = []
    for alert in due:
        title, lines = _words(snapshot, alert, found[alert.incident.key])
        lines.append(f"Opened at {format_time(alert.incident.opened_at)}.")
        alerts.append(
            Alert(
                incident=alert.incident,
                destination=alert.destination,
                news=alert.news,
                number=alert.number,
                title=title,
                text="\n".join(filter(None, lines)),
                created_at=snapshot.now,
            )
        )
    return alerts


def _words(snapshot: StatusSnapshot, alert: DueAlert, report: IncidentReport) -> tuple[str, list[str]]:
    if alert.blocked:
        blocks = describe_impact(snapshot, alert.blocked)
        told = "Its owners are alerted. What it blocks starts by itself once it is repaired."
        return f"{report.title}, and blocks your triggers", [report.cause, blocks, told]
    if alert.news == AlertKind.NEW_CAUSE and alert.incident.kind == IncidentKind.FAILED and not alert.groups:
        lapsed = "It is no longer acknowledged."
        return f"{report.title} again after a rerun", [report.cause, report.impact_sentence, lapsed]
    new_flags = alert.number - alert.known  # a late incident's alerts are numbered by its Severity flags
    if alert.news == AlertKind.NEW_CAUSE and report.trigger and not alert.groups and new_flags == Severity.STALLED:
        return f"{report.trigger.name} has stopped gaining ground", [report.cause, report.impact_sentence]
    if alert.news == AlertKind.NEW_CAUSE and report.trigger and alert.groups:
        lines = [
            f"Cause {cause.group.number}, in {counted(cause.group.size, 'window')} "
            f"from {cause.trigger.grid.label(cause.group.first_index)}: {cause.detail}"
            for cause in reports_of(report.trigger, list(alert.groups[:_CAUSES_LISTED]))
        ]
        others = len(alert.groups[_CAUSES_LISTED:])
        lines.append(f"And {counted(others, 'other new cause')}." if others else "")
        return f"{report.title} in a new way", [*lines, report.impact_sentence]
    causes = f"Its windows failed in {len(alert.groups)} different ways." if len(alert.groups) > 1 else ""
    lines = [report.cause, causes, report.impact_sentence, report.forecast]
    if alert.news == AlertKind.REMINDER:
        waited = roughly(snapshot.now - alert.incident.opened_at)
        return f"Reminder: {report.title}", [*lines, f"Nobody has acknowledged it in {waited}."]
    return report.title, lines
