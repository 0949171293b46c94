"""Writing alerts, in the transaction that opens or closes their incident."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from monitoring.alerts.destinations import Destination, routes_for
from monitoring.incidents.reports import Report
from monitoring.models import Alert, Incident, News
from windows.engine.locks import writing
from windows.models import Graph
from windows.refusal import Refusal
from windows.timing import format_time
from windows.wording import roughly


def untold(
    incidents: Sequence[Incident], destinations: Sequence[Destination], graph: Graph, now: datetime
) -> dict[str, list[str]]:
    """The destinations that have yet to be told of each incident, by its key. This alone decides who hears what."""
    audible = [each for each in incidents if not each.is_muted(now)] if destinations else []
    stored = Alert.objects.filter(incident__in=[each.pk for each in audible if each.pk], news=News.OPENED)
    told = set(stored.values_list("incident", "destination"))
    found = {}
    for incident in audible:
        trigger = graph.get(incident.trigger_id or 0)
        routes = routes_for(trigger.annotations if trigger else (), destinations)
        routed = [each.name for each in destinations if each.routes & routes]
        if names := [name for name in routed if (incident.pk, name) not in told]:
            found[incident.key] = names
    return found


def announce(report: Report, destinations: list[str], now: datetime) -> None:
    since = f"Opened at {format_time(report.incident.opened_at)}."
    text = "\n".join(filter(None, [report.cause, report.impact_sentence, report.forecast, since]))
    fields = {"incident": report.incident, "news": News.OPENED, "title": report.title, "text": text, "created_at": now}
    Alert.objects.bulk_create([Alert(destination=name, **fields) for name in destinations], ignore_conflicts=True)


def withdraw_muted(incident: Incident, now: datetime) -> None:
    """An incident that closes under a mute, before anyone was told, is never mentioned."""
    held = undelivered().filter(incident=incident, incident__muted_until__gt=now)
    held.exclude(claimed_until__gt=Now()).delete()


def announce_clearing(incident: Incident, outcome: str, now: datetime) -> None:
    """To all who heard of it, or of an incident that turned into it."""
    openings = Alert.objects.filter(Q(incident=incident) | Q(incident__successor=incident), news=News.OPENED)
    for opening in openings.select_related("incident").order_by("pk"):
        cause = opening.text.partition("\n")[0]
        Alert.objects.create(
            incident=opening.incident,
            destination=opening.destination,
            news=News.CLEARED,
            title=opening.title,
            text=f"{outcome}\nIt lasted {roughly(now - opening.incident.opened_at)}. The cause was: {cause}",
            created_at=now,
        )


def undelivered() -> QuerySet[Alert]:
    return Alert.objects.filter(sent_at=None).select_related("incident").order_by("pk")


def discard(destination: str) -> int:
    with writing():
        count, _ = undelivered().filter(destination=destination).delete()
    if not count:
        raise Refusal(f'No alert is waiting for "{destination}". `twmonitor alert pending` lists those that are.')
    return count
