"""Writing alerts, in the transaction that opens or closes their incident."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from monitoring.models import OPENINGS, Alert, AlertKind, Incident
from windows.engine.locks import write_transaction
from windows.refusal import Refusal
from windows.wording import roughly


def enqueue(alerts: list[Alert]) -> None:
    Alert.objects.bulk_create(alerts, ignore_conflicts=True)


def withdraw(incident: Incident, now: datetime) -> None:
    """An incident that closes under a mute, before anyone was told, is never mentioned."""
    _unclaimed(incident).filter(incident__muted_until__gt=now).delete()
    withdraw_reminders(incident)


def withdraw_reminders(incident: Incident) -> None:
    _unclaimed(incident).filter(news=AlertKind.REMINDER).delete()


def _unclaimed(incident: Incident) -> QuerySet[Alert]:
    return undelivered().filter(incident=incident).exclude(claimed_until__gt=Now())


def enqueue_clearing(incident: Incident, outcome: str, now: datetime) -> None:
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
