"""Alerts and the heartbeat, on the scheduler's real threads."""

import json
import signal
import subprocess
import sys
from datetime import timedelta
from threading import Event, current_thread

import pytest
from django.db import connection
from django.utils import timezone

from monitoring.alerts import delivery, lock_alarm
from monitoring.alerts.destinations import read_destinations
from monitoring.health.handover import Handover
from monitoring.models import Alert, AlertKind, Checkpoint, Incident, IncidentKind
from tests.support.product import hour, trigger
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until
from twmonitor.services import alerting
from twmonitor.services.watchdog import Watchdog
from windows.diagnosis import StatusSnapshot
from windows.engine.connections import ErrorGuard
from windows.engine.scheduler import SchedulerLoop


def test_up_alerts_clears_and_beats(product, receiver):
    receiver.listen()
    product.environment["TWMONITOR_ALERT_URLS"] = receiver.url
    product.environment["TWMONITOR_HEARTBEAT_URL"] = f"http://{receiver.address}/ping"
    product.define(trigger("Load"), trigger("Report", "Load"), Load="echo private; [ -e mended ]")
    up = product.spawn("up", "--port", 0)
    url = up.wait_for(r"(http://127.0.0.1:\d+)/sign-in/")[1]
    text = wait_until(lambda: receiver.messages)[0]["message"]
    assert text.endswith(f"{url}/incidents/1/")
    assert "Blocks 1 window of Report." in text
    assert "private" not in text
    (product.folder / "mended").touch()
    status, _ = product.run_in_one_process(["status"], ["rerun", "Load", hour(0), "--yes"])
    wait_until(lambda: len(receiver.messages) == 2)
    up.send_signal(signal.SIGINT)
    assert up.wait() == 0
    assert receiver.titles == ["Load failed", "Cleared: Load failed"]
    assert receiver.pings[0] == "/ping"
    assert "Alerts are off" not in up.output + status


def test_up_and_status_say_once_that_alerts_are_off(product, receiver):
    up = product.spawn("up", "--port", 0)
    up.wait_for("Ctrl-C")
    product.environment["TWMONITOR_ALERT_URLS"] = receiver.url  # the scheduler's settings count, not this shell's
    wait_until(lambda: "Alerts are off" in product.run("status").stdout)
    up.send_signal(signal.SIGINT)
    assert (up.wait(), up.output.count("Alerts are off")) == (0, 1)


def test_the_handover_says_when_no_scheduler_sends_alerts(world, operator):
    world.trigger("Load")
    SchedulerLoop().tick()
    assert "Nobody is told of an incident" in operator.get("/").text
    SchedulerLoop(sends_alerts=True).tick()
    assert not Handover(StatusSnapshot(world.now)).alerts_off


def test_drain_keeps_what_it_cannot_deliver_and_the_next_one_delivers_it(product, receiver):
    product.environment["TWMONITOR_ALERT_URLS"] = receiver.url
    product.define(trigger("Load"), Load="exit 3")
    complaint = product.run("drain", code=1).stderr
    assert "still undelivered" in complaint
    assert "s3cret" not in complaint
    (pending,) = json.loads(product.run("alert", "pending", "--json").stdout)
    assert pending["title"] == "Load failed"
    receiver.listen()
    product.run_in_one_process(["incident", "ack", "1"], ["rerun", "Load", hour(0), "--yes"])
    product.run("drain", code=1)
    assert product.run("alert", "test").stdout == f"{pending['destination']}: sent.\n"
    assert receiver.titles == ["Load failed", "Load failed again after a rerun", "Test alert from twmonitor"]


@pytest.mark.parametrize("name", ["TWMONITOR_ALERT_URLS", "TWMONITOR_HEARTBEAT_URL", "TWMONITOR_REMIND_AFTER"])
def test_a_wrong_url_stops_start_up_with_one_line(product, name):
    product.environment[name] = "slak://s3cret"
    (line,) = product.run("drain", code=1).stderr.splitlines()
    assert name in line
    assert "s3cret" not in line


def test_apprise_is_not_loaded_without_a_destination(product):
    code = (
        "from twmonitor.boot import boot; boot(); from twmonitor.services.alerting import AlertService, Watchdog;"
        "AlertService(Watchdog()).close();"
        "import sys; assert not {'apprise', 'requests'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], env=product.environment, check=True)


def test_each_heartbeat_needs_a_new_tick(transactional_db, receiver, monkeypatch):
    monkeypatch.setenv("TWMONITOR_HEARTBEAT_URL", f"http://{receiver.listen().address}/ping")
    monkeypatch.setattr(alerting, "HEARTBEAT_SECONDS", 0)
    looks = []
    monkeypatch.setattr(alerting, "reconcile", lambda *_: looks.append(1))
    running = alerting.AlertService(Watchdog())
    wait_until(lambda: looks)
    running.ticked()
    wait_until(lambda: len(looks) > 1 and receiver.pings)
    running.close()
    assert receiver.pings == ["/ping"]
    assert Checkpoint.objects.filter(key="scheduler:seen").exists()


def test_the_heartbeat_stops_while_nobody_could_be_told(transactional_db, receiver, monkeypatch, caplog):
    receiver.listen()
    with Receiver() as pager:
        monkeypatch.setenv("TWMONITOR_HEARTBEAT_URL", f"http://{receiver.address}/ping")
        monkeypatch.setenv("TWMONITOR_ALERT_URLS", pager.url)
        monkeypatch.setattr(alerting, "HEARTBEAT_SECONDS", 0)
        monkeypatch.setattr(alerting, "reconcile", lambda *_: 1 / 0)
        monkeypatch.setattr(alerting, "UNHEARD_SECONDS", 0)
        running = alerting.AlertService(Watchdog())
        try:
            wait_until(lambda: running.ticked() or "incidents cannot be looked for" in caplog.text)
            assert receiver.pings == []
            monkeypatch.setattr(alerting, "reconcile", lambda *_: False)
            monkeypatch.setattr(alerting, "UNHEARD_SECONDS", 2)
            wait_until(lambda: running.ticked() or receiver.pings)
            name, past = read_destinations(pager.url)[0].name, timezone.now() - timedelta(minutes=1)
            incident = Incident.objects.create(kind=IncidentKind.NO_WORKER, opened_at=past)
            Alert.objects.create(incident=incident, destination=name, news=AlertKind.OPENED, text="x", created_at=past)
            wait_until(lambda: running.ticked() or f"alerts do not reach {name}" in caplog.text)
            before = len(receiver.pings)
            pager.listen()
            wait_until(lambda: running.ticked() or len(receiver.pings) > before)
            assert len(pager.messages) == 1
        finally:
            running.close()


@pytest.mark.parametrize("broken", ["_page", "compose_message"])
def test_an_error_before_a_send_stops_the_heartbeat_until_a_mute(
    transactional_db, receiver, monkeypatch, caplog, broken
):
    monkeypatch.setenv("TWMONITOR_HEARTBEAT_URL", f"http://{receiver.listen().address}/ping")
    monkeypatch.setenv("TWMONITOR_ALERT_URLS", receiver.url)
    monkeypatch.setattr(alerting, "HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr(alerting, "UNHEARD_SECONDS", 1.5)
    monkeypatch.setattr(alerting, "reconcile", lambda *_: True)
    monkeypatch.setattr(delivery, broken, lambda *_: 1 / 0)
    name, past = read_destinations(receiver.url)[0].name, timezone.now() - timedelta(minutes=1)
    incident = Incident.objects.create(kind=IncidentKind.NO_WORKER, opened_at=past)
    Alert.objects.create(incident=incident, destination=name, news=AlertKind.OPENED, text="x", created_at=past)
    running = alerting.AlertService(Watchdog())
    try:
        wait_until(lambda: running.ticked() or f"alerts do not reach {name}" in caplog.text)
        before = len(receiver.pings)
        Incident.objects.update(muted_until=past + timedelta(days=1))
        wait_until(lambda: running.ticked() or len(receiver.pings) > before)
    finally:
        running.close()


def test_a_slow_send_holds_no_transaction_and_keeps_a_second_scheduler_off(transactional_db, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "CLAIM", timedelta(seconds=0.5))
    (destination,), now, seen = read_destinations(receiver.listen().url), timezone.now(), Event()
    incident = Incident.objects.create(kind=IncidentKind.NO_WORKER, opened_at=now)
    Alert.objects.create(
        incident=incident, destination=destination.name, news=AlertKind.OPENED, text="x", created_at=now
    )

    def second_scheduler():
        receiver.before_answer = lambda: None
        first_claim = Alert.objects.get().claimed_until
        wait_until(lambda: Alert.objects.get().claimed_until > first_claim + 2 * delivery.CLAIM, timeout=3)
        if not delivery.deliver(destination, "", now, hurry=True) and Alert.objects.get().sent_at is None:
            seen.set()
        connection.close()

    receiver.before_answer = second_scheduler
    assert delivery.deliver(destination, "", now, hurry=True)
    assert seen.is_set()
    assert len(receiver.messages) == 1


def test_a_backlog_of_alerts_is_progress_to_the_watchdog(transactional_db, receiver, monkeypatch):
    monkeypatch.setenv("TWMONITOR_ALERT_URLS", receiver.url)
    steps = []

    def deliver(*_, hurry):
        steps.append(ErrorGuard.steps[current_thread()])
        return len(steps) < 6

    monkeypatch.setattr(alerting, "deliver", deliver)
    alerting.AlertService(Watchdog()).close()
    assert len(set(steps)) == len(steps) >= 6


def test_of_two_schedulers_one_alerts_on_the_write_lock(db, receiver, monkeypatch, tmp_path):
    monkeypatch.setitem(connection.settings_dict, "NAME", tmp_path / "database")
    monkeypatch.setattr(lock_alarm, "write_lock_holder", lambda: "Another process")
    destinations = read_destinations(receiver.listen().url)
    first, second = (lock_alarm.LockAlarm(destinations, lambda: "", 1) for _ in range(2))
    for alarms in ([first, second], [second, first]):
        for has_ticked in (False, False, True):
            for alarm in alarms:
                alarm.look(has_ticked=has_ticked)
    assert receiver.titles == ["The database is locked", "Cleared: The database is locked"] * 2
