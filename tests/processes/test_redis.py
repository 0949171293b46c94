"""Redis only makes starts quick. Nothing waits for it."""

import signal
from collections import Counter
from itertools import count

from tests.support.product import hour, trigger
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

NOTE = 'echo "$TW_WINDOW_START" >> trace'


def trace(product):
    path = product.folder / "trace"
    return Counter(path.read_text().split() if path.exists() else [])


def test_each_window_runs_once_under_a_flood_of_wake_ups_and_redis_keeps_nothing(product, postgres, redis):
    product.use(postgres, redis)
    product.define(trigger("Load", windows=60, maxConcurrency=5), Load=f"{NOTE}; sleep 0.1")
    client, heard = redis.client(), []
    drains = [product.spawn("drain", "--slots", 2) for _ in range(2)]

    def flood():
        heard.append(client.publish("twmonitor.wake.0", "again"))
        return all(drain.poll() is not None for drain in drains)

    wait_until(flood, timeout=60)
    assert [drain.returncode for drain in drains] == [0, 0]
    assert any(heard)
    assert trace(product) == {hour(index): 1 for index in range(60)}
    assert client.dbsize() == 0


def test_windows_run_while_redis_is_down_read_only_full_or_silent(product, postgres, redis):
    product.use(postgres, redis)
    client, sizes = redis.client(), count(1)

    def run_one_more():
        size = next(sizes)
        product.define(trigger("Load", windows=size), Load=NOTE)
        wait_until(lambda: trace(product) == {hour(index): 1 for index in range(size)})

    def have_said(words, times):
        wait_until(lambda: all(part.output.count(words) == times for part in parts), what=f"{words} {times} times")

    def about_redis():
        return "".join(line for line in product.run("status").stdout.splitlines() if "Redis cannot be reached" in line)

    with Proxy(redis.port) as proxy:
        product.environment["TWMONITOR_BROKER_URL"] = proxy.url(redis.url())
        redis.stop(signal.SIGKILL)
        parts = [product.spawn("scheduler"), product.spawn("worker")]
        run_one_more()
        have_said("Redis cannot be reached", 1)
        wait_until(lambda: all(f":{part.pid}" in about_redis() for part in parts))

        proxy.silence(new_too=True)
        redis.start()
        client.replicaof("127.0.0.1", redis.port)  # as the old primary is, during a fail-over
        client.config_set("maxmemory", 1)
        proxy.resume()
        have_said("Redis is back", 1)
        wait_until(lambda: not about_redis())
        run_one_more()
        wait_until(lambda: client.info("commandstats").get("cmdstat_publish", {}).get("calls"))

        proxy.silence(new_too=True)
        run_one_more()
        have_said("Redis cannot be reached", 2)
        proxy.resume()
        have_said("Redis is back", 2)
    assert not any("Traceback" in part.output for part in parts)


def test_a_wake_up_starts_a_job_on_a_worker_that_is_not_looking(product, postgres, redis, altered):
    product.use(postgres, redis)
    product.define(trigger("Load"))
    worker = altered("twmonitor.services.engine.POLL_SECONDS = 3600", "worker")
    worker.wait_for("The worker is running")
    product.spawn("scheduler")
    worker.wait_for("attempt 1 succeeded")
