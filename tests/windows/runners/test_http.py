"""HTTP pipelines, against a real server on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from email.utils import format_datetime
from itertools import repeat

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
    monkeypatch.setattr(remote, "MIN_PAUSE", 0.01)
    monkeypatch.setattr(remote, "MAX_PAUSE", 0.01)
    monkeypatch.setattr(http, "REQUEST_SECONDS", 1)


def job_for(url, timeout=60):
    pipeline = Pipeline(
        remote={"url": f"{url}/jobs?key=k3y", "token_env": "JOB_TOKEN"}, timeout=timedelta(seconds=timeout)
    )
    window, parameters = Span(START, START + HOUR), {"limit": Parameter(3)}
    return Job(1, 1, 1, "Load", window, "run-1", 1, timezone.now(), pipeline, "Refresh", parameters)


def run(job, may_start=True, is_kept=True, on_start=lambda: None):
    return remote.run_remote(job, http.HttpService, lambda: may_start, lambda handle: on_start() or is_kept)


def time_out(job):
    job.interruption.request(job.timed_out())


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


def says(body, code=200, **headers):
    return code, headers, body if isinstance(body, str) else json.dumps(body)


HTML = {"Content-Type": "text/html"}
SIGN_IN = (200, HTML, '<html><form><input type="password"></form></html>')
ROWS = [{"status": "failed", "text": "x" * 100}] * 12_000  # more than is read at once

SUCCESSES = [
    (204,),
    (200, HTML, "Done"),
    says("3 rows loaded"),
    says([]),
    (200, {"Content-Type": "application/json"}, json.dumps(ROWS[:2])),
    says({"mean": float("nan")}),
    says({"rows": ROWS, "error": None, "errors": []}),
    says('\ufeff{"Status": "SUCCEEDED"}'),
    says({"status": "succeeded", "data": {"status": "in stock"}}),
    says("Failed: 0, loaded: 12"),
    says({"message": "Archived 3 cancelled orders"}),
    says("Processing complete, with no errors in error.log"),
    says({"rows": 3, "error": "none", "statusCode": 200, "exitCode": 0, "statusQueryGetUri": None}),
    says({"status": 201}, 201),
    says({"runtimeStatus": "Completed", "input": {"status": "pending"}}),
    says('{"status": "running"}\n{"status": "done"}\n'),
]
FAILURES = [
    *(says({"status": word, "why": "the reply"}) for word in ("failed", "error", "timedOut", "aborted", "FAILURE")),
    says({"output": ROWS, "runtimeStatus": "Failed"}),
    says({"runtimeStatus": "Failed"}, 500),
    says({"properties": {"provisioningState": "Failed"}}),
    says({"status": {"state": "FAILED"}}),
    says({"status": "completed", "conclusion": "failure"}),
    says({"success": False}),
    says({"result": "FAIL"}),
    says({"task_status": "FAILURE"}),
    says({"ready": True, "successful": False}),
    says([{"runtimeStatus": "Failed"}]),
    (200, {"Content-Type": "application/json"}, json.dumps(ROWS[:1])),
    says({"error": {"message": "the reply"}}),
    says("Error: the reply"),
    says("<job><status>Failed</status></job>"),
]
UNKNOWNS = [
    *(says({"status": word}) for word in ("processing", "the reply", None, 3, {"phase": "two"})),
    says({"status": "partial", "result": "done"}),
    says({"status": "running", "success": False, "error": "the last try failed"}),
    says({"done": False}),
    says({"ready": False, "successful": False}),
    says({"status": "executing", "success": False}),
    says({"data": {"attributes": {"status": "running"}}}),
    says({"executionState": "IN_PROGRESS"}),
    *(says(body) for body in ({"statusCode": 500}, {"exit_code": 1}, {"errorMessage": "the reply"})),
    *(says(body) for body in ("Job failed.", "Still running", {"message": "The load timed out"})),
    (200, {"Content-Type": "application/json"}, '"Job failed"'),
    (200, {"Content-Encoding": "compress"}, "x"),
    (200, HTML, "<html><title>Sign in to your account</title></html>"),
    says({"status": "ok"}, 202),
    says('{"status": "succeeded", "rows": [1, '),
    says("{" + '"a": {' * 5000),
    says('{"rows": ' + "9" * 5000 + "}"),
    (200, {"Content-Length": "999"}, "3 rows"),
    (200, {"Content-Encoding": "gzip"}, "3 rows"),
    (200, {"Content-Type": "application/json"}, "the reply"),
    SIGN_IN,
    (202,),
    (206,),
    (303,),
    (409,),
    (502,),
    says({"status": "error"}, 503),
    (504,),
    HANG_UP,
]


def outcomes_of_posts(answers):
    with JobService(POST=list(answers)) as service:
        outcomes = [run(job_for(service.url)) for _ in answers]
    assert len(service.requests) == len(answers)
    assert not any("the reply" in outcome.detail for outcome in outcomes)
    return [(outcome.status, outcome.reason) for outcome in outcomes]


def outcomes_of_polls(answers, post=ACCEPTED):
    """Each answer must end its job. One that did not would leave the jobs and the answers out of step."""
    with JobService(POST=[post], GET=list(answers), DELETE=[(204,)]) as service:
        outcomes = [run(job_for(service.url)) for _ in answers]
    assert service.count("GET") == len(answers)
    assert not any("the reply" in outcome.detail for outcome in outcomes)
    return [(outcome.status, outcome.reason) for outcome in outcomes]


def test_success_is_a_known_word_or_a_whole_answer_that_states_no_status():
    assert outcomes_of_posts(SUCCESSES) == outcomes_of_polls(SUCCESSES) == [("succeeded", "")] * len(SUCCESSES)
    assert outcomes_of_posts([(200, HTML, "<h1>3 rows</h1>")]) == [("succeeded", "")]


@pytest.mark.parametrize("envelope", [{"status": "ok"}, {"success": True}])
def test_ok_beside_a_status_that_is_not_understood_ends_a_post_but_not_a_poll(envelope):
    answer = says(envelope | {"data": {"state": "EXECUTING"}})
    assert outcomes_of_posts([answer]) == [("succeeded", "")]
    with JobService(POST=[ACCEPTED], GET=[answer, says({"status": "failed"})]) as service:
        assert run(job_for(service.url)).status == "failed"


def test_a_refusal_of_an_earlier_attempts_key_does_not_show_that_its_job_is_over():
    with JobService(POST=[(422,)]) as service:
        job = job_for(service.url)
        job.number = 2
        assert run(job).reason == "unanswered"
        job.known_failures = 1
        assert run(job).reason == "remote"


@pytest.mark.parametrize(
    ("after", "status"), [((204,), "failed"), ((404,), "failed"), (says({"status": "succeeded"}), "succeeded")]
)
def test_after_a_cancel_only_a_stated_success_counts_and_an_address_that_is_gone_is_the_end(after, status):
    with JobService(POST=[ACCEPTED], GET=[(202,), after], DELETE=[(202,)]) as service:
        outcome = run(job := job_for(service.url), on_start=lambda: time_out(job))
    assert (outcome.status, service.count("GET")) == (status, 2)


@pytest.mark.parametrize(
    ("poll", "status", "deletes"),
    [((405,), "succeeded", 0), (says({"status": "active"}), "failed", 0), (says({"status": "running"}), "failed", 1)],
)
def test_what_a_post_created_is_deleted_only_if_it_is_a_running_job(poll, status, deletes):
    with JobService(POST=[(201, {"Location": "/reports/1"})], GET=[poll], DELETE=[(204,)]) as service:
        outcome = run(job := job_for(service.url), on_start=lambda: time_out(job))
    assert (outcome.status, service.count("DELETE")) == (status, deletes)


def test_an_unknown_status_beside_an_address_that_cannot_be_read_is_no_success():
    with JobService(POST=[says({"status": "odd"}, 201, Location="/reports/1")], GET=[(405,)]) as service:
        assert run(job := job_for(service.url), on_start=lambda: time_out(job)).reason == "timeout"
    assert service.count("DELETE") == 0


def test_a_malformed_header_puts_neither_the_url_nor_the_answer_in_the_workers_log(caplog):
    with JobService(POST=[(200, {"X-Job": "1\r\nthe reply"})]) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert caplog.text == ""


def test_a_worker_that_picks_up_a_job_knows_that_its_cancel_was_taken():
    def keep(handle):
        handles.append(handle)
        time_out(first)
        if service.count("DELETE"):
            first.let_go.set()
        return True

    with JobService(POST=[ACCEPTED], GET=[(202,), (204,)], DELETE=[(202,)]) as service:
        first, second, handles = job_for(service.url), job_for(service.url, timeout=0), []
        assert remote.run_remote(first, http.HttpService, lambda: True, keep).reason == "worker_lost"
        second.handle = handles[-1]
        assert run(second) == second.timed_out()


def test_a_key_in_the_url_is_masked_where_an_error_page_repeats_it():
    with JobService(POST=[says("Cannot POST /hooks/x7Kq92mWp4Zt/jobs", 404)]) as service:
        run(job := job_for(f"{service.url}/hooks/x7Kq92mWp4Zt"))
    assert "Cannot POST /hooks/********/jobs" in log(job)


def test_a_job_that_is_said_to_have_failed_has_failed():
    assert outcomes_of_posts(FAILURES) == outcomes_of_polls(FAILURES) == [("failed", "remote")] * len(FAILURES)
    assert outcomes_of_posts([(500,), (404,)]) == [("failed", "remote")] * 2
    azure = [says({"error": {"code": "BadArgument"}}, 400), says({"error": {"code": "NoResponse"}}, 502)]
    assert outcomes_of_polls(azure) == [("failed", "remote")] * 2


def test_a_job_that_is_cancelled_there_is_cancelled():
    answers = [says({"status": "Canceled"}), says({"runtimeStatus": "Terminated"})]
    assert outcomes_of_polls(answers) == [("cancelled", "remote")] * 2


def test_an_unknown_answer_to_the_post_is_unanswered_and_is_not_sent_again():
    answers = [*UNKNOWNS, (307, {"Location": "/again"}), (202, {"Location": "ftp://127.0.0.1/1"})]
    assert outcomes_of_posts(answers) == [("failed", "unanswered")] * len(answers)
    assert outcomes_of_posts([(401,)]) == [("failed", "cannot_start")]


def test_an_unknown_answer_to_a_poll_ends_nothing():
    troubles = [(400,), (401,), (403,), (404,), (429,), (500,), says({"status": "error"}, 500), HANG]
    polls = [*UNKNOWNS, *troubles, (200, HTML, "<h1>Wait</h1>"), says("<!DOCTYPE html><p>status: ok"), (200,)]
    with JobService(POST=[ACCEPTED], GET=list(polls)) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert (service.count("POST"), service.count("GET")) == (1, len(polls))


@pytest.mark.parametrize(
    ("deleted", "is_confirmed"), [((204,), True), ((405,), False), (SIGN_IN, False), (says({"ok": False}), False)]
)
def test_a_job_that_stays_unknown_is_cancelled_at_its_time_out(deleted, is_confirmed):
    with JobService(POST=[ACCEPTED], GET=[says({"status": "odd"})], DELETE=[deleted]) as service:
        outcome = run(job := job_for(service.url), on_start=lambda: time_out(job))
    assert (outcome.reason, service.count("DELETE")) == ("timeout", 1)
    assert outcome.detail.endswith(remote.MAY_BE_RUNNING) != is_confirmed
    assert '200 (not understood) {"status": "odd"}' in log(job)


def test_an_answer_without_end_does_not_outlast_the_time_out():
    with JobService(POST=[ACCEPTED], GET=[(200, {}, repeat("." * 1000))], DELETE=[(204,)]) as service:
        assert run(job := job_for(service.url), on_start=lambda: time_out(job)).reason == "timeout"


def test_a_redirect_counts_only_by_where_it_leads():
    with JobService(GET=[SIGN_IN, (404,), says({"status": "failed"}), says("a,b\n1,2")]) as other:
        polls = [(302, {"Location": "/loop"})] * 7 + [(303, {"Location": f"{other.url}/result"})]
        with JobService(POST=[ACCEPTED], GET=polls) as service:
            assert (run(job_for(service.url)).status, other.count("GET")) == ("failed", 3)
            assert run(job_for(service.url)) == SUCCESS
    assert not any("Authorization" in request.headers for request in other.requests)


@pytest.mark.parametrize(("code", "header"), [(202, "Operation-Location"), (200, "Azure-AsyncOperation")])
def test_an_azure_status_monitor_goes_before_location_and_must_state_a_status(code, header):
    post = (code, {header: "/operations/1", "Location": "/result"})
    with JobService(POST=[post], GET=[says({}), says({"status": "Running"}), says({"status": "Failed"})]) as service:
        assert run(job_for(service.url)).status == "failed"
    assert [request.path for request in service.requests[1:]] == ["/operations/1"] * 3


@pytest.mark.parametrize(
    "post", [says({"status": "ok"}, 201, Location="/1"), says({"status": "queued"}, Location="/1")]
)
def test_a_job_that_was_only_created_is_followed_wherever_it_moves(post):
    with JobService(POST=[post], GET=[(202, {"Location": "/2"}), says({"status": "failed"})]) as service:
        assert run(job_for(service.url)).status == "failed"
    assert [request.path for request in service.requests[1:]] == ["/1", "/2"]


def test_a_durable_function_is_terminated_not_purged_and_its_key_stays_out_of_the_log():
    links = {"statusQueryGetUri": "/1?code=sysKey==", "terminatePostUri": "/1/terminate?reason={text}&code=sysKey=="}
    polls = [says({"runtimeStatus": "Running"}, 202), says({"runtimeStatus": "Terminated"})]
    with JobService(POST=[says(links, 202, Location=links["statusQueryGetUri"]), (202,)], GET=polls) as service:
        outcome = run(job := job_for(service.url), on_start=lambda: time_out(job))
    assert outcome == job.timed_out()
    assert service.requests[2][:2] == ("POST", "/1/terminate?reason=twmonitor&code=sysKey==")
    assert "sysKey" not in log(job)


def test_a_post_that_is_told_to_wait_is_sent_again_with_the_same_key():
    with JobService(POST=[(429,), (204,)]) as service:
        assert run(job_for(service.url)) == SUCCESS
    assert [request.headers["Idempotency-Key"] for request in service.requests] == ["run-1-1", "run-1-1"]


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
        assert future.result().detail == CANCELLED.detail + (remote.MAY_BE_RUNNING if post == HANG else "")
    assert service.count("DELETE") == (0 if post == HANG else 2)


def test_a_job_that_is_accepted_just_after_its_cancel_is_cancelled_too():
    def slow_body():
        wait_until(lambda: "Stopped waiting" in log(job))
        yield "{}"

    with JobService(POST=[(*ACCEPTED, slow_body())], DELETE=[(204,)]) as service, ThreadPoolExecutor() as threads:
        job = job_for(service.url)
        future = threads.submit(run, job)
        wait_until(lambda: service.count("POST"))
        job.interruption.request(CANCELLED)
        wait_until(lambda: service.count("DELETE"))
    assert future.result().status == "cancelled"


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
