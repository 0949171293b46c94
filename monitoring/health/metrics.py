"""The gauges that Prometheus scrapes. All are read from the database, so every `web` process gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Count, Max
from django.db.models.functions import Now
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitoring.alerts.outbox import longest_wait
from monitoring.health import capacity
from monitoring.models import Incident, IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.punctuality import figures
from windows.models import Reason, Scheduler, Status, Trigger, Window
from windows.models.process import SILENCE
from windows.models.status import UNSUCCEEDED
from windows.timing import IndexSet

# A number and not a length of time, so that a scrape costs the same however short the windows are.
RECENT_WINDOWS = 24


@dataclass(eq=False)
class Gauges(Collector):
    snapshot: StatusSnapshot

    def collect(self) -> Iterator[Metric]:
        self.snapshot.prefetch(self.snapshot.graph)
        triggers = [trigger for trigger in self.snapshot.graph.values() if not trigger.archived_at]
        yield from self._windows(triggers)
        yield from self._freshness(triggers)
        yield from self._recent(triggers)
        yield from self._processes()
        yield from self._pools()
        kinds = Counter(Incident.objects.filter(closed_at=None).values_list("kind", flat=True))
        yield _gauge_by(
            "kind", "open_incidents", "Open incidents.", {kind: kinds[kind] for kind in IncidentKind.values}
        )
        waited = longest_wait(self.snapshot.now).total_seconds()
        yield _gauge("alert_delay_seconds", "How long the oldest undelivered alert has waited.", waited)

    def _windows(self, triggers: list[Trigger]) -> Iterator[Metric]:
        unsettled = [trigger for trigger in triggers if trigger.pk in self.snapshot.unsettled]
        sizes = {
            status.value: {trigger.name: len(self.snapshot.with_status(trigger, status)) for trigger in unsettled}
            for status in UNSUCCEEDED
        }
        totals = {status: sum(by_trigger.values()) for status, by_trigger in sizes.items()}
        totals[Status.SUCCEEDED.value] = sum(len(trigger.opened) for trigger in triggers) - sum(totals.values())
        yield _gauge_by("status", "windows", "Opened windows, by the status of the run that counts.", totals)
        zeros = {trigger.name: 0 for trigger in triggers}
        failed = zeros | sizes[Status.FAILED]
        yield _gauge_by("trigger", "trigger_failed_windows", "Windows that have failed.", failed)
        not_ready = zeros | {trigger.name: len(self.snapshot.not_ready(trigger)) for trigger in unsettled}
        yield _gauge_by("trigger", "trigger_not_ready_windows", "Windows that wait for input.", not_ready)
        skips = dict(Window.objects.with_reason(Reason.SKIPPED).values_list("trigger").annotate(size=Count("*")))
        skipped = {trigger.name: skips.get(trigger.pk, 0) for trigger in triggers}
        yield _gauge_by("trigger", "trigger_skipped_windows", "Windows whose job had nothing to do.", skipped)

    def _freshness(self, triggers: list[Trigger]) -> Iterator[Metric]:
        started = {trigger.name: trigger.is_started for trigger in triggers}
        yield _gauge_by("trigger", "trigger_started", "1 if the trigger is started.", started)
        lags = {trigger.name: self._lag(trigger) for trigger in triggers if trigger.started_at}
        yield _gauge_by(
            "trigger", "trigger_lag_seconds", "How long its oldest window yet to succeed has been due.", lags
        )

    def _recent(self, triggers: list[Trigger]) -> Iterator[Metric]:
        rows = figures(self.snapshot, {trigger.pk: self._recent_windows(trigger) for trigger in triggers}).values()
        counts = GaugeMetricFamily(
            "twmonitor_trigger_recent_windows", "Its latest due windows, by verdict.", labels=["trigger", "verdict"]
        )
        took = GaugeMetricFamily(
            "twmonitor_trigger_duration_seconds", "How long those took to succeed.", labels=["trigger", "statistic"]
        )
        for row in rows:
            for verdict in ("on_time", "late", "unfinished", "excluded"):
                counts.add_metric([row.trigger.name, verdict], getattr(row, verdict))
            for statistic, seconds in {"median": row.median_duration, "max": row.max_duration}.items():
                if seconds is not None:
                    took.add_metric([row.trigger.name, statistic], seconds)
        yield from (counts, took)

    def _recent_windows(self, trigger: Trigger) -> IndexSet:
        stop = trigger.due_stop(self.snapshot.now)
        return IndexSet.between(max(stop - RECENT_WINDOWS, 0), stop)

    def _lag(self, trigger: Trigger) -> float:
        is_unsettled = trigger.pk in self.snapshot.unsettled
        first = self.snapshot.unmet(trigger).bounds.start if is_unsettled else trigger.next_index
        return max((self.snapshot.now - trigger.due_at(first)).total_seconds(), 0) if first < trigger.stop_index else 0

    def _processes(self) -> Iterator[Metric]:
        # A scheduler that died before the clock stepped back was last seen in the future, and must not count.
        age = Scheduler.objects.filter(seen_at__lt=Now() + SILENCE).aggregate(age=Now() - Max("seen_at"))["age"]
        seconds = float("inf") if age is None else age.total_seconds()
        yield _gauge("tick_age_seconds", "Since a scheduler was last seen ticking. +Inf if there is none.", seconds)
        live = [lease for lease in capacity.worker_states(self.snapshot) if not lease.is_silent]
        taking = [lease.worker for lease in live if not lease.worker.stopping]
        yield _gauge("workers", "Workers that are alive and taking work.", len(taking))
        yield _gauge("worker_slots", "The slots of those workers.", sum(worker.slots for worker in taking))
        yield _gauge("worker_slots_busy", "Slots of live workers that hold a job.", sum(lease.busy for lease in live))
        following = sum(lease.following for lease in live)
        yield _gauge(
            "worker_runs_followed", "Data Factory runs that live workers follow. They hold no slot.", following
        )

    def _pools(self) -> Iterator[Metric]:
        pools = capacity.pool_states(self.snapshot)
        sizes = {pool.use.name: pool.use.size for pool in pools}
        yield _gauge_by("pool", "pool_size", "Jobs that may run at once.", sizes)
        running = {pool.use.name: pool.use.running for pool in pools}
        yield _gauge_by("pool", "pool_running", "Jobs that are running.", running)
        waiting = {pool.use.name: pool.waiting for pool in pools}
        yield _gauge_by("pool", "pool_waiting", "Runs that wait for room.", waiting)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"twmonitor_{name}", meaning, value)


def _gauge_by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"twmonitor_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
