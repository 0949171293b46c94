"""A worker that is silent is not yet given up, and one that is proved dead is not waited for."""

import os
import signal
import sqlite3
import sys
from contextlib import closing, suppress

import psutil
import pytest
import requests

from tests.support.escapes import ESCAPES, escaped, kill_together
from tests.support.job_service import JobService
from tests.support.product import hour, is_gone, trigger
from tests.support.receiver import Receiver
from tests.support.servers import free_port
from tests.support.waiting import wait_until


def results(product):
    return {run["trigger"]: (run["status"], run["attempts"]) for run in product.runs()}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can prove a death.")
def test_a_restarted_worker_kills_what_its_predecessor_left_and_only_then_retries(product, postgres, redis):
    product.use(postgres, redis)
    command = f"if [ $TW_ATTEMPT = 2 ]; then touch retried; exit; fi; echo $PPID > parent; {ESCAPES}"
    product.define(trigger("Load"), Load={"command": command, "idempotent": True})
    first = product.spawn("drain")
    pids = escaped(product.folder)
    subreaper = psutil.Process(int((product.folder / "parent").read_text()))
    kill_together([psutil.Process(first.pid), subreaper.parent(), subreaper])
    first.wait()
    assert not is_gone(pids[-1])
    product.spawn("worker")  # with no scheduler, and a lease of 15 minutes
    wait_until((product.folder / "retried").exists)
    assert all(map(is_gone, pids))


def test_a_silent_workers_remote_job_is_adopted_while_its_command_runs_on(product, gate, postgres, redis):
    product.use(postgres, redis)
    product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    with JobService(POST=[(202, {"Location": "/jobs/1"})], GET=[(202,)]) as service:
        product.define(trigger("Remote"), trigger("Load"), Remote={"url": service.url}, Load=gate.command)
        product.spawn("scheduler")
        product.environment["TWMONITOR_LEASE_SECONDS"] = "16"  # its own lease counts, not the scheduler's
        silent = product.spawn("worker")
        pids = gate.pids()
        wait_until(lambda: service.count("GET"))
        silent.send_signal(signal.SIGSTOP)
        wait_until(lambda: product.query("SELECT 1 FROM windows_attempt WHERE adrift"))
        silent.send_signal(signal.SIGCONT)
        wait_until(lambda: "Picked up again" in product.run("logs", "Remote", hour(0)).stdout)
        assert not any(map(is_gone, pids))
        service.answers["GET"] = [(200,)]
        gate.open()
        wait_until(lambda: results(product) == {"Remote": ("succeeded", 1), "Load": ("succeeded", 1)})
    assert service.count("POST") == 1
    assert product.run("logs", "Remote", hour(0)).stdout.count("Picked up again") == 1


def test_on_sqlite_a_pause_longer_than_the_lease_kills_no_job_and_nobody_else_takes_it(product, gate):
    product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    product.define(trigger("Load"), Load={"command": gate.command, "idempotent": True})
    paused = product.spawn("drain")
    pids = gate.pids()
    other = product.spawn("drain")
    path = product.folder / "home" / "twmonitor.sqlite3"
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:

        def renewals():
            return database.execute("SELECT max(renewals) FROM windows_worker WHERE pid = ?", [other.pid]).fetchone()[0]

        wait_until(renewals)
        database.execute("BEGIN IMMEDIATE")  # so that it is not paused with the write lock
        everything = [*paused.descendants(), psutil.Process(paused.pid)]
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        database.execute("COMMIT")
        goal = renewals() + 7  # each is a fifth of the lease
        wait_until(lambda: renewals() >= goal)
    assert "has been silent" in other.output
    for process in everything:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    assert not any(map(is_gone, pids))
    gate.open()
    assert (paused.wait(30), other.wait(30)) == (0, 0)
    assert results(product) == {"Load": ("succeeded", 1)}


def test_a_write_lock_held_for_longer_than_the_lease_kills_no_job_and_is_alerted_with_its_holder(product, gate):
    with Receiver() as receiver:
        product.environment |= {"TWMONITOR_LEASE_SECONDS": "3", "TWMONITOR_ALERT_URLS": receiver.listen().url}
        product.define(trigger("Load"), Load=gate.command)
        port = free_port()
        product.spawn("up", "--port", port)
        pids = gate.pids()
        holder = f"Process {os.getpid()} (" if sys.platform == "linux" else "Another process"
        with closing(sqlite3.connect(product.folder / "home" / "twmonitor.sqlite3", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            wait_until(lambda: receiver.messages)
            assert holder in receiver.messages[0]["message"]
            wait_until(lambda: holder in requests.get(f"http://127.0.0.1:{port}/healthz", timeout=30).text)
        assert not any(map(is_gone, pids))
        wait_until(lambda: receiver.titles[:2] == ["The database is locked", "Cleared: The database is locked"])
        gate.open()
        wait_until(lambda: results(product) == {"Load": ("succeeded", 1)})
