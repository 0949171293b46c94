"""A remote job outlives its worker."""

import signal

import pytest

from tests.support.job_service import JobService
from tests.support.product import hour, trigger
from tests.support.waiting import wait_until


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_next_worker_picks_the_same_job_up_with_the_settings_that_it_started_with(product, how):
    product.environment |= {"TWMONITOR_LEASE_SECONDS": "4", "JOB_TOKEN": "tok-3n-value"}
    with JobService(POST=[(202, {"Location": "/jobs/1"})], GET=[(202,)]) as service:
        triggers = [trigger("Load", retryPolicy={"count": 3, "intervalInSeconds": 0}), trigger("Report", "Load")]
        product.define(*triggers, Load={"url": service.url, "token_env": "JOB_TOKEN"}, Report="env")
        first = product.spawn("drain")
        wait_until(lambda: service.count("GET"))
        first.send_signal(how)
        first.wait(30)
        product.define(*triggers, Load={"url": f"{service.url}/new", "token_env": "JOB_TOKEN"}, Report="env")
        service.answers["GET"] = [(200,)]
        product.run("drain")
    assert service.count("POST") == 1
    assert service.requests[-1].headers["Authorization"] == "Bearer tok-3n-value"
    assert [run["attempts"] for run in product.runs()] == [1, 1]
    assert "Picked up again" in product.run("logs", "Load", hour(0)).stdout
    assert "JOB_TOKEN" not in product.run("logs", "Report", hour(0)).stdout
