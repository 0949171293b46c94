import pytest
from django.db.models.functions import Now

from monitoring.models import Incident
from tests.support.world import HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.models import Event, EventKind, Worker


@pytest.fixture
def estate(world, scheduler, receiver):
    """Load, whose jobs take 10 minutes, is in maintenance from 01:30 to 09:30. Two triggers need it, on one slot."""
    receiver.listen()
    Worker.objects.update(slots=1)
    world.trigger("Load", max_concurrency=1)
    world.trigger("Balance", "Load", PREVIOUS_HOUR, dependency_timeout=2 * HOUR)
    world.trigger("Report", "Load", dependency_timeout=2 * HOUR)
    world.tick(HOUR)
    work(world, scheduler)
    operations.stop([world["Load"].pk], "ops", world.now, until=world.now + 8 * HOUR, reason="Upgrade")


def work(world, scheduler):
    while job := world.claim():
        scheduler.step(600)
        world.finish(job)
    scheduler.step()


def wait(scheduler, hours):
    for _ in range(hours):
        scheduler.step(3600)


def test_maintenance_pages_nobody_resumes_unaided_and_catches_up(estate, world, scheduler, receiver):
    wait(scheduler, 7)
    assert not world["Load"].is_started
    assert world.statuses("Report") == ["succeeded"] + 7 * ["waiting"]
    wait(scheduler, 1)
    assert "by itself" in Event.objects.filter(kind=EventKind.STARTED).latest("pk").detail
    work(world, scheduler)
    for name in ("Load", "Balance", "Report"):
        assert world.statuses(name) == (world.now - START) // HOUR * ["succeeded"]
    assert world["Load"].catch_up_by is None
    assert not Incident.objects.exists()
    assert receiver.titles == []


@pytest.mark.parametrize("stuck", [{"Load"}, {"Balance", "Report"}])
def test_failing_to_catch_up_is_one_alert_wherever_it_sticks(estate, world, scheduler, receiver, stuck):
    wait(scheduler, 8)
    hung, deadline = [], world["Load"].catch_up_by
    while world.now < deadline + 4 * HOUR:
        assert Incident.objects.exists() or world.now <= START + 10.5 * HOUR < deadline
        while job := world.claim():
            hung.append(job) if job.trigger_name in stuck else world.finish(job)
        wait(scheduler, 1)
    assert receiver.titles == ["Load has not caught up after maintenance"]
    assert receiver.messages[0]["message"].startswith("Its backlog stopped gaining ground.")
    assert Incident.objects.count() == 1
    for job in hung:
        world.finish(job)
    world.run_all()
    scheduler.settle()
    assert receiver.titles[1:] == ["Cleared: Load has not caught up after maintenance"]
    assert world["Load"].catch_up_by is None


def test_a_failure_in_the_backlog_still_pages(estate, world, scheduler, receiver):
    wait(scheduler, 8)
    world.run_all(failing=[("Load", 3)])
    scheduler.settle()
    assert receiver.titles == ["Load failed"]


def test_removing_the_end_time_makes_it_an_ordinary_stop(estate, world, scheduler, receiver):
    wait(scheduler, 3)
    operations.stop([world["Load"].pk], "ops", world.now)
    wait(scheduler, 6)
    assert not world["Load"].is_started
    assert receiver.titles == ["Load is stopped"]
    assert "stopped by ops: Upgrade" in receiver.messages[0]["message"]


def test_a_start_by_hand_ends_it_and_gets_time_to_catch_up(estate, world, scheduler):
    wait(scheduler, 4)
    world.start("Load")
    assert world["Load"].resume_at is None
    scheduler.step()
    work(world, scheduler)
    assert not Incident.objects.exists()


def test_a_backlog_that_gains_ground_too_slowly_pages_at_its_deadline(estate, world, scheduler, receiver):
    wait(scheduler, 8)
    deadline = world["Load"].catch_up_by
    while world.now < deadline:
        assert not Incident.objects.exists()
        jobs = [*iter(world.claim, None)]
        scheduler.step(55 * 60)
        for job in jobs:
            world.finish(job)
        scheduler.step()
    scheduler.settle()
    assert receiver.titles == ["Load has not caught up after maintenance"]
    assert receiver.messages[0]["message"].startswith("Its backlog was to clear by ")


def test_each_unserved_queue_is_one_incident_with_the_lateness_behind_it(world, scheduler, receiver):
    receiver.listen()
    world.trigger("Extract", queue="onprem")
    world.trigger("Report", "Extract")
    world.trigger("Train", queue="gpu", interval=3)
    wait(scheduler, 6)
    assert receiver.titles == ["No worker serves onprem", "No worker serves gpu"]
    assert "--queue onprem" in receiver.messages[0]["message"]
    world.new_worker("onprem")
    Worker.objects.update(seen_at=Now())
    scheduler.settle()
    assert receiver.titles[2:] == ["Cleared: No worker serves onprem"]
    assert Incident.objects.count() == 2
