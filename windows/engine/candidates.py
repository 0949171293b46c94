"""The triggers that have queued runs, and a way to choose among thousands of them without reading them all."""

from collections.abc import Iterable
from itertools import islice
from time import monotonic
from typing import Any, NamedTuple

from django.db.models import Count, F, Q, QuerySet
from django.db.models.lookups import In

from windows.models import Graph, Status, Trigger, Window
from windows.models.graph import CACHE_FIELDS
from windows.models.statements import compiled
from windows.models.window import QUEUED_URGENTLY

FRONT = 16  # how many triggers of a line one claim reads
LINE_SECONDS = 1


class Candidate(NamedTuple):
    """A trigger that has queued runs, with its counts of those and of running jobs."""

    trigger: Trigger
    queued: int
    urgent: int
    running: int

    def after_a_start(self) -> "Candidate":
        return Candidate(self.trigger, self.queued - 1, max(self.urgent - 1, 0), self.running + 1)


class Line:
    """The idle triggers, with queued runs and no running job, that a worker last saw. They are in order of their turn.

    Only an urgent run goes before an idle trigger's, so the front of the line and the urgent runs hold the best choice.
    A trigger that has become idle since is not in it, and so waits up to LINE_SECONDS longer for its turn.
    """

    def __init__(self, trigger_ids: Iterable[int] = ()) -> None:
        self._trigger_ids = dict.fromkeys(trigger_ids)
        self._expires_at = monotonic() + LINE_SECONDS

    def leave(self, trigger_id: int) -> None:
        self._trigger_ids.pop(trigger_id, None)

    def shortlist(self, slots: int) -> list[Candidate]:
        """The best candidates for so many slots, as they now stand. None if the caller is to make a new line."""
        if monotonic() >= self._expires_at:
            self._expires_at = monotonic() + LINE_SECONDS  # other claims go on with this one meanwhile
            return []
        while len(self._trigger_ids) > FRONT:
            front = list(islice(self._trigger_ids, FRONT))
            idle = {each.trigger.pk: each for each in _candidates(_holders_of(*front)) if not each.running}
            for pk in set(front) - idle.keys():
                self.leave(pk)
            # One run each, since a second would go ahead of the rest of the line.
            urgent = [each._replace(queued=1, urgent=1) for each in idle.values() if each.urgent]
            if len(urgent) >= slots:
                return urgent
            if idle:
                others = [each._replace(queued=1) for each in idle.values()]
                all_urgent = [each._replace(queued=each.urgent) for each in _candidates(_urgent_holders())]
                return list({each.trigger.pk: each for each in others + all_urgent}.values())
        return []


def all_candidates() -> list[Candidate]:
    return _candidates(_all_holders())


def _candidates(rows: list[Any]) -> list[Candidate]:
    heads, counts = [], {}
    for pk, revision, next_index, queued, urgent, running in rows:
        if queued:
            heads.append((pk, revision, next_index))
            counts[pk] = queued, urgent, running
    graph = Graph.from_heads(heads)
    return [Candidate(graph[pk], *counts[pk]) for pk in counts if pk in graph]


def _holders(*conditions: Q) -> QuerySet[Window, Any]:
    holders = Window.objects.holding_slots().filter(*conditions)
    return holders.values_list(*(f"trigger__{name}" for name in CACHE_FIELDS)).annotate(
        queued=Count("id", filter=Q(status=Status.QUEUED)),
        first=Count("id", filter=QUEUED_URGENTLY),
        running=Count("id", filter=Q(status=Status.RUNNING)),
    )


_all_holders = compiled(_holders)


@compiled
def _holders_of(*trigger_ids: int) -> QuerySet[Window, Any]:
    return _holders(Q(In(F("trigger"), trigger_ids)))


@compiled
def _urgent_holders() -> QuerySet[Window, Any]:
    return _holders(Q(trigger__in=Window.objects.filter(QUEUED_URGENTLY).values("trigger")))
