from dataclasses import replace

import pytest

from monitoring.incidents.checkpoints import record_uptime
from monitoring.models import Incident
from tests.support.outcomes import MINUTE, NOT_READY, poll
from tests.support.world import DAY, HOUR
from windows.runners.job import SUCCESS

NO_FILE = replace(NOT_READY, detail=f"{NOT_READY.detail} No orders.csv yet")


def wait(world, scheduler, minutes):
    for _ in range(minutes // 10):
        poll(world, 10 * MINUTE, NO_FILE)
        scheduler.step()


def test_input_that_comes_in_time_pages_nobody(world, scheduler):
    world.trigger("Load", windows=1)
    poll(world, HOUR)
    wait(world, scheduler, 50)
    poll(world, MINUTE, SUCCESS)
    scheduler.settle()
    assert not Incident.objects.exists()


@pytest.mark.parametrize("hours_ago", [0, 48])
def test_input_that_is_late_is_one_incident_which_says_what_it_waits_for(world, scheduler, receiver, hours_ago):
    receiver.listen()
    world.trigger("Load", windows=1, dependency_timeout=DAY)
    poll(world, (1 + hours_ago) * HOUR)
    wait(world, scheduler, 20)
    assert not Incident.objects.exists()
    wait(world, scheduler, 40)
    assert Incident.objects.exists()
    wait(world, scheduler, 180)
    [alert] = receiver.messages
    assert alert["title"] == "Load is late, waiting for input"
    assert "which is waiting for input. Its input is not ready (exit code 75). No orders.csv yet" in alert["message"]
    assert "It runs by itself once its input is there, and fails if that is not by" in alert["message"]
    poll(world, MINUTE, SUCCESS)
    scheduler.settle()
    [incident] = Incident.objects.all()
    assert (bool(incident.closed_at), incident.late_reason) == (True, "not_ready")


def test_input_that_never_comes_is_a_failure(world, scheduler, receiver):
    receiver.listen()
    world.trigger("Load", windows=1, dependency_timeout=30 * MINUTE)
    poll(world, HOUR)
    wait(world, scheduler, 30)
    scheduler.settle()
    [alert] = receiver.messages
    assert alert["title"] == "Load failed"
    assert "Its input was not ready within 00:30:00." in alert["message"]


def test_downtime_is_no_excuse_once_the_input_has_been_found_missing_again(world, scheduler):
    world.trigger("Load", windows=1, dependency_timeout=DAY)
    poll(world, HOUR)
    record_uptime(world.now)
    world.traveller.shift(2 * HOUR)
    record_uptime(world.now)
    scheduler.step()
    assert not Incident.objects.exists()
    poll(world, MINUTE, NO_FILE)
    scheduler.step()
    assert Incident.objects.get().late_reason == "not_ready"
