from datetime import timedelta

from monitoring.models import Incident
from tests.support.factory import ADF
from tests.support.world import HOUR
from windows.models import Pipeline
from windows.runners.job import WorkerHooks, run_job


def test_a_run_cancelled_in_data_factory_is_not_retried_and_alerts_at_once(world, factory, scheduler, receiver):
    receiver.listen()
    world.trigger("Load", retry_count=3, retry_interval=timedelta(0), late_after=None, windows=2)
    Pipeline.objects.update(remote={"adf": ADF})
    world.edit("Load")
    world.tick(2 * HOUR)
    world.cancel("Load", 1)
    scheduler.settle()
    assert not Incident.objects.exists()  # a cancel here is somebody's own decision

    factory.pipelines, factory.statuses, factory.message = {"Load"}, ["Cancelled"], "Words from Azure."
    job = world.claim()
    world.finish(job, run_job(job, WorkerHooks(None, lambda: True, lambda handle: True)))
    scheduler.settle()
    assert (world.statuses("Load"), world.claim(), len(factory.runs)) == (["cancelled"] * 2, None, 1)
    [alert] = receiver.messages
    assert alert["title"] == "Load was cancelled"
    assert f"Data Factory run {job.handle} was cancelled there." in alert["message"]
    assert "Words" not in alert["message"]

    world.waive("Load", 0)
    scheduler.settle()
    assert receiver.messages[1]["title"] == "Cleared: Load was cancelled"


def test_a_cancel_in_the_service_does_not_hide_inside_a_late_incident(world, factory, scheduler, receiver):
    receiver.listen()
    world.trigger("Load", windows=2)
    Pipeline.objects.update(remote={"adf": ADF})
    world.edit("Load")
    world.tick(2 * HOUR)
    job = world.claim()
    scheduler.step(3600)
    scheduler.step(3600)
    scheduler.settle()
    world.stop("Load")
    scheduler.settle()
    assert receiver.titles == ["Load is late"]
    world.start("Load")
    factory.pipelines, factory.statuses = {"Load"}, ["Cancelled"]
    world.finish(job, run_job(job, WorkerHooks(None, lambda: True, lambda handle: True)))
    scheduler.settle()
    assert receiver.titles == ["Load is late", "Load was cancelled"]
