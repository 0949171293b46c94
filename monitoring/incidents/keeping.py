"""Bringing the stored incidents, and the alerts about them, into line with the windows."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max

from monitoring.alerts import outbox
from monitoring.alerts.destinations import Destination
from monitoring.incidents.detection import Trouble, detect
from monitoring.incidents.endings import outcomes, successor
from monitoring.incidents.excuses import caught_up
from monitoring.incidents.reports import reports
from monitoring.models import Incident, Kind
from windows.diagnosis import Survey
from windows.engine.advisory import Topic, exclusive
from windows.engine.locks import writing
from windows.engine.starting import end_catching_up


def reconcile(now: datetime, destinations: Sequence[Destination] = ()) -> bool:
    """Whether an incident opened or closed. They follow from state alone, so a crash before this loses nothing."""
    seen = _history()
    current = {incident.key: incident for incident in Incident.objects.filter(closed_at=None)}
    survey = Survey(now)
    troubles = {trouble.key: trouble for trouble in detect(survey, current)}
    late = {each.trigger.pk for each in troubles.values() if each.trigger and each.kind == Kind.LATE}
    if recovered := list(caught_up(survey, late)):
        end_catching_up(recovered, now)
    gone = [incident for key, incident in current.items() if key not in troubles]
    moved = [each for key, each in current.items() if key in troubles and troubles[key].windows != each.windows]
    standing = {key: current.get(key) or _draft(trouble, now) for key, trouble in troubles.items()}
    new = [incident for key, incident in standing.items() if key not in current]
    untold = outbox.untold([*standing.values()], destinations, survey.graph, now)
    if not (new or gone or moved or untold):
        return False
    for incident in moved:
        incident.indexes = troubles[incident.key].windows.to_json()
    # The words are found first: walking the graph would hold up every writer.
    news = reports(survey, [standing[key] for key in untold])
    successors = {incident.pk: successor(survey, incident, [*standing.values()]) for incident in gone}
    endings = outcomes(survey, [incident for incident in gone if successors[incident.pk] is None])
    with writing():
        exclusive(Topic.INCIDENTS)
        if _history() != seen:
            return False  # another scheduler got there first, perhaps with a later reading
        Incident.objects.bulk_update(moved, ["indexes"])
        for incident in new:
            incident.save()
        for incident in gone:
            incident.closed_at, incident.successor = now, successors[incident.pk]
            incident.save(update_fields=["closed_at", "successor"])
            outbox.withdraw_muted(incident, now)
            if incident.successor:
                Incident.objects.filter(successor=incident).update(successor=incident.successor)
            else:
                outbox.announce_clearing(incident, endings[incident.pk], now)
        for report in news:
            outbox.announce(report, untold[report.incident.key], now)
    return bool(new or gone)


def _history() -> tuple[int | None, int]:
    """It changes whenever an incident opens or closes."""
    return Incident.objects.aggregate(last=Max("pk"))["last"], Incident.objects.filter(closed_at=None).count()


def _draft(trouble: Trouble, now: datetime) -> Incident:
    # A mute is for a cause and a time, so it covers a cause that clears and comes back.
    last = Incident.objects.filter(key=trouble.key).order_by("-pk").first()
    muted = last if last and last.is_muted(now) else Incident()
    return Incident(
        kind=trouble.kind,
        key=trouble.key,
        trigger_id=trouble.trigger.pk if trouble.trigger else None,
        subject=trouble.trigger.name if trouble.trigger else trouble.queue,
        indexes=trouble.windows.to_json(),
        opened_at=now,
        muted_by=muted.muted_by,
        muted_until=muted.muted_until,
    )
