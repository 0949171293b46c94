"""The gauges that Prometheus scrapes. All are read from the database, so every `web` process gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Max
from django.db.models.functions import Now
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitoring.alerts.outbox import longest_wait
from monitoring.health import capacity
from monitoring.models import Incident, IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.snapshot import UNSUCCEEDED
from windows.models import Scheduler, Status, Trigger
from windows.models.process import SILENCE


@dataclass(eq=False)
class Gauges(Collector):
    snapshot: StatusSnapshot

    def collect(self) -> Iterator[Metric]:
        self.snapshot.prefetch(self.snapshot.graph)
        triggers = [each for each in self.snapshot.graph.values() if not each.archived_at]
        yield from self._windows(triggers)
        yield from self._freshness(triggers)
        yield from self._processes()
        yield from self._pools()
        kinds = Counter(Incident.objects.filter(closed_at=None).values_list("kind", flat=True))
        yield _by("kind", "open_incidents", "Open incidents.", {kind: kinds[kind] for kind in IncidentKind.values})
        waited = longest_wait(self.snapshot.now).total_seconds()
        yield _one("alert_delay_seconds", "How long the oldest undelivered alert has waited.", waited)

    def _windows(self, triggers: list[Trigger]) -> Iterator[Metric]:
        unsettled = [each for each in triggers if each.pk in self.snapshot.unsettled]
        sizes = {
            status.value: {each.name: len(self.snapshot.with_status(each, status)) for each in unsettled}
            for status in UNSUCCEEDED
        }
        totals = {status: sum(each.values()) for status, each in sizes.items()}
        totals[Status.SUCCEEDED.value] = sum(len(each.opened) for each in triggers) - sum(totals.values())
        yield _by("status", "windows", "Opened windows, by the status of the run that counts.", totals)
        failed = {each.name: 0 for each in triggers} | sizes[Status.FAILED]
        yield _by("trigger", "trigger_failed_windows", "Windows that have failed.", failed)

    def _freshness(self, triggers: list[Trigger]) -> Iterator[Metric]:
        started = {each.name: each.is_started for each in triggers}
        yield _by("trigger", "trigger_started", "1 if the trigger is started.", started)
        lags = {each.name: self._lag(each) for each in triggers if each.started_at}
        yield _by("trigger", "trigger_lag_seconds", "How long its oldest window yet to succeed has been due.", lags)

    def _lag(self, trigger: Trigger) -> float:
        is_unsettled = trigger.pk in self.snapshot.unsettled
        first = self.snapshot.unmet(trigger).bounds.start if is_unsettled else trigger.next_index
        return max((self.snapshot.now - trigger.due_at(first)).total_seconds(), 0) if first < trigger.stop_index else 0

    def _processes(self) -> Iterator[Metric]:
        # One that died before the clock stepped back was last seen in the future.
        age = Scheduler.objects.filter(seen_at__lt=Now() + SILENCE).aggregate(age=Now() - Max("seen_at"))["age"]
        seconds = float("inf") if age is None else age.total_seconds()
        yield _one("tick_age_seconds", "Since a scheduler was last seen ticking. +Inf if there is none.", seconds)
        live = [each for each in capacity.leases() if not each.is_silent]
        taking = [each.worker for each in live if not each.worker.stopping]
        yield _one("workers", "Workers that are alive and taking work.", len(taking))
        yield _one("worker_slots", "The slots of those workers.", sum(each.slots for each in taking))
        yield _one("worker_slots_busy", "Jobs that live workers are running.", sum(each.busy for each in live))

    def _pools(self) -> Iterator[Metric]:
        pools = {each.use.name: each for each in capacity.pool_states(self.snapshot)}
        yield _by("pool", "pool_size", "Jobs that may run at once.", {k: each.use.size for k, each in pools.items()})
        yield _by("pool", "pool_running", "Jobs that are running.", {k: each.use.running for k, each in pools.items()})
        yield _by("pool", "pool_waiting", "Runs that wait for room.", {k: each.waiting for k, each in pools.items()})


def _one(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"twmonitor_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"twmonitor_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
