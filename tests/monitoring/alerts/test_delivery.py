from datetime import timedelta

import pytest
from django.db.models.functions import Now

from monitoring.alerts import outbox
from monitoring.alerts.delivery import deliver
from monitoring.alerts.destinations import Destination
from monitoring.incidents.actions import mute
from monitoring.models import Alert, Incident
from tests.support.receiver import Receiver
from tests.support.world import FAILURE, HOUR, PREVIOUS_HOUR
from windows import operations

PAGERDUTY = "pagerduty://routing@key"


def fail(world, *names):
    for name in names:
        world.trigger(name, start_time=world.now - HOUR, windows=1)
    world.tick()
    world.run_all(failing=[(name, 0) for name in names])


def test_an_outage_that_fails_30_windows_and_blocks_500_is_one_alert_and_one_clearing(world, scheduler, receiver):
    world.trigger("Load")
    world.trigger("Balance", "Load", ("self", "-00:03:00"), frequency="Minute", interval=3, windows=500)
    for hour in range(30):
        world.tick(HOUR)
        world.run_all(failing=[("Load", hour)])
        scheduler.step()
        if hour == 3:
            assert Alert.objects.get().failures == 3
            receiver.listen()
    assert world.statuses("Balance") == ["waiting"] * 500
    world.execute_plan(operations.plan_rerun(world.select(Load=range(30)), world.now))
    finished = 0
    while job := world.claim():
        world.traveller.shift(timedelta(seconds=20))
        world.finish(job)
        if (finished := finished + 1) % 10 == 0:
            scheduler.step()
    scheduler.settle()
    assert set(world.statuses("Balance")) == {"succeeded"}
    assert receiver.titles == ["Load failed", "Cleared: Load failed"]
    assert receiver.messages[0]["message"].splitlines() == [
        "Load 2026-03-01T00:00:00Z, which failed. The job exited with code 1.",
        "Blocks 20 windows of Balance.",
        "It needs a rerun or a waiver.",
        "Opened at 2026-03-01T01:00:00Z.",
        f"http://console/incidents/{Incident.objects.get().pk}/",
    ]
    assert "Still to catch up: " in receiver.messages[1]["message"]


def test_forty_failures_over_a_few_seconds_are_one_short_message_and_so_are_their_clearings(world, scheduler, receiver):
    receiver.listen()
    names = [f"{number} {'x' * 250}" for number in range(40)]
    for first in range(0, 40, 10):
        fail(world, *names[first : first + 10])
        scheduler.step(2)
    scheduler.step(3)
    for name in names:
        world.waive(name, 0)
    scheduler.settle()
    assert [title.split(": 0 x")[0] for title in receiver.titles] == ["40 incidents", "Cleared: 40 incidents"]
    for message in receiver.messages:
        assert len(message["message"]) <= 2000
        assert message["message"].endswith("And 30 more.\nhttp://console/")


def test_a_dead_destination_backs_off_keeps_its_order_and_delays_no_other(world, scheduler, receiver, caplog):
    receiver.listen().status = 503
    with Receiver() as healthy:
        scheduler.use(receiver.url, healthy.listen().url)
        fail(world, "Load")
        scheduler.step()
        scheduler.step(3)
        assert healthy.titles == ["Load failed"]
        scheduler.step(1)
        assert [(each.failures, each.error) for each in outbox.undelivered()] == [(1, "It answered HTTP 503.")]
        world.rerun("Load", 0)
        world.run_all()
        scheduler.settle()
        world.rerun("Load", 0)
        world.run_all(failing=[("Load", 0)])
        receiver.status = 200
        scheduler.settle()
        assert receiver.titles == healthy.titles == ["Load failed", "Cleared: Load failed", "Load failed"]
    assert "s3cret" not in f"{list(Alert.objects.values())} {caplog.text} {scheduler.destinations}"


def test_a_crash_while_sending_keeps_others_off_until_its_claim_ends(world, scheduler, receiver, monkeypatch):
    def crash(*_):
        raise SystemExit

    receiver.listen()
    fail(world, "Load")
    scheduler.step()
    with monkeypatch.context() as patch:
        patch.setattr(Destination, "send", crash)
        with pytest.raises(SystemExit):
            scheduler.step(5)
    assert not deliver(scheduler.destinations[0], "", world.now, hurry=True)
    Alert.objects.update(claimed_until=Now() - timedelta(seconds=1))
    scheduler.step()
    assert receiver.titles == ["Load failed"]


def test_an_incident_is_not_stored_without_its_alert(world, scheduler, monkeypatch):
    fail(world, "Load")
    monkeypatch.setattr(outbox, "enqueue", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        scheduler.step()
    assert not Incident.objects.exists()


def test_late_turning_into_failed_is_not_good_news(world, scheduler, receiver):
    receiver.listen()
    world.trigger("Load", PREVIOUS_HOUR)
    world.tick(HOUR)
    job = world.claim()
    world.tick(HOUR)
    scheduler.settle()
    world.finish(job, FAILURE)
    scheduler.settle()
    assert receiver.titles == ["Load is late", "Load failed"]
    world.waive("Load", 0)
    scheduler.settle()
    assert receiver.titles[2:] == ["Cleared: 2 incidents: Load is late, and 1 more"]


def test_lateness_that_another_triggers_failure_takes_over_is_not_good_news(world, scheduler, receiver):
    receiver.listen()
    world.trigger("Rates", start=False)
    world.trigger("Load", windows=1)
    world.trigger("Report", "Rates", "Load", windows=1)
    world.tick(3 * HOUR)
    world.run_all()
    scheduler.settle()
    world.rerun("Load", 0)
    world.run_all(failing=[("Load", 0)])
    scheduler.settle()
    assert receiver.titles == ["Rates is stopped", "Load failed"]


def test_deleting_the_trigger_clears_its_incident_and_says_so(world, scheduler, receiver):
    receiver.listen()
    fail(world, "Load")
    scheduler.settle()
    operations.delete([world["Load"].pk], "ada", world.now)
    scheduler.settle()
    assert receiver.titles == ["Load failed", "Cleared: Load failed"]
    assert receiver.messages[1]["message"].startswith("The trigger was deleted.")


@pytest.mark.parametrize(("is_repaired", "titles"), [(False, ["Load failed"]), (True, [])])
def test_a_mute_holds_an_alert_until_it_ends_unless_the_cause_is_gone(world, scheduler, receiver, is_repaired, titles):
    receiver.listen()
    fail(world, "Load")
    scheduler.step()
    mute(Incident.objects.get().pk, world.now + HOUR, "ada", world.now)
    scheduler.settle()
    if is_repaired:
        world.waive("Load", 0)
    scheduler.settle()
    assert receiver.titles == []
    scheduler.step(3600)
    assert receiver.titles == titles
    assert not outbox.undelivered()


def test_a_mute_covers_a_cause_that_comes_back(world, scheduler, receiver):
    receiver.listen()
    fail(world, "Load")
    scheduler.settle()
    mute(Incident.objects.get().pk, world.now + HOUR, "ada", world.now)
    for failing in ([], [("Load", 0)]):
        world.rerun("Load", 0)
        world.run_all(failing)
        scheduler.settle()
    assert receiver.titles == ["Load failed", "Cleared: Load failed"]
    world.tick(HOUR)
    scheduler.settle()
    assert receiver.titles[2:] == ["Load failed"]


def test_a_page_is_resolved_with_the_last_of_its_incidents_and_no_other_page_is(world, scheduler, any_service):
    scheduler.use(PAGERDUTY)
    for names in (["A", "B"], ["C"], ["D"]):
        fail(world, *names)
        scheduler.settle()
    for names in (["A"], ["B", "D"]):
        assert len(any_service.messages) == 3
        for name in names:
            world.waive(name, 0)
        scheduler.settle()
    assert [event["event_action"] for event in any_service.messages] == ["trigger"] * 3 + ["resolve"] * 2
    keys = [event["dedup_key"] for event in any_service.messages]
    assert len(set(keys)) == 3
    assert keys[3:] == [keys[0], keys[2]]


def test_a_service_that_would_page_on_a_clearing_gets_none(world, scheduler, any_service):
    scheduler.use("opsgenie://key?action=new")
    fail(world, "Load")
    scheduler.settle()
    world.waive("Load", 0)
    scheduler.settle()
    assert [event["message"] for event in any_service.messages] == ["Load failed"]
    assert not outbox.undelivered()


def test_a_step_back_of_the_clock_holds_no_alert_back(world, scheduler, receiver):
    world.trigger("Load", windows=1)
    world.tick(3 * HOUR)
    world.run_all(failing=[("Load", 0)])
    scheduler.settle()  # the receiver is not listening, so it is to be tried again
    receiver.listen()
    scheduler.step(-3600)
    assert receiver.titles == ["Load failed"]
