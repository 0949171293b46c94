from dataclasses import replace
from datetime import timedelta

from tests.support.world import FAILURE, HOUR
from windows.engine.attempts import save_output, store_handle
from windows.models import Attempt, Event

INTERVAL = timedelta(seconds=30)


def test_a_failed_attempt_is_retried_after_the_interval_until_the_policy_runs_out(world):
    world.trigger("Load", retry_count=2, windows=1)
    world.tick(HOUR)
    for _ in range(2):
        world.finish(world.claim(), FAILURE)
        world.tick(INTERVAL / 2)
        assert world.statuses("Load") == ["retrying"]
        world.tick(INTERVAL / 2)
    world.finish(world.claim(), FAILURE)
    window = world.window("Load", 0)
    assert (window.status, window.reason, window.attempts) == ("failed", "exit_code", 3)
    assert list(Attempt.objects.values_list("run_id", "number").order_by("id")) == [
        (window.run_id, n) for n in (1, 2, 3)
    ]
    assert Event.objects.filter(kind="failed").count() == 1


def test_a_retrying_run_holds_no_slot(world):
    world.trigger("Load", retry_count=1, max_concurrency=1)
    world.tick(2 * HOUR)
    world.finish(world.claim(), FAILURE)
    assert world.statuses("Load") == ["retrying", "queued"]


def test_a_retry_with_no_interval_does_not_wait_for_a_tick(world):
    world.trigger("Load", retry_count=1, retry_interval=timedelta(0))
    world.tick(HOUR)
    world.finish(world.claim(), FAILURE)
    world.finish(world.claim())
    window = world.window("Load", 0)
    assert (window.status, window.detail, window.attempts) == ("succeeded", "", 2)


def test_a_rerun_gets_all_its_retries_again(world):
    world.trigger("Load", retry_count=1, retry_interval=timedelta(0))
    world.tick(HOUR)
    assert len(world.run_all(failing=[("Load", 0)])) == 2
    world.rerun("Load", 0)
    assert len(world.run_all(failing=[("Load", 0)])) == 2


def test_a_second_result_for_an_attempt_is_ignored(world):
    world.trigger("Load")
    world.tick(HOUR)
    job = world.claim()
    assert world.finish(job)
    assert not world.finish(job, FAILURE)
    assert world.statuses("Load") == ["succeeded"]


def test_nothing_of_a_job_is_written_on_another_attempt_that_was_given_its_id(world):
    world.trigger("Load")
    world.tick(HOUR)
    job = world.claim()
    lost = replace(job, token=job.token + 1)
    lost.output.write(b"from before the fail-over")
    save_output(lost)
    assert not store_handle(lost, "job-7")
    assert not world.finish(lost)
    assert list(Attempt.objects.values_list("status", "remote", "chunks")) == [("running", None, None)]
