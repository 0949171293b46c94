"""What the next person on call needs to know. `twmonitor status` and the Overview both show this."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet

from monitoring.health import capacity
from monitoring.incidents.reports import IncidentReport, reports
from monitoring.models import Incident
from monitoring.triggers.choice import Choice
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.batch_progress import BatchProgress, progress_of, running_batches
from windows.models import Batch, Event, EventKind, Scheduler, State, Trigger
from windows.timing import Span

MAX_LISTED = 10
WAIVERS_SINCE = timedelta(days=1)


class Waiver(NamedTuple):
    event: Event
    span: Span


@dataclass(frozen=True)
class Handover:
    snapshot: StatusSnapshot
    choice: Choice = field(default_factory=Choice)

    @cached_property
    def triggers(self) -> list[Trigger]:
        return self.choice.among(self.snapshot.graph)

    @cached_property
    def started(self) -> int:
        return sum(each.is_started for each in self.triggers)

    @cached_property
    def all_incidents(self) -> QuerySet[Incident]:
        return Incident.objects.filter(self.choice.incidents(self.snapshot.graph))

    @cached_property
    def incidents(self) -> list[Incident]:
        """The open ones, newest first and muted last."""
        found = self.all_incidents.filter(closed_at=None)
        return sorted(found, key=lambda each: (each.is_muted(self.snapshot.now), -each.pk))

    @cached_property
    def muted(self) -> list[Incident]:
        return [each for each in self.incidents if each.is_muted(self.snapshot.now)]

    @cached_property
    def reports(self) -> list[IncidentReport]:
        """Of the first incidents, and of the first muted ones, so that a storm does not hide a mute."""
        self.snapshot.prefetch(self.snapshot.graph)
        loud = self.incidents[: len(self.incidents) - len(self.muted)]
        return reports(self.snapshot, loud[:MAX_LISTED] + self.muted[:MAX_LISTED])

    @cached_property
    def stops(self) -> list[list[Trigger]]:
        """The triggers that ran and no longer do, those stopped together as one. Open-ended stops come first."""
        graph, groups = self.snapshot.graph, defaultdict(list)
        concerned = (graph[pk] for pk in self.choice.concerns(graph))
        stopped = [each for each in concerned if each.started_at and not each.is_started and not each.archived_at]
        for each in sorted(stopped, key=lambda each: each.key):
            groups[each.state, each.stopped_by, each.stopped_at, each.resume_at, each.state_reason].append(each)
        return sorted(groups.values(), key=lambda group: _urgency(group[0], self.snapshot.now))

    @cached_property
    def waivers(self) -> list[Waiver]:
        """The latest, and one more if there are more."""
        graph, since = self.snapshot.graph, self.snapshot.now - WAIVERS_SINCE
        events = Event.objects.filter(kind=EventKind.WAIVED, at__gt=since).exclude(actor="").order_by("-pk")
        return [
            Waiver(each, trigger.grid.span(each.windows.bounds))
            for each in self._of_chosen(events)[: MAX_LISTED + 1]
            if (trigger := graph.get(each.trigger_id or 0)) and each.indexes
        ]

    @cached_property
    def running_batches(self) -> list[Batch]:
        batches = running_batches()
        if not (batches and self.choice.narrows):
            return batches
        ours = set(self._of_chosen(Event.objects.filter(batch__in=batches)).values_list("batch", flat=True))
        return [each for each in batches if each.pk in ours]

    @cached_property
    def batches(self) -> list[BatchProgress]:
        return progress_of(self.running_batches[:MAX_LISTED])

    @cached_property
    def schedulers(self) -> list[Scheduler]:
        """The live ones."""
        return [each for each, is_silent in capacity.schedulers() if not is_silent]

    @property
    def has_scheduler(self) -> bool:
        return bool(self.schedulers)

    @property
    def alerts_off(self) -> bool:
        """By what the schedulers say: this process may have other settings."""
        return self.has_scheduler and not any(each.sends_alerts for each in self.schedulers)

    @property
    def without_redis(self) -> list[str]:
        live = [*self.schedulers, *(each.worker for each in self.leases if not each.is_silent)]
        return sorted({str(each) for each in live if each.redis_away})

    @cached_property
    def leases(self) -> list[capacity.WorkerState]:
        return capacity.leases()

    @property
    def slots(self) -> int:
        return sum(each.worker.slots for each in self.leases if not each.is_silent)

    @property
    def busy(self) -> int:
        return sum(each.busy for each in self.leases if not each.is_silent)

    @property
    def silent(self) -> int:
        return sum(each.is_silent for each in self.leases)

    @cached_property
    def pools(self) -> list[capacity.PoolState]:
        return capacity.pool_states(self.snapshot)

    @cached_property
    def unserved(self) -> list[capacity.UnservedQueue]:
        return capacity.unserved_queues(self.snapshot)

    def _of_chosen(self, events: QuerySet[Event]) -> QuerySet[Event]:
        return events.filter(trigger__in=[each.pk for each in self.triggers]) if self.choice.narrows else events


def _urgency(trigger: Trigger, now: datetime) -> tuple[bool, bool, datetime]:
    return trigger.state != State.DISABLED, bool(trigger.resume_at), trigger.resume_at or trigger.stopped_at or now
