from datetime import timedelta

import pytest
from django.db.models.functions import Now

from monitoring.incidents.keeping import reconcile
from monitoring.incidents.reports import open_incidents, reports
from monitoring.models import Incident
from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.diagnosis import Survey
from windows.engine.halting import halt
from windows.engine.locks import locked
from windows.models import State, Worker

MINUTE = timedelta(minutes=1)


def look(world):
    """The titles of the open incidents."""
    reconcile(world.now)
    return [report.title for report in reports(Survey(world.now), open_incidents())]


def live(world, hours, failing=()):
    for _ in range(hours):
        world.tick(HOUR)
        look(world)
        world.run_all(failing)
        look(world)


def work(world, each, jobs=1000):
    """One slot takes `each` over every job, until there is none."""
    while jobs and (job := world.claim()):
        look(world)
        world.tick(each)
        look(world)
        world.finish(job)
        jobs -= 1
    look(world)


def lose_workers(ago=HOUR):
    Worker.objects.update(ended=True, seen_at=Now() - ago)


def assert_only(world, title):
    assert look(world) == [title]
    assert Incident.objects.count() == 1


def test_a_silent_chain_behind_a_cancelled_window_is_one_incident(world):
    world.trigger("Balance", PREVIOUS_HOUR)
    world.trigger("Report", "Balance")
    world.tick(HOUR)
    world.cancel("Balance", 0)
    assert look(world) == []
    live(world, 6)
    assert_only(world, "Balance was cancelled")


def test_a_stopped_upstream_is_one_incident_until_it_has_caught_up(world):
    world.trigger("Load")
    world.trigger("Report", "Load")
    world.stop("Load")
    live(world, 5)
    assert_only(world, "Load is stopped")
    world.start("Load")
    world.tick()
    assert_only(world, "Load is late")
    work(world, MINUTE)
    assert (look(world), Incident.objects.count()) == ([], 1)


def test_an_ended_upstream_is_one_incident(world):
    world.trigger("Load", windows=2)
    world.trigger("Report", "Load")
    live(world, 6)
    assert_only(world, "Load has ended")


def test_a_disabled_trigger_is_one_incident_at_once(world):
    load = world.trigger("Load")
    world.trigger("Report", "Load")
    with locked([load.pk], world.now) as held:
        halt(held, held.graph[load.pk], State.DISABLED, "ValueError: no")
    assert_only(world, "Load is disabled")
    live(world, 4)
    assert_only(world, "Load is disabled")


@pytest.mark.parametrize("backlog", [0, 10])
def test_a_hung_job_is_one_incident(world, backlog):
    world.trigger("Load", start_time=START - backlog * HOUR)
    world.trigger("Report", "Load")
    world.tick(HOUR)
    work(world, MINUTE, jobs=min(backlog, 3))
    hung = world.claim()
    live(world, 4)
    assert_only(world, "Load is late")
    world.finish(hung)
    work(world, MINUTE)
    assert (look(world), Incident.objects.count()) == ([], 1)


def test_no_workers_is_one_incident_and_the_backlog_after_it_none(world):
    world.trigger("Load")
    world.trigger("Report", "Load")
    live(world, 1)
    lose_workers()
    for _ in range(10):
        world.tick(HOUR)
        look(world)
    assert_only(world, "No worker is live")
    world.claimant = world.new_worker()
    assert look(world) == []
    work(world, 10 * MINUTE)
    assert Incident.objects.count() == 1


def test_restarting_the_worker_under_an_old_queue_raises_none(world):
    world.trigger("Load", start_time=START - DAY)
    world.tick()
    world.tick(10 * MINUTE)
    lose_workers(ago=timedelta(seconds=2))
    assert look(world) == []


def test_a_trigger_that_was_never_started_raises_none(world):
    world.trigger("Load", start=False)
    live(world, 4)
    assert not Incident.objects.exists()


@pytest.mark.parametrize("needs", [[], [PREVIOUS_HOUR]])
def test_a_healthy_backfill_raises_none(world, needs):
    world.trigger("Load", *needs, start_time=START - DAY, max_concurrency=2)
    world.trigger("Report", "Load", start_time=START - DAY, interval=6)
    world.tick()
    work(world, 15 * MINUTE)
    assert set(world.statuses("Report")) == {"succeeded"}
    assert not Incident.objects.exists()


def test_a_backfill_that_loses_ground_is_one_incident(world):
    world.trigger("Load", PREVIOUS_HOUR, start_time=START - DAY)
    world.tick()
    work(world, 90 * MINUTE, jobs=5)
    assert_only(world, "Load is late")
    assert reports(Survey(world.now), open_incidents())[0].forecast.startswith("Never clears")


def test_a_rerun_of_an_old_window_raises_none(world):
    world.trigger("Load")
    live(world, 5)
    world.rerun("Load", 0)
    work(world, 40 * MINUTE)
    assert not Incident.objects.exists()


@pytest.mark.parametrize(("needs", "minutes"), [([], 10), ([PREVIOUS_HOUR], 35)])
def test_the_backlog_after_a_repair_raises_none(world, needs, minutes):
    world.trigger("Load", windows=12)
    world.trigger("Report", ("Load", "-1.00:00:00", "1.01:00:00"), *needs, windows=12)
    live(world, 12, failing=[("Load", 0)])
    assert_only(world, "Load failed")
    world.rerun("Load", 0)
    work(world, minutes * MINUTE)
    assert set(world.statuses("Report")) == {"succeeded"}
    assert (look(world), Incident.objects.count()) == ([], 1)


def test_today_stays_overdue_while_last_month_is_backfilled(world):
    world.trigger("Load", start_time=START - 30 * DAY, start=False)
    world.start("Load", first=START)
    world.tick(HOUR)
    world.claim()
    world.tick(HOUR)
    assert_only(world, "Load is late")
    world.carry_out(operations.plan_rerun(world.select(Load=range(24)), world.now))
    work(world, MINUTE)
    assert world.statuses("Load")[:24] == ["succeeded"] * 24
    assert_only(world, "Load is late")


def test_late_after_never_silences_lateness_but_not_failure(world):
    world.trigger("Load", late_after=None)
    world.tick(HOUR)
    job = world.claim()
    live(world, 5)
    assert not Incident.objects.exists()
    world.finish(job, FAILURE)
    assert_only(world, "Load failed")


def test_a_window_that_needs_the_future_is_late_only_after_that_is_due(world):
    world.trigger("Load", late_after=None)
    world.trigger("Report", ("Load", "05:00:00"))
    world.stop("Load")
    live(world, 6)
    assert not Incident.objects.exists()
    live(world, 1)
    assert_only(world, "Load is stopped")


def test_failing_again_after_a_rerun_does_not_flap(world):
    world.trigger("Load")
    live(world, 4, failing=[("Load", 0)])
    for _ in range(2):
        world.rerun("Load", 0)
        assert_only(world, "Load failed")
        world.run_all(failing=[("Load", 0)])
        assert_only(world, "Load failed")
    world.waive("Load", 0)
    assert look(world) == []
