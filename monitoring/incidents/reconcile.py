"""Bringing the stored incidents, and the alerts about them, into line with the windows."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Count, Max, Sum

from monitoring.alerts import outbox
from monitoring.alerts.destinations import Destination
from monitoring.incidents.actions import end_acknowledgement, has_lapsed
from monitoring.incidents.alert_audience import notices
from monitoring.incidents.alert_text import draft_alerts
from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.detection import DetectedIncident, detect
from monitoring.incidents.endings import outcomes, successor
from monitoring.incidents.grouping import last_event_id, regroup
from monitoring.incidents.suppression import caught_up
from monitoring.models import Alert, AlertKind, Incident, IncidentKind, Severity
from windows.diagnosis import StatusSnapshot
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.locks import write_transaction
from windows.engine.starting import end_catching_up
from windows.models import Trigger


def reconcile(now: datetime, destinations: Sequence[Destination] = (), remind_after: timedelta | None = None) -> bool:
    """Whether to look again soon. Incidents follow from state alone, so a crash before this loses nothing."""
    seen, last_event = _history(), last_event_id()
    current = {incident.key: incident for incident in Incident.objects.filter(closed_at=None)}
    snapshot, checkpoints = StatusSnapshot(now), Checkpoints(now)
    troubles = {trouble.key: trouble for trouble in detect(snapshot, current, checkpoints)}
    checkpoints.save()
    late = {each.trigger.pk for each in troubles.values() if each.trigger and each.kind == IncidentKind.LATE}
    if recovered := list(caught_up(snapshot, late)):
        end_catching_up(recovered, now)
    gone = [incident for key, incident in current.items() if key not in troubles]
    moved = [each for key, each in current.items() if key in troubles and _has_changed(each, troubles[key])]
    for incident in moved:
        incident.move_to(troubles[incident.key].windows)
        incident.severity |= troubles[incident.key].severity
    standing = [current.get(key) or _draft(trouble, now) for key, trouble in troubles.items()]
    new = [incident for incident in standing if incident.key not in current]
    lapsed = [incident for incident in standing if has_lapsed(snapshot, incident)]
    regrouping = regroup(snapshot, standing)
    successors = {incident.pk: successor(snapshot, incident, standing) for incident in gone}
    due = list(notices(snapshot, standing, regrouping.groups(standing), destinations, remind_after))
    # The next look tells the teams behind a successor, once it is on record which of them have heard already.
    due = [
        each
        for each in due
        if each.news != AlertKind.BLOCKED or not any(each.incident is to for to in successors.values())
    ]
    if not (new or gone or moved or regrouping.changed or lapsed or due):
        return False
    # The words are found first: walking the graph would hold up every writer.
    alerts = draft_alerts(snapshot, due)
    endings = outcomes(snapshot, [incident for incident in gone if successors[incident.pk] is None])
    with write_transaction():
        advisory_lock(LockTopic.INCIDENTS)
        if _history() != seen or _any_deleted(new):
            return True  # another scheduler, perhaps with a later reading, or a person got there first
        Incident.objects.bulk_update(moved, ["indexes", "past_indexes", "severity"])
        for incident in new:
            incident.save()
        regrouping.save(last_event)
        for incident in lapsed:
            end_acknowledgement(incident)
        for incident in gone:
            incident.close(now, successors[incident.pk])
            outbox.withdraw(incident, now)
            if incident.successor:
                Incident.objects.filter(successor=incident).update(successor=incident.successor)
            else:
                outbox.announce_clearing(incident, endings[incident.pk], now)
        outbox.announce(alerts)
    is_lapsing = any(has_lapsed(snapshot, incident) for incident in standing)
    return bool(new or gone or lapsed) or is_lapsing or regrouping.is_unfinished


def _has_changed(incident: Incident, trouble: DetectedIncident) -> bool:
    return trouble.windows != incident.windows or trouble.severity not in Severity(incident.severity)


def _history() -> list[object]:
    """It changes whenever an incident opens, closes, is regrouped or is acknowledged, or an alert is raised."""
    newest = [model.objects.aggregate(last=Max("pk")) for model in (Incident, Alert)]
    return [newest, Incident.objects.filter(closed_at=None).aggregate(open=Count("pk"), revisions=Sum("revision"))]


def _any_deleted(incidents: list[Incident]) -> bool:
    """Deleting a trigger takes the incidents' lock too, so the answer holds until this transaction ends."""
    trigger_ids = {each.trigger_id for each in incidents if each.trigger_id}
    return Trigger.objects.filter(pk__in=trigger_ids).count() < len(trigger_ids)


def _draft(trouble: DetectedIncident, now: datetime) -> Incident:
    # A mute is for a cause and a time, so it covers a cause that clears and comes back.
    last = Incident.objects.filter(key=trouble.key).order_by("-pk").first()
    muted = last if last and last.is_muted(now) else Incident()
    return Incident(
        kind=trouble.kind,
        key=trouble.key,
        trigger_id=trouble.trigger.pk if trouble.trigger else None,
        subject=trouble.trigger.name if trouble.trigger else trouble.subject,
        indexes=trouble.windows.to_json(),
        severity=trouble.severity,
        opened_at=now,
        muted_by=muted.muted_by,
        muted_until=muted.muted_until,
    )
