from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from monitoring.incidents.checkpoints import record_uptime
from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import open_incidents, reports
from monitoring.models import Incident
from monitoring.schemas.incidents import incident_json
from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.diagnosis import StatusSnapshot
from windows.engine.locks import lock_triggers
from windows.engine.stopping import stop_trigger
from windows.models import Attempt, State, Worker

MINUTE = timedelta(minutes=1)


def look(world):
    """The titles of the open incidents."""
    reconcile(world.now)
    return [report.title for report in reports(StatusSnapshot(world.now), open_incidents())]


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
    with lock_triggers([load.pk], world.now) as held:
        stop_trigger(held, held.graph[load.pk], State.DISABLED, "ValueError: no")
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
    assert reports(StatusSnapshot(world.now), open_incidents())[0].forecast.startswith("Never clears")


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
    world.execute_plan(operations.plan_rerun(world.select(Load=range(24)), world.now))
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


def retry_for(world, hours, stuck=("Load", 0)):
    """Every half hour, whatever can run does, and `stuck` fails again."""
    for _ in range(2 * hours):
        world.run_all(failing=[stuck])
        look(world)
        world.tick(HOUR / 2)
        look(world)


@pytest.mark.parametrize("needs", [[PREVIOUS_HOUR], []])
def test_a_backlog_whose_first_window_keeps_retrying_is_an_incident_after_late_after(world, needs):
    world.trigger("Load", *needs, start_time=START - DAY, retry_count=1000)
    world.tick()
    world.run_all(failing=[("Load", 0)])
    look(world)
    world.tick(59 * MINUTE)
    assert look(world) == []
    world.tick(MINUTE)
    assert_only(world, "Load is late")
    retry_for(world, 2)
    assert reports(StatusSnapshot(world.now), open_incidents())[0].forecast.endswith(
        "It has gained no ground since 2026-03-01T00:00:00Z."
    )
    world.run_all()
    assert (look(world), Incident.objects.count()) == ([], 1)


def test_a_window_that_keeps_retrying_does_not_hide_in_a_backfill_that_gains_ground(world):
    world.trigger("Load", start_time=START - 30 * DAY, retry_count=1000, max_concurrency=1, retry_interval=HOUR)
    world.tick()
    world.finish(world.claim(), FAILURE)
    work(world, 10 * MINUTE, jobs=6)
    assert_only(world, "Load is late")


def test_a_backlog_that_gains_five_minutes_an_hour_raises_none_until_it_only_keeps_pace(world):
    world.trigger("Load", PREVIOUS_HOUR, start_time=START - DAY, late_after=2 * HOUR)
    world.tick()
    work(world, 55 * MINUTE, jobs=8)
    assert not Incident.objects.exists()
    work(world, 60 * MINUTE, jobs=3)
    assert_only(world, "Load is late")


def test_a_backlog_that_grows_is_not_excused_by_another_that_gains_in_its_line(world):
    world.trigger("Big", start_time=START - 30 * DAY)
    world.trigger("Quick", ("self", "-00:10:00"), start_time=START - DAY, frequency="Minute", interval=10)
    world.tick()
    work(world, 10 * MINUTE, jobs=8)
    assert_only(world, "Quick is late")


def test_a_stuck_root_is_judged_by_the_late_after_of_what_it_makes_late(world):
    world.trigger("Load", late_after=DAY)
    world.trigger("Report", "Load")
    world.tick(HOUR)
    world.claim()
    live(world, 2)
    assert_only(world, "Load is late")


def test_a_worker_that_keeps_crashing_excuses_nothing(world):
    world.trigger("Load", start_time=START - DAY)
    world.tick()
    for _ in range(3):
        lose_workers(ago=timedelta(seconds=1))
        look(world)
        world.new_worker()
        world.tick(HOUR / 2)
    assert_only(world, "Load is late")


def test_a_remote_job_that_no_worker_follows_is_an_incident_with_nothing_queued(world):
    world.trigger("Load", windows=1)
    world.tick(HOUR)
    world.claim()
    Attempt.objects.update(adrift=True, remote={})
    lose_workers()
    assert_only(world, "No worker is live")


@pytest.fixture
def settled(world):
    """Its worker has been up for an hour."""
    Worker.objects.update(started_at=Now() - HOUR)


def test_runs_queued_beside_free_slots_are_an_incident_after_a_minute(world, settled):
    world.trigger("Load")
    world.tick(HOUR)
    assert look(world) == []
    world.tick(MINUTE)
    for _ in range(4):
        assert_only(world, "A worker takes no work")
        world.tick(HOUR)
    assert str(Worker.objects.get()) in reports(StatusSnapshot(world.now), open_incidents())[0].cause
    work(world, timedelta(seconds=10))
    assert (look(world), Incident.objects.count()) == ([], 1)


def test_ending_the_idle_worker_is_not_good_news(world, settled):
    world.trigger("Load")
    world.tick(HOUR)
    look(world)
    world.tick(MINUTE)
    look(world)
    lose_workers(ago=timedelta(0))
    assert look(world) == ["No worker is live"]
    assert Incident.objects.get(kind="idle_worker").successor.kind == "no_worker"


@pytest.mark.parametrize("limit", ["slots", "pool", "speed"])
def test_a_worker_that_can_take_no_more_is_not_idle(world, settled, limit):
    world.pool("erp", 1 if limit == "pool" else 100)
    Worker.objects.update(slots=1 if limit == "slots" else 8)
    world.trigger("Load", start_time=START - DAY, pool="erp")
    world.tick()
    work(world, timedelta(seconds=20) if limit == "speed" else 5 * MINUTE, jobs=6)
    assert not Incident.objects.exists()


@pytest.mark.parametrize(("slots", "is_idle"), [(2, False), (3, True)])
def test_the_slot_that_shared_jobs_leave_free_is_not_idle(world, settled, slots, is_idle):
    Worker.objects.update(slots=slots)
    world.trigger("Load", start_time=START - DAY, max_windows=4)
    world.tick()
    world.claim()
    look(world)
    world.tick(2 * MINUTE)
    look(world)
    assert Incident.objects.filter(kind="idle_worker").exists() == is_idle


def test_a_cleared_incident_remembers_every_window(world):
    world.trigger("Load")
    live(world, 4, failing=[("Load", 0), ("Load", 1), ("Load", 3)])
    for index in (0, 1, 3):
        world.waive("Load", index)
        look(world)
    shown = incident_json(
        reports(StatusSnapshot(world.now), [Incident.objects.exclude(closed_at=None).get()])[0], world.now
    )
    assert (shown["windows"], shown["window_start"]) == (3, "2026-03-01T00:00:00Z")


def run_scheduler(world, minutes):
    for _ in range(minutes):
        world.tick(MINUTE)
        record_uptime(world.now)
        reconcile(world.now)


@pytest.mark.parametrize("is_retrying", [False, True])
def test_a_backlog_raises_none_for_the_time_in_which_the_scheduler_was_down(world, is_retrying):
    world.trigger("Load", PREVIOUS_HOUR, start_time=START - DAY, retry_count=1)
    world.tick()
    work(world, MINUTE, jobs=3)
    if is_retrying:
        world.finish(world.claim(), FAILURE)
    run_scheduler(world, 1)
    world.traveller.shift(5 * HOUR)
    run_scheduler(world, 2)
    work(world, 5 * MINUTE)
    assert set(world.statuses("Load")) == {"succeeded"}
    assert not Incident.objects.exists()


def test_a_scheduler_that_keeps_stopping_still_finds_a_stuck_backlog(world):
    world.trigger("Load", PREVIOUS_HOUR, start_time=START - DAY, late_after=15 * MINUTE)
    world.tick()
    world.claim()
    for _ in range(3):
        assert not Incident.objects.exists()
        world.traveller.shift(HOUR)
        run_scheduler(world, 7)
    assert_only(world, "Load is late")


def test_workers_get_time_to_start_after_the_scheduler_was_down(world):
    world.trigger("Load")
    world.tick(HOUR)
    record_uptime(world.now)
    lose_workers()
    world.traveller.shift(HOUR)
    run_scheduler(world, 1)
    assert not Incident.objects.exists()
    run_scheduler(world, 1)
    assert_only(world, "No worker is live")


def test_an_invalidated_window_is_an_incident_until_it_has_succeeded_again(world):
    world.trigger("Load")
    live(world, 2)
    world.execute_plan(operations.plan_invalidate(world.select(Load=range(1)), world.now, "No rows."))
    assert look(world) == ["Load failed"]
    [report] = reports(StatusSnapshot(world.now), open_incidents())
    assert "Invalidated by tester: No rows." in str(incident_json(report, world.now))
    world.rerun("Load", 0)
    world.run_all()
    assert look(world) == []


def test_a_look_reads_no_trigger_by_itself_whose_late_windows_have_yet_to_open(world):
    def queries_with(names):
        for name in names:
            world.trigger(name, start_time=START - DAY)
        assert look(world) == []
        with CaptureQueriesContext(connection) as queries:
            reconcile(world.now)
        return len(queries)

    world.traveller.shift(2 * HOUR)
    record_uptime(world.now - DAY)
    assert queries_with("AB") == queries_with("CDEF")
