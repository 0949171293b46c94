"""Which alerts are due, and to whom. It compares with the stored alerts, so one that is missed now is due later."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Q

from monitoring.alerts.destinations import Destination, routes_for
from monitoring.incidents.reports import blocked_by
from monitoring.models import Alert, AlertKind, FailureGroup, Incident
from windows.diagnosis import StatusSnapshot
from windows.models import Selection, Trigger

NEW_CAUSES_EVERY = timedelta(minutes=15)


class DueAlert(NamedTuple):
    """An alert that is due, not yet in words."""

    incident: Incident
    destination: str
    news: AlertKind
    number: int
    groups: Sequence[FailureGroup] = ()
    blocked: Selection | None = None  # the team's own windows
    known: int = 0  # for a new cause, the number that the destination last heard


class _Told(NamedTuple):
    """The latest alert of one kind that a destination was sent about an incident, and how many are still unsent."""

    number: int
    at: datetime
    unsent: int


def due_alerts(
    snapshot: StatusSnapshot,
    incidents: Sequence[Incident],
    groups: Mapping[str, Sequence[FailureGroup]],
    destinations: Sequence[Destination],
    remind_after: timedelta | None,
) -> Iterator[DueAlert]:
    audible = [incident for incident in incidents if not incident.is_muted(snapshot.now)] if destinations else []
    told = _told([incident.pk for incident in audible if incident.pk])
    for incident in audible:
        trigger = snapshot.graph.get(incident.trigger_id or 0)
        routes = routes_for(trigger.annotations if trigger else (), destinations)
        for name in (destination.name for destination in destinations if destination.routes & routes):
            heard = told[incident.pk, name]
            yield from _for_owner(incident, name, heard, groups.get(incident.key, ()), snapshot.now, remind_after)
        others = [destination for destination in destinations if not (destination.routes & routes or destination.pages)]
        if untold := [destination for destination in others if not told[incident.pk, destination.name]]:
            yield from _for_blocked_teams(snapshot, incident, untold, destinations)


def _told(incident_ids: list[int]) -> dict[tuple[int | None, str], dict[str, _Told]]:
    """The latest of each kind of news, by incident and destination."""
    told: dict[tuple[int | None, str], dict[str, _Told]] = defaultdict(dict)
    rows = Alert.objects.filter(incident__in=incident_ids).values("incident", "destination", "news")
    for row in rows.annotate(last=Max("number"), at=Max("created_at"), unsent=Count("pk", filter=Q(sent_at=None))):
        told[row["incident"], row["destination"]][row["news"]] = _Told(row["last"], row["at"], row["unsent"])
    # A team that heard of an incident has heard of what that turned into.
    inherited = Alert.objects.filter(incident__successor__in=incident_ids, news=AlertKind.BLOCKED)
    for pk, name, at in inherited.values_list("incident__successor", "destination", "created_at"):
        told[pk, name][AlertKind.BLOCKED] = _Told(0, at, 0)
    return told


def _for_owner(
    incident: Incident,
    name: str,
    heard: Mapping[str, _Told],
    groups: Sequence[FailureGroup],
    now: datetime,
    remind_after: timedelta | None,
) -> Iterator[DueAlert]:
    newest = max((group.number for group in groups), default=incident.severity)
    if groups and not incident.acknowledged_by:
        newest = max(newest, incident.lapse_number)
    if AlertKind.OPENED not in heard:
        yield DueAlert(incident, name, AlertKind.OPENED, newest, groups)
        return
    last_cause = heard.get(AlertKind.NEW_CAUSE)
    known = (last_cause or heard[AlertKind.OPENED]).number
    if newest > known and (last_cause is None or now - last_cause.at >= NEW_CAUSES_EVERY):
        unheard = [group for group in groups if group.number > known]
        yield DueAlert(incident, name, AlertKind.NEW_CAUSE, newest, unheard, known=known)
    elif remind_after and not incident.acknowledged_by and _is_quiet_since(heard.values(), now - remind_after):
        reminders = heard[AlertKind.REMINDER].number if AlertKind.REMINDER in heard else 0
        yield DueAlert(incident, name, AlertKind.REMINDER, reminders + 1, groups)


def _is_quiet_since(heard: Iterable[_Told], moment: datetime) -> bool:
    """No reminder piles up behind an alert that has yet to leave."""
    return all(told.at <= moment and not told.unsent for told in heard)


def _for_blocked_teams(
    snapshot: StatusSnapshot, incident: Incident, untold: list[Destination], destinations: Sequence[Destination]
) -> Iterator[DueAlert]:
    def serves(destination: Destination, trigger: Trigger) -> bool:
        return bool(destination.routes & routes_for(trigger.annotations, destinations))

    graph = snapshot.graph
    # Walking the windows is costly, so skip it if none of these teams has a trigger downstream.
    reach = graph.with_descendants([incident.trigger_id]) if incident.trigger_id else graph.keys()
    if not any(serves(destination, graph[pk]) for destination in untold for pk in reach):
        return
    blocked = blocked_by(snapshot, incident)
    for destination in untold:
        if theirs := {pk: indexes for pk, indexes in blocked.items() if serves(destination, graph[pk])}:
            yield DueAlert(incident, destination.name, AlertKind.BLOCKED, 0, blocked=theirs)
