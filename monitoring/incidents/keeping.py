"""Bringing the stored incidents into line with the windows."""

from datetime import datetime

from django.db.models import Max

from monitoring.incidents.detection import Trouble, detect
from monitoring.models import Incident, Kind
from windows.diagnosis import Survey
from windows.engine.advisory import Topic, exclusive
from windows.engine.locks import writing


def reconcile(now: datetime) -> None:
    """Incidents follow from state alone, so a crash between a failure and this loses nothing."""
    seen = _history()
    current = {incident.key: incident for incident in Incident.objects.filter(closed_at=None)}
    returned_at = Incident.objects.filter(key=Trouble(Kind.NO_WORKER).key).aggregate(at=Max("closed_at"))["at"]
    survey = Survey(now)
    troubles = {trouble.key: trouble for trouble in detect(survey, current, returned_at)}
    new = [trouble for key, trouble in troubles.items() if key not in current]
    gone = [incident for key, incident in current.items() if key not in troubles]
    moved = [each for key, each in current.items() if key in troubles and troubles[key].windows != each.windows]
    if not (new or gone or moved):
        return
    with writing():
        exclusive(Topic.INCIDENTS)
        if _history() != seen:
            return  # another scheduler got there first, perhaps with a later reading
        for incident in moved:
            incident.indexes = troubles[incident.key].windows.to_json()
            incident.save(update_fields=["indexes"])
        for incident in gone:
            incident.closed_at = now
            incident.save(update_fields=["closed_at"])
        for trouble in new:
            _open(trouble, now)


def _history() -> tuple[int | None, int]:
    """It changes whenever an incident opens or closes."""
    return Incident.objects.aggregate(last=Max("pk"))["last"], Incident.objects.filter(closed_at=None).count()


def _open(trouble: Trouble, now: datetime) -> Incident:
    # A mute is for a cause and a time, so it covers a cause that clears and comes back.
    last = Incident.objects.filter(key=trouble.key).order_by("-pk").first()
    muted = last if last and last.is_muted(now) else Incident()
    return Incident.objects.create(
        kind=trouble.kind,
        key=trouble.key,
        trigger_id=trouble.trigger.pk if trouble.trigger else None,
        subject=trouble.trigger.name if trouble.trigger else "",
        indexes=trouble.windows.to_json(),
        opened_at=now,
        muted_by=muted.muted_by,
        muted_until=muted.muted_until,
    )
