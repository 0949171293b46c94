"""A remote job whose env_file is a pipe that nobody writes to."""

import os
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.job_service import JobService
from tests.support.world import HOUR, START
from windows.models import Pipeline
from windows.runners import http, remote
from windows.runners.job import CANCELLED, Job
from windows.timing import Span


@pytest.mark.parametrize(
    ("is_started", "seconds_left", "is_cancelled", "status", "reason", "may_be_running"),
    [
        (False, 0.1, False, "failed", "timeout", False),
        (False, 600, True, "cancelled", "", False),
        (True, -1, False, "failed", "worker_lost", False),  # left for a worker that can still cancel it
        (True, -601, False, "failed", "timeout", True),
        (True, 600, True, "cancelled", "", True),
    ],
)
def test_it_yields_to_the_time_out_and_a_cancel(
    tmp_path, monkeypatch, is_started, seconds_left, is_cancelled, status, reason, may_be_running
):
    monkeypatch.setattr(remote, "REQUEST_SECONDS", 0)
    monkeypatch.setattr(remote, "MAX_PAUSE", 0)
    os.mkfifo(path := tmp_path / "service.env")
    with JobService(POST=[(200,)]) as service:
        pipeline = Pipeline(remote={"url": service.url}, timeout=HOUR, env_file=str(path))
        started_at = timezone.now() - HOUR + timedelta(seconds=seconds_left)
        job = Job(1, 1, 1, "Load", Span(START, START + HOUR), "run-1", 1, started_at, pipeline, "Load", {})
        job.handle = service.url if is_started else ""
        if is_cancelled:
            job.interruption.request(CANCELLED)
        outcome = remote.run_remote(job, http.HttpService, lambda: True, lambda handle: True)
    assert (outcome.status, outcome.reason) == (status, reason)
    assert ("may still be running" in outcome.detail) == may_be_running
    assert f"{path} was still being read".encode() in job.output.unsaved()[0].data
    assert service.requests == []
