"""HTTP pipelines, against a real server on loopback."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from tests.support.job_service import HANG, HANG_UP, JobService
from tests.support.servers import free_port
from tests.support.waiting import wait_until
from tests.support.world import HOUR, START
from windows.definitions.parameters import Parameter
from windows.models import Pipeline
from windows.runners import http, remote
from windows.runners.job import CANCELLED, SUCCESS, Job
from windows.timing import Span

ACCEPTED = (202, {"Location": "/jobs/1"})
TOKEN = "tok-3n-value"


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setenv("JOB_TOKEN", TOKEN)
    monkeypatch.setattr(remote, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(http, "REQUEST_SECONDS", 1)


def job_for(url, timeout=60):
    pipeline = Pipeline(
        remote={"url": f"{url}/jobs?key=k3y", "token_env": "JOB_TOKEN"}, timeout=timedelta(seconds=timeout)
    )
    window, parameters = Span(START, START + HOUR), {"limit": Parameter(3)}
    return Job(1, 1, 1, "Load", window, "run-1", 2, timezone.now(), pipeline, "Refresh", parameters)


def run(job, may_start=True, is_kept=True):
    return remote.run_remote(job, http.HttpService, lambda: may_start, lambda handle: is_kept)


def log(job):
    return b"".join(chunk.data for chunk in job.output.unsaved()).decode()


def test_the_post_carries_the_window_a_key_and_the_token_and_the_log_holds_no_secret():
    with JobService(POST=[(200, {}, f"you sent {TOKEN}")]) as service:
        assert run(job := job_for(service.url)) == SUCCESS
    [request] = service.requests
    assert (request.headers["Idempotency-Key"], request.headers["Authorization"]) == ("run-1-1", f"Bearer {TOKEN}")
    assert request.body.items() >= {"window_start": "2026-03-01T00:00:00Z", "parameters": {"limit": 3}}.items()
    assert "200 you sent ********" in log(job)
    assert "k3y" not in log(job)


@pytest.mark.parametrize("answer", [(500, {}, "the reply"), (503,), (404,), (307, {"Location": "/again"}), HANG_UP])
def test_a_post_that_fails_is_never_sent_again(answer):
    with JobService(POST=[answer, (200,)]) as service:
        outcome = run(job_for(service.url))
    assert (outcome.status, outcome.reason, len(service.requests)) == (
        "failed",
        "unanswered" if answer == HANG_UP else "remote",
        1,
    )
    assert "the reply" not in outcome.detail


def test_a_post_that_is_told_to_wait_is_sent_again_with_the_same_key():
    with JobService(POST=[(429,), (204,)]) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert [request.headers["Idempotency-Key"] for request in service.requests] == ["run-1-1", "run-1-1"]


def test_polling_rides_out_every_passing_trouble():
    polls = [(202,), (429,), (503,), (500,), HANG, HANG_UP, (200, {}, '{"status": "In Progress"}'), (200, {}, "[]")]
    with JobService(POST=[ACCEPTED], GET=list(polls)) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert (service.count("POST"), service.count("GET")) == (1, len(polls))


@pytest.mark.parametrize(
    ("answer", "status"), [((200, {}, '{"status": "Failed"}'), "failed"), ((404,), "failed"), ((303,), "succeeded")]
)
def test_the_status_address_says_how_the_job_ended(answer, status):
    with JobService(POST=[ACCEPTED], GET=[answer]) as service:
        assert run(job_for(service.url)).status == status


def test_retry_after_is_honoured_as_seconds_or_a_date():
    with JobService(
        POST=[(202, {"Location": "/jobs/1", "Retry-After": "3000"})], GET=[(202,)], DELETE=[(204,)]
    ) as service:
        assert run(job_for(service.url, timeout=1.2)).reason == "timeout"
    assert [request.method for request in service.requests] == ["POST", "GET", "DELETE"]
    assert remote.retry_after(format_datetime(timezone.now() + HOUR, usegmt=True)).seconds == pytest.approx(
        3600, abs=60
    )
    assert remote.retry_after("soon").seconds is None


def test_the_token_goes_only_to_the_configured_origin():
    with JobService(GET=[(200,)]) as other, JobService(POST=[(202, {"Location": f"{other.url}/1"})]) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert "Authorization" not in other.requests[0].headers


def test_a_post_that_hangs_times_out():
    with JobService(POST=[HANG]) as service:
        assert run(job_for(service.url, timeout=0.3)).reason == "timeout"


@pytest.mark.parametrize("post", [HANG, ACCEPTED])
def test_a_cancel_is_passed_on_if_there_is_an_address_to_send_it_to(post):
    with JobService(POST=[post], GET=[(202,)], DELETE=[(503,), (204,)]) as service, ThreadPoolExecutor() as threads:
        future = threads.submit(run, job := job_for(service.url))
        wait_until(lambda: service.count("POST" if post == HANG else "GET"))
        job.interruption.request(CANCELLED)
        assert future.result() == CANCELLED
    assert service.count("DELETE") == (0 if post == HANG else 2)


def test_nothing_is_sent_without_a_lease_or_a_token(monkeypatch):
    with JobService(POST=[(200,)]) as service:
        assert run(job_for(service.url), may_start=False).reason == "not_started"
        monkeypatch.delenv("JOB_TOKEN")
        assert "JOB_TOKEN is not set" in run(job_for(service.url)).detail
    assert service.requests == []


def test_a_job_whose_attempt_was_lost_as_it_started_is_cancelled():
    with JobService(POST=[ACCEPTED], DELETE=[(429,), (204,)]) as service:
        run(job_for(service.url), is_kept=False)
    assert service.count("DELETE") == 2


def test_a_service_that_is_down_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    outcome = run(job_for(url))
    assert (outcome.reason, outcome.detail) == ("cannot_start", f"Could not connect to {url}.")
