"""Bringing the stored incidents, and the alerts about them, into line with the windows."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.db.models import Count, F, Max, Sum

from monitoring.alerts import outbox
from monitoring.alerts.destinations import Destination
from monitoring.incidents.alert_audience import due_alerts
from monitoring.incidents.alert_text import draft_alerts
from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.detection import DetectedIncident, detect
from monitoring.incidents.endings import clearing_texts, find_successor
from monitoring.incidents.groups import regroup
from monitoring.incidents.suppression import caught_up_triggers
from monitoring.incidents.titles import late_reason
from monitoring.models import Alert, AlertKind, Incident, IncidentKind, LateReason, Severity
from windows.diagnosis import StatusSnapshot
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.locks import write_transaction
from windows.engine.starting import end_catching_up
from windows.models import Event, Trigger
from windows.models.status import UNDER_WAY


def reconcile(now: datetime, destinations: Sequence[Destination] = (), remind_after: timedelta | None = None) -> bool:
    """Open, update and close incidents, and queue their alerts. True if it should run again soon.

    Incidents follow from the stored state alone, so a crash before or during this loses nothing.
    """
    # Read before the snapshot. A failure with a lower id that commits later is then one that it saw running.
    marker, last_event = _change_marker(), Event.last_id()
    current = {incident.key: incident for incident in Incident.objects.filter(closed_at=None)}
    snapshot, checkpoints = StatusSnapshot(now), Checkpoints(now)
    detected = {found.key: found for found in detect(snapshot, current, checkpoints)}
    checkpoints.save()
    late = {found.trigger.pk for found in detected.values() if found.trigger and found.kind == IncidentKind.LATE}
    if recovered := list(caught_up_triggers(snapshot, late)):
        end_catching_up(recovered, now)
    ended = [incident for key, incident in current.items() if key not in detected]
    changed = [
        incident for key, incident in current.items() if key in detected and _has_changed(incident, detected[key])
    ]
    for incident in changed:
        incident.move_to(detected[incident.key].windows)
        incident.severity |= detected[incident.key].severity
    still_open = [current.get(key) or _new_incident(found, now) for key, found in detected.items()]
    new = [incident for incident in still_open if incident.key not in current]
    changed += [incident for incident in _retitle(snapshot, still_open) if incident.pk and incident not in changed]
    lapsed = [incident for incident in still_open if _has_lapsed(snapshot, incident)]
    regrouping = regroup(snapshot, still_open)
    successors = {incident.pk: find_successor(snapshot, incident, still_open) for incident in ended}
    due = list(due_alerts(snapshot, still_open, regrouping.groups(still_open), destinations, remind_after))
    # The next call tells the teams behind a successor, once it is on record which of them have heard already.
    due = [
        alert
        for alert in due
        if alert.news != AlertKind.BLOCKED or not any(alert.incident is to for to in successors.values())
    ]
    if not (new or ended or changed or regrouping.changed or lapsed or due):
        return False
    # Worded before the transaction: walking the graph would hold up every writer.
    alerts = draft_alerts(snapshot, due)
    endings = clearing_texts(snapshot, [incident for incident in ended if successors[incident.pk] is None])
    with write_transaction():
        advisory_lock(LockTopic.INCIDENTS)
        if _change_marker() != marker or _any_deleted(new):
            return True  # another scheduler, perhaps with a later reading, or a person got there first
        Incident.objects.bulk_update(changed, ["indexes", "past_indexes", "severity", "subject", "late_reason"])
        for incident in new:
            incident.save()
        regrouping.save(last_event)
        for incident in lapsed:
            _end_acknowledgement(incident)
        for incident in ended:
            incident.close(now, successors[incident.pk])
            outbox.withdraw(incident, now)
            if incident.successor:
                Incident.objects.filter(successor=incident).update(successor=incident.successor)
            else:
                outbox.enqueue_clearing(incident, endings[incident.pk], now)
        outbox.enqueue(alerts)
    is_lapsing = any(_has_lapsed(snapshot, incident) for incident in still_open)
    return bool(new or ended or lapsed) or is_lapsing or regrouping.is_unfinished


def _has_changed(incident: Incident, found: DetectedIncident) -> bool:
    return found.windows != incident.windows or found.severity not in Severity(incident.severity)


def _has_lapsed(snapshot: StatusSnapshot, incident: Incident) -> bool:
    """Whether the acknowledgement should end, because a rerun failed in the same way.

    It waits until the other reruns have finished, so that one alert covers them all.
    """
    if not incident.has_failed_again or incident.trigger_id is None:
        return False
    return not incident.windows & snapshot.with_status(snapshot.graph[incident.trigger_id], *UNDER_WAY)


def _end_acknowledgement(incident: Incident) -> None:
    incident.acknowledged_by, incident.has_failed_again = "", False
    incident.lapse_number, incident.revision = incident.last_number() + 1, F("revision") + 1
    incident.save(update_fields=["acknowledged_by", "has_failed_again", "lapse_number", "revision"])


def _retitle(snapshot: StatusSnapshot, incidents: list[Incident]) -> Iterator[Incident]:
    """Keep what each title will need once its incident has closed or its trigger is gone. Yields those that changed."""
    for incident in incidents:
        if trigger := snapshot.graph.get(incident.trigger_id or 0):
            before = incident.subject, incident.late_reason
            incident.subject = trigger.name
            # A repair leaves its windows merely slow for a while, and that is not what the incident was about.
            if (
                incident.kind == IncidentKind.LATE
                and (reason := late_reason(snapshot, incident, trigger)) != LateReason.SLOW
            ):
                incident.late_reason = reason
            if (incident.subject, incident.late_reason) != before:
                yield incident


def _change_marker() -> list[object]:
    """It changes whenever an incident opens, closes, is regrouped or is acknowledged, or an alert is raised."""
    newest = [model.objects.aggregate(last=Max("pk")) for model in (Incident, Alert)]
    return [newest, Incident.objects.filter(closed_at=None).aggregate(open=Count("pk"), revisions=Sum("revision"))]


def _any_deleted(incidents: list[Incident]) -> bool:
    """Deleting a trigger takes the incidents' lock too, so the answer holds until this transaction ends."""
    trigger_ids = {incident.trigger_id for incident in incidents if incident.trigger_id}
    return Trigger.objects.filter(pk__in=trigger_ids).count() < len(trigger_ids)


def _new_incident(found: DetectedIncident, now: datetime) -> Incident:
    # A mute is for a cause and a time, so it covers a cause that clears and comes back.
    last = Incident.objects.filter(key=found.key).order_by("-pk").first()
    muted = last if last and last.is_muted(now) else Incident()
    return Incident(
        kind=found.kind,
        key=found.key,
        trigger_id=found.trigger.pk if found.trigger else None,
        subject=found.trigger.name if found.trigger else found.subject,
        indexes=found.windows.to_json(),
        severity=found.severity,
        opened_at=now,
        muted_by=muted.muted_by,
        muted_until=muted.muted_until,
    )
