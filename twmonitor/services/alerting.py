"""Incidents, alerts and the heartbeat. Each has a thread of the scheduler's, so that none delays a tick or another."""

import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial
from math import inf
from threading import Event
from time import monotonic, sleep
from urllib.parse import urlsplit

from django.conf import settings

from monitoring.alerts.delivery import deliver, has_failed_alerts
from monitoring.alerts.destinations import DeliveryError, Destination, read_destinations
from monitoring.alerts.lock_alarm import LockAlarm
from monitoring.incidents.checkpoints import record_uptime
from monitoring.incidents.reconcile import reconcile
from twmonitor import environment
from twmonitor.links import console_address
from twmonitor.services.watchdog import Watchdog
from windows import clock
from windows.engine.connections import ErrorGuard, release_connection
from windows.engine.consistency import ConsistencyCheck
from windows.engine.liveness import is_embedded
from windows.refusal import Refusal
from windows.timing.timespan import parse_length

log = logging.getLogger(__name__)

FAREWELL_SECONDS = 10
HEARTBEAT_SECONDS = 30
UNHEARD_SECONDS = 300


class AlertService:
    def __init__(self, watchdog: Watchdog, *, is_drain: bool = False) -> None:
        self._is_drain = is_drain
        self._destinations = read_destinations(environment.text("ALERT_URLS"), environment.alert_routes())
        self._remind_after, heartbeat_url = _remind_after(), _heartbeat_url()
        self._looked_at = monotonic()
        self._failing_since: dict[str, float] = {}  # by destination
        self._closing, self._has_looked_last, self._ticked = Event(), Event(), Event()
        start = partial(watchdog.start, may_return=True)
        self._reconciler = start("incidents", self._reconcile_incidents)
        self._senders = {
            destination.name: start(destination.name, partial(self._deliver, destination))
            for destination in self._destinations
        }
        self._ticks = 0
        if is_embedded():
            start("write lock", self._watch_write_lock)
        if heartbeat_url:
            start("heartbeat", partial(self._send_heartbeats, heartbeat_url))

    @property
    def sends_alerts(self) -> bool:
        return bool(self._destinations)

    def ticked(self) -> None:
        self._ticks += 1
        self._ticked.set()

    def close(self) -> None:
        """Takes a last look and sends what it can, so that a drain leaves incidents current and people told."""
        self._closing.set()
        self._reconciler.join()
        self._has_looked_last.set()
        deadline = monotonic() + FAREWELL_SECONDS
        for name, sender in self._senders.items():
            sender.join(max(deadline - monotonic(), 0))
            if sender.is_alive():
                log.warning("Alerts to %s are still undelivered. The next scheduler sends them.", name)

    def _reconcile_incidents(self) -> None:
        errors, pause, last_looks = ErrorGuard("The incident watch"), 1.0, 3
        check, check_errors = ConsistencyCheck(), ErrorGuard("The consistency check")
        while last_looks:
            is_closing = self._closing.wait(pause)
            with check_errors.catch_errors():
                check.run_if_due(clock.now())  # first, as incidents are read from what it mends
            began, has_changed = monotonic(), False
            with errors.catch_errors():
                if not self._is_drain:  # the time between drains is no downtime, or it would excuse everything
                    record_uptime(clock.now())
                has_changed = reconcile(clock.now(), self._destinations, self._remind_after)
                self._looked_at = monotonic()
            release_connection()
            if is_closing:
                last_looks = last_looks - 1 if has_changed else 0  # some alerts follow from what a look stored
            # At most a twentieth of the time, except while a message is gathering incidents.
            pause = 1 if has_changed else min(max(20 * (monotonic() - began), 1), 10)

    def _deliver(self, destination: Destination) -> None:
        """Each message is a step of its own, so that a long backlog is not taken for a stuck thread."""
        errors, last_tries, has_sent = ErrorGuard(f"Delivery to {destination.name}"), 3, False
        while last_tries:
            is_last, has_sent = self._has_looked_last.wait(0 if has_sent else 0.5), False
            with errors.catch_errors():
                try:
                    if has_sent := deliver(destination, console_address(), clock.now(), hurry=is_last):
                        if self._failing_since.pop(destination.name, None):
                            log.warning("Alerts reach %s again.", destination.name)
                        continue
                    if destination.name in self._failing_since and not has_failed_alerts(destination, clock.now()):
                        del self._failing_since[destination.name]  # sent by another scheduler, muted or discarded
                    if is_last:
                        return
                except DeliveryError as error:
                    if destination.name not in self._failing_since:
                        log.warning("An alert to %s failed, and will be tried again. %s", destination.name, error)
                    self._failing_since.setdefault(destination.name, monotonic())
                except Exception:
                    self._failing_since.setdefault(destination.name, monotonic())
                    raise
                finally:
                    release_connection()
            if is_last:
                last_tries -= 1
                sleep(0.5)
        log.warning("Alerts to %s are still undelivered. The next scheduler sends them.", destination.name)

    def _watch_write_lock(self) -> None:
        alarm = LockAlarm(self._destinations, console_address, settings.PATIENCE_SECONDS)
        errors, seen = ErrorGuard("The watch on the write lock"), 0
        while not self._closing.wait(1):
            has_ticked, seen = self._ticks != seen, self._ticks
            with errors.catch_errors():
                alarm.look(has_ticked=has_ticked)

    def _obstacle(self) -> str:
        """What would keep people from hearing of trouble. Only the outside monitor can then tell them."""
        long_ago = monotonic() - UNHEARD_SECONDS
        if self._looked_at < long_ago:
            return "incidents cannot be looked for"
        dead = [target for target in self._destinations if self._failing_since.get(target.name, inf) < long_ago]
        reached = {target.url for target in self._destinations if target not in dead}
        return next((f"alerts do not reach {target.name}" for target in dead if target.url not in reached), "")

    def _send_heartbeats(self, url: str) -> None:
        import requests

        is_failing, logged = False, ""
        while not self._closing.is_set():
            self._ticked.clear()  # only a tick from now on shows that the scheduler is alive now
            if not self._ticked.wait(1):
                continue
            if obstacle := self._obstacle():
                if obstacle != logged:
                    log.warning("The heartbeat is held back, as %s.", obstacle)
                logged = obstacle
                continue
            logged = ""
            try:
                with requests.get(url, timeout=10, stream=True) as response:
                    response.raise_for_status()
                if is_failing:
                    log.warning("The heartbeat gets through again.")
                is_failing = False
            except requests.RequestException as error:
                if not is_failing:
                    log.warning("The heartbeat failed, and will be tried again: %s.", type(error).__name__)
                is_failing = True
            self._closing.wait(HEARTBEAT_SECONDS)


def _remind_after() -> timedelta | None:
    if not (text := environment.text("REMIND_AFTER")):
        return None
    with suppress(ValueError):
        if (length := parse_length(text).nominal) >= timedelta(minutes=1):
            return length
    raise Refusal("TWMONITOR_REMIND_AFTER: write a length of a minute or more, like 30m, 2h or 02:00:00.")


def _heartbeat_url() -> str:
    if not (url := environment.text("HEARTBEAT_URL")):
        return ""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(url.split()) == 1:
            return url
    raise Refusal('TWMONITOR_HEARTBEAT_URL: write one address, like "https://monitor.example.com/ping/KEY".')
