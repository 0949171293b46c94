"""What alerts again while an incident is open: a new cause, and a reminder."""

import pytest

from monitoring.incidents.actions import acknowledge, mute
from monitoring.incidents.reconcile import reconcile
from monitoring.models import Incident
from tests.support.failures import fail_next
from tests.support.world import DAY, HOUR, START
from windows import operations
from windows.engine.locks import lock_triggers
from windows.engine.stopping import stop_trigger
from windows.models import State

FAILED, ANEW, REMINDER = "Load failed", "Load failed in a new way", "Reminder: Load failed"


@pytest.fixture
def holiday(world, scheduler):
    """Load has ten windows to run, and the first has failed."""
    world.trigger("Load", start_time=START - DAY, windows=10, late_after=None)
    world.tick()
    fail_next(world, "No file for 2026-02-28 00:00\n")
    reconcile(world.now)
    return Incident.objects.get().pk


def repair(world, scheduler):
    world.execute_plan(operations.plan_rerun(world.select(Load=range(10)), world.now))
    world.run_all()
    scheduler.settle()


def test_the_first_new_cause_alerts_at_once_and_later_ones_once_in_15_minutes(holiday, world, scheduler, receiver):
    receiver.listen()
    scheduler.settle()
    acknowledge(holiday, "ada", world.now)
    fail_next(world, "No file for 2026-02-28 01:00\n")
    scheduler.settle()
    assert receiver.titles == [FAILED]
    fail_next(world, "private: bad checksum\n")
    reconcile(world.now)  # as `twmonitor incidents` does, with no destinations
    scheduler.settle()
    assert receiver.titles == [FAILED, ANEW]
    fail_next(world, "private: disk full\n")
    fail_next(world, "private: disk full\n", code=2)
    scheduler.step(13 * 60)
    scheduler.step(30)
    assert receiver.titles == [FAILED, ANEW]
    scheduler.step(30)
    scheduler.settle()
    assert receiver.messages[2]["message"].splitlines()[:2] == [
        "Cause 3, in 1 window from 2026-02-28T03:00:00Z: The job exited with code 1.",
        "Cause 4, in 1 window from 2026-02-28T04:00:00Z: The job exited with code 2.",
    ]
    repair(world, scheduler)
    assert receiver.titles == [FAILED, ANEW, ANEW, "Cleared: Load failed"]
    assert "private" not in str(receiver.messages)


def test_a_mute_holds_a_new_cause_and_reminders_until_it_ends(holiday, world, scheduler, receiver):
    receiver.listen()
    scheduler.remind_after = HOUR / 4
    scheduler.settle()
    mute(holiday, world.now + HOUR, "ada", world.now)
    fail_next(world, "Bad checksum\n")
    scheduler.step(1800)
    scheduler.settle()
    assert receiver.titles == [FAILED]
    scheduler.step(1800)
    scheduler.settle()
    assert receiver.titles == [FAILED, ANEW]


def test_reminders_go_on_until_somebody_acknowledges(holiday, world, scheduler, receiver):
    receiver.listen()
    scheduler.settle()
    scheduler.step(86400)
    scheduler.settle()
    assert receiver.titles == [FAILED]
    scheduler.remind_after = HOUR
    for _ in range(3):
        scheduler.settle()
        scheduler.step(1800)
    assert receiver.titles == [FAILED, REMINDER, REMINDER]
    scheduler.step(3600)
    acknowledge(holiday, "ada", world.now)
    scheduler.step(86400)
    repair(world, scheduler)
    assert receiver.titles[3:] == ["Cleared: Load failed"]


def test_reminders_do_not_pile_up_for_a_destination_that_is_away(holiday, scheduler, receiver):
    scheduler.remind_after = HOUR
    for _ in range(5):
        scheduler.step(3600)
    receiver.listen()
    scheduler.step(60)
    assert receiver.titles == [FAILED]


def test_a_new_cause_is_a_new_page_and_the_clearing_resolves_both(holiday, world, scheduler, any_service):
    scheduler.use("pagerduty://routing@key")
    scheduler.remind_after = HOUR
    scheduler.settle()
    fail_next(world, "Bad checksum\n")
    scheduler.settle()
    scheduler.step(3600)
    scheduler.settle()
    repair(world, scheduler)
    events = [(each["event_action"], each["dedup_key"]) for each in any_service.messages]
    first, second = dict.fromkeys(key for _, key in events)
    assert events == [("trigger", first), *2 * [("trigger", second)], ("resolve", first), ("resolve", second)]


def test_a_rerun_that_hangs_does_not_hide_inside_the_failure(world, scheduler, receiver):
    receiver.listen()
    world.trigger("Load", windows=1)
    world.tick(3 * HOUR)
    fail_next(world)
    scheduler.settle()
    world.rerun("Load", 0)
    job = world.claim()
    scheduler.settle()
    scheduler.step(50 * 60)
    assert receiver.titles == [FAILED]
    scheduler.step(10 * 60)
    scheduler.settle()
    assert receiver.titles == [FAILED, "Load is late"]
    world.finish(job)
    scheduler.settle()
    assert receiver.titles[2:] == ["Cleared: 2 incidents: Load failed, and 1 more"]


def test_a_late_incident_alerts_again_when_its_repair_stalls_and_when_it_is_disabled(world, scheduler, receiver):
    receiver.listen()
    load = world.trigger("Load")
    world.stop("Load")
    scheduler.step(3 * 3600)
    scheduler.settle()
    world.start("Load")
    scheduler.settle()
    assert receiver.titles == ["Load is stopped"]
    for _ in range(3):
        scheduler.step(3600)
    with lock_triggers([load.pk], world.now) as held:
        stop_trigger(held, held.graph[load.pk], State.DISABLED, "ValueError: no")
    scheduler.settle()
    assert receiver.titles[1:] == ["Load has stopped gaining ground", "Load is disabled"]
    assert Incident.objects.count() == 1


def test_a_rerun_that_fails_as_before_ends_the_acknowledgement_and_pages_once(holiday, world, scheduler, any_service):
    def fail(times):
        for _ in range(times):
            fail_next(world, "No file for 2026-02-28 01:00\n")
            scheduler.settle()
            scheduler.settle()

    def rerun_all():
        world.execute_plan(operations.plan_rerun(world.select(Load=range(10)), world.now))

    scheduler.use("pagerduty://routing@key")
    scheduler.settle()
    acknowledge(holiday, "ada", world.now)
    fail(9)
    rerun_all()
    fail(9)
    assert (len(any_service.messages), Incident.objects.get().acknowledged_by) == (1, "ada")
    fail(1)
    assert "Load failed again after a rerun" in str(any_service.messages[1])
    assert Incident.objects.get().acknowledged_by == ""
    rerun_all()
    fail(10)
    assert len(any_service.messages) == 2
    world.rerun("Load", 0)
    fail_next(world, "Bad checksum\n")
    scheduler.settle()
    repair(world, scheduler)
    events = [(each["event_action"], each["dedup_key"]) for each in any_service.messages]
    keys = list(dict.fromkeys(key for _, key in events))
    assert len(keys) == 3
    assert events == [(action, key) for action in ("trigger", "resolve") for key in keys]
