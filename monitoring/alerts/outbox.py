"""Writing alerts, in the transaction that opens or closes their incident."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from monitoring.alerts.audience import Notice
from monitoring.incidents.groups import reports_of
from monitoring.incidents.reports import IncidentReport, reports
from monitoring.models import OPENINGS, Alert, AlertKind, Incident, IncidentKind, Severity
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.explanations import describe_impact
from windows.engine.locks import write_transaction
from windows.refusal import Refusal
from windows.timing import format_time
from windows.wording import counted, roughly

_CAUSES_LISTED = 5


def draft(snapshot: StatusSnapshot, notices: Sequence[Notice]) -> list[Alert]:
    incidents = {each.incident.key: each.incident for each in notices}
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


def announce(alerts: list[Alert]) -> None:
    Alert.objects.bulk_create(alerts, ignore_conflicts=True)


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
            f"Cause {each.group.number}, in {counted(each.group.size, 'window')} "
            f"from {each.trigger.grid.label(each.group.first_index)}: {each.detail}"
            for each in reports_of(report.trigger, list(notice.groups[:_CAUSES_LISTED]))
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


def withdraw(incident: Incident, now: datetime) -> None:
    """An incident that closes under a mute, before anyone was told, is never mentioned."""
    _unclaimed(incident).filter(incident__muted_until__gt=now).delete()
    withdraw_reminders(incident)


def withdraw_reminders(incident: Incident) -> None:
    _unclaimed(incident).filter(news=AlertKind.REMINDER).delete()


def _unclaimed(incident: Incident) -> QuerySet[Alert]:
    return undelivered().filter(incident=incident).exclude(claimed_until__gt=Now())


def announce_clearing(incident: Incident, outcome: str, now: datetime) -> None:
    """To all who heard of it, or of an incident that turned into it."""
    openings = Alert.objects.filter(Q(incident=incident) | Q(incident__successor=incident), news__in=OPENINGS)
    for opening in openings.select_related("incident").order_by("pk"):
        cause = opening.text.partition("\n")[0]
        Alert.objects.create(
            incident=opening.incident,
            destination=opening.destination,
            news=AlertKind.CLEARED,
            number=opening.number,
            title=opening.title,
            text=f"{outcome}\nIt lasted {roughly(now - opening.incident.opened_at)}. The cause was: {cause}",
            created_at=now,
        )


def undelivered() -> QuerySet[Alert]:
    return Alert.objects.filter(sent_at=None).select_related("incident").order_by("pk")


def unmuted(now: datetime) -> QuerySet[Alert]:
    """The undelivered alerts that no mute holds."""
    return undelivered().exclude(incident__closed_at=None, incident__muted_until__gt=now)


def longest_wait(now: datetime) -> timedelta:
    oldest = unmuted(now).values_list("created_at", flat=True).first()
    return max(now - (oldest or now), timedelta(0))


def discard(destination: str) -> int:
    with write_transaction():
        count, _ = undelivered().filter(destination=destination).delete()
    if not count:
        raise Refusal(f'No alert is waiting for "{destination}". `twmonitor alert pending` lists those that are.')
    return count
