from tests.support.factory import ADF
from tests.support.product import hour, trigger
from tests.support.waiting import wait_until


def test_a_worker_killed_in_mid_poll_starts_no_second_run(product, factory):
    product.environment |= factory.environment | {"TWMONITOR_LEASE_SECONDS": "4"}
    factory.pipelines, factory.statuses = {"Load"}, ["InProgress"]
    retried = trigger("Load", retryPolicy={"count": 3, "intervalInSeconds": 0})
    product.define(retried, Load={f"adf.{key}": value for key, value in ADF.items()})
    first = product.spawn("drain")
    wait_until(lambda: "poll" in factory.calls)
    first.kill()
    first.wait()
    factory.statuses = ["Succeeded"]
    product.run("drain")
    [run_id] = factory.runs
    assert [run["attempts"] for run in product.runs()] == [1]
    assert f"Run {run_id}: Succeeded" in product.run("logs", "Load", hour(0)).stdout
