from datetime import timedelta

import pytest
from django.db.models import F

from tests.support.world import HOUR
from windows.engine.leases import renew_lease
from windows.engine.scheduler import Ticker
from windows.models import Attempt, Worker

LEASE, SECOND = timedelta(seconds=60), timedelta(seconds=1)


def fall_silent(seconds=61):
    Worker.objects.update(seen_at=F("seen_at") - seconds * SECOND)


def tick_for(world, ticker, seconds):
    for _ in range(seconds):
        world.traveller.shift(SECOND)
        ticker.tick(world.now)


def lose(world):
    """Claim a run as a new worker that then dies, and rescue it."""
    job = world.claim(world.new_worker())
    fall_silent()
    tick_for(world, Ticker(LEASE), 11)
    return job


def test_a_worker_that_dies_between_claiming_and_starting_frees_its_slot(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(2 * HOUR)
    lose(world)
    assert world.statuses("Load") == ["failed", "queued"]
    assert world.window("Load", 0).reason == "worker_lost"


def test_success_reported_after_the_rescue_is_ignored(world):
    world.trigger("Load")
    world.tick(HOUR)
    job = lose(world)
    assert not world.finish(job)
    assert not renew_lease(job.worker_id)
    assert (world.statuses("Load"), Attempt.objects.get().reason) == (["failed"], "worker_lost")


def test_a_worker_within_its_lease_keeps_its_attempts(world):
    world.trigger("Load")
    world.tick(HOUR)
    world.claim()
    fall_silent(50)
    tick_for(world, Ticker(LEASE), 11)
    assert world.statuses("Load") == ["running"]


@pytest.mark.parametrize(("idempotent", "attempts"), [(False, 2), (True, 5)])
def test_an_idempotent_pipeline_gets_three_lost_attempts_free(world, idempotent, attempts):
    world.trigger("Load", idempotent=idempotent, retry_count=1, retry_interval=SECOND / 2)
    world.tick(HOUR)
    while lose(world):
        world.tick(SECOND)
    assert (world.statuses("Load"), world.window("Load", 0).attempts) == (["failed"], attempts)


def test_after_an_outage_workers_get_time_to_renew_before_any_rescue(world):
    world.trigger("Load")
    world.tick(HOUR)
    job, ticker = world.claim(), Ticker(LEASE)
    tick_for(world, ticker, 20)
    world.traveller.shift(2 * LEASE)
    fall_silent(120)
    tick_for(world, ticker, 5)
    assert renew_lease(job.worker_id)
    tick_for(world, ticker, 20)
    assert world.finish(job)
