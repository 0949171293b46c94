from datetime import timedelta

import pytest

from tests.support.world import HOUR
from windows.engine.attempts import adopt, store_handle
from windows.engine.leases import end_lease
from windows.models import Attempt, Pipeline, Reason, Status
from windows.runners.job import Outcome
from windows.runners.remote import MAY_BE_RUNNING

LET_GO = Outcome.failure(Reason.WORKER_LOST, "Its worker let go of it.")


@pytest.fixture
def job(world):
    """Claimed by a worker whose lease has ended since."""
    world.trigger("Load", max_concurrency=1, retry_count=1)
    world.tick(2 * HOUR)
    job = world.claim(world.new_worker())
    end_lease(job.worker_id)
    return job


def test_a_remote_job_keeps_its_slot_until_one_worker_of_its_queue_has_seen_it_end(world, job):
    assert store_handle(job, "job-7")
    world.tick()
    assert world.statuses("Load") == ["running", "ready"]
    assert adopt(world.claimant.worker_id, ["onprem"]) is None
    adopted = adopt(world.claimant.worker_id, ["default"])
    assert (adopted.attempt_id, adopted.handle) == (job.attempt_id, "job-7")
    world.finish(job, LET_GO)
    assert adopt(world.claimant.worker_id, ["default"]) is None
    world.finish(adopted)
    assert (world.statuses("Load"), Attempt.objects.count()) == (["succeeded", "queued"], 1)


def test_a_job_that_is_picked_up_still_masks_the_secret_that_it_started_with(world, job):
    call = {"parameters": {"key": {"type": "SecureString", "value": "hunter2"}}}
    world["Load"].versions.create(number=1, definition={"properties": {"pipeline": call}}, created_at=world.now)
    store_handle(job, "job-7")
    world.edit("Load", version=2)
    world.tick()
    assert "hunter2" in adopt(world.claimant.worker_id, ["default"]).secure_values()


def test_a_cancel_from_here_is_not_blamed_on_the_service_by_the_worker_that_picks_the_job_up(world, job):
    store_handle(job, "job-7")
    world.cancel("Load", 0)
    world.tick()
    world.finish(adopt(world.claimant.worker_id, ["default"]), Outcome(Status.CANCELLED, Reason.REMOTE))
    assert (world.window("Load", 0).status, world.window("Load", 0).reason) == ("cancelled", "")


def test_an_attempt_that_was_rescued_before_its_handle_came_stays_lost(world, job):
    world.tick()
    assert not store_handle(job, "job-7")
    assert Attempt.objects.get().reason == "worker_lost"


def test_the_idempotency_key_moves_on_only_after_a_failure_that_the_service_reported(world):
    world.trigger("Load", retry_count=6, retry_interval=timedelta(0))
    Pipeline.objects.update(remote={"url": "http://127.0.0.1/"})
    world.edit("Load")
    world.tick(HOUR)
    unknown = [
        (Reason.UNANSWERED, ""),
        (Reason.CANNOT_START, ""),
        (Reason.WORKER_LOST, ""),
        (Reason.TIMEOUT, MAY_BE_RUNNING),
    ]
    counts = []
    for reason, detail in (*unknown, (Reason.REMOTE, ""), (Reason.TIMEOUT, ""), (Reason.REMOTE, "")):
        world.finish(job := world.claim(), Outcome.failure(reason, detail))
        counts.append(job.known_failures)
    assert counts == [0, 0, 0, 0, 0, 1, 2]
