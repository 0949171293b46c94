"""The database goes away, and all resumes unaided."""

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
    assert not any("can use the database again" in part.output for part in parts)
    own_postgres.start()
    wait_until(lambda: has_succeeded_once(product))
    parts[0].wait_for("The scheduler can use the database again")
    parts[1].wait_for("The worker can use the database again")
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
