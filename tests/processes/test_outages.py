"""The broker or the database goes away, and all resumes unaided."""

import resource
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import psutil
import pytest

from tests.support.product import hour, is_gone, trigger
from tests.support.waiting import wait_until

NOTE = 'echo "$TW_WINDOW_START" >> trace'


def trace(product):
    path = product.folder / "trace"
    return Counter(path.read_text().split() if path.exists() else [])


def has_succeeded_once(product):
    return [(run["status"], run["attempts"]) for run in product.runs()] == [("succeeded", 1)]


def test_each_window_runs_once_when_every_message_comes_six_times(product, postgres, redis):
    product.use(postgres, redis)
    product.define(trigger("Load", windows=60, maxConcurrency=5), Load=f"{NOTE}; sleep 0.1")
    client, repeated = redis.client(), set()

    def repeat(message):
        if message["data"] not in repeated:
            repeated.add(message["data"])
            for _ in range(5):
                client.publish(message["channel"], message["data"])

    listener = client.pubsub()
    listener.psubscribe(**{"*": repeat})
    thread = listener.run_in_thread(sleep_time=0.1)
    drains = [product.spawn("drain", "--slots", 2) for _ in range(2)]
    codes = [drain.wait(60) for drain in drains]
    thread.stop()
    thread.join()
    assert codes == [0, 0]
    assert any(b"wake" in message for message in repeated)
    assert trace(product) == {hour(index): 1 for index in range(60)}


def test_work_resumes_after_redis_was_late_emptied_and_restarted(product, postgres, redis):
    product.use(postgres, redis)

    def add_a_window():
        count = len(trace(product)) + 1
        product.define(trigger("Load", windows=count), Load=NOTE)
        return lambda: trace(product) == {hour(index): 1 for index in range(count)}

    redis.stop()
    has_run = add_a_window()
    parts = [product.spawn("scheduler"), product.spawn("worker")]
    for part in parts:
        part.wait_for("Redis cannot be reached")
    redis.start()
    wait_until(has_run)

    redis.client().flushall()
    wait_until(add_a_window())

    redis.stop(signal.SIGKILL)
    has_run = add_a_window()
    wait_until(lambda: all(part.output.count("Redis cannot be reached") == 2 for part in parts))
    redis.start()
    wait_until(has_run)
    assert not any("Traceback" in part.output for part in parts)


def test_nothing_piles_up_in_redis_while_workers_are_down(product, postgres, redis):
    product.use(postgres, redis)
    product.define(trigger("Load", windows=10))
    client = redis.client()
    product.spawn("scheduler")
    wait_until(lambda: client.info("commandstats").get("cmdstat_publish", {}).get("calls", 0) > 8)
    assert [key for key in client.scan_iter() if client.type(key) != b"set"] == []
    assert all(client.scard(key) <= 1 for key in client.scan_iter())


def test_a_job_that_ends_while_postgresql_is_down_is_not_killed_and_gets_its_result(product, gate, own_postgres, redis):
    product.use(own_postgres, redis)
    product.define(trigger("Load"), Load=gate.command)
    parts = [product.spawn("scheduler"), product.spawn("worker")]
    pids = gate.pids()
    own_postgres.stop(signal.SIGQUIT)
    for part in parts:
        part.wait_for("cannot use the database")
    assert not any(map(is_gone, pids))
    gate.open()
    wait_until(lambda: all(map(is_gone, pids)))
    own_postgres.start()
    wait_until(lambda: has_succeeded_once(product))
    assert product.run("logs", "Load", hour(0)).stdout == "finished\n"
    product.define(trigger("Load", windows=2), Load=NOTE)
    wait_until(lambda: trace(product))
    assert not any("Traceback" in part.output for part in parts)


def test_a_result_waits_while_another_program_holds_sqlite(product, gate):
    product.environment["TWMONITOR_LEASE_SECONDS"] = "9"
    product.define(trigger("Load"), Load=gate.command)
    drain = product.spawn("drain")
    gate.pids()
    with closing(sqlite3.connect(product.folder / "home" / "twmonitor.sqlite3", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        gate.open()
        drain.wait_for("database is locked")
    assert drain.wait(30) == 0
    assert has_succeeded_once(product)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can change another process's limits.")
def test_a_result_waits_while_sqlite_cannot_write_to_its_disk(product, gate):
    product.define(trigger("Load"), Load=gate.command)
    drain = product.spawn("drain")
    pids = gate.pids()
    # Room for what the process prints, but not for another page of the write-ahead log.
    process = psutil.Process(drain.pid)
    process.rlimit(resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
    gate.open()
    wait_until(lambda: all(map(is_gone, pids)))
    drain.wait_for("The worker cannot use the database")
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert drain.wait(30) == 0
    assert has_succeeded_once(product)
