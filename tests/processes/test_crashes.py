"""Workers that are killed, frozen or told to stop."""

import os
import signal
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from tests.support.escapes import ESCAPES, escaped, kill_together
from tests.support.product import hour, is_gone, trigger
from tests.support.waiting import wait_until
from windows.runners.processes import any_process_remains


def result(product):
    [run] = product.runs()
    return run["status"], run["reason"], run["attempts"]


def test_a_killed_workers_job_dies_and_fails_unless_it_may_be_retried(product, gate):
    if sys.platform != "linux":  # where its death cannot be proved
        product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    product.define(trigger("Load"), Load=gate.command)
    drain = product.spawn("drain")
    pids = gate.pids()
    drain.kill()
    wait_until(lambda: all(map(is_gone, pids)))
    product.run("drain", code=1, timeout=45)
    assert result(product) == ("failed", "worker_lost", 1)
    assert not any((product.folder / "home" / "workers").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has subreapers.")
@pytest.mark.parametrize("survivor", ["subreaper", "guardian", None])
def test_a_job_dies_with_its_worker_and_what_escapes_when_all_are_killed_can_be_found(product, survivor):
    product.define(trigger("Load"), Load="echo $PPID $TW_RUN_ID > parent; " + ESCAPES)
    drain = product.spawn("drain")
    plain, *others = escaped(product.folder)
    parent, run_id = (product.folder / "parent").read_text().split()
    subreaper = psutil.Process(int(parent))
    with closing(sqlite3.connect(next((product.folder / "home").glob("*.sqlite3")))) as database:
        [(lease,)] = database.execute("select id from windows_worker")
    assert any_process_remains(lease, [])
    assert any_process_remains(0, [run_id])
    processes = {"worker": psutil.Process(drain.pid), "guardian": subreaper.parent(), "subreaper": subreaper}
    kill_together([process for name, process in processes.items() if name != survivor])
    wait_until(lambda: is_gone(plain))
    if not survivor:
        for pid in others:  # the last has neither our session nor our environment
            assert any_process_remains(lease, [run_id])
            os.killpg(os.getpgid(pid), signal.SIGKILL)
            wait_until(lambda pid=pid: is_gone(pid))
    wait_until(lambda: not any_process_remains(lease, [run_id]))
    assert all(map(is_gone, others))


def test_a_frozen_workers_job_is_gone_before_its_retry_and_the_worker_returns_to_work(product, gate, postgres, redis):
    product.use(postgres, redis)
    product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    product.define(trigger("Load"), Load={"command": gate.command, "idempotent": True})
    product.spawn("scheduler")
    frozen = product.spawn("worker")
    pids = gate.pids()
    frozen.send_signal(signal.SIGSTOP)
    other = product.spawn("worker")
    gate.pids(attempt=2)
    assert all(map(is_gone, pids))
    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for("Taking a new one")
    other.kill()
    gate.pids(attempt=3)
    gate.open()
    wait_until(lambda: result(product) == ("succeeded", None, 3))


def test_on_sqlite_a_frozen_worker_is_killed(product, gate):
    product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    product.define(trigger("Load"), Load=gate.command)
    drain = product.spawn("drain")
    pids = gate.pids()
    drain.send_signal(signal.SIGSTOP)
    assert drain.wait(30) == -signal.SIGKILL
    wait_until(lambda: all(map(is_gone, pids)))


def test_sigterm_claims_nothing_more_and_waits_for_the_running_job(product, gate):
    product.define(trigger("Load", windows=2), Load=gate.command)
    up = product.spawn("up", "--port", 0, "--slots", 1)
    gate.pids()
    up.terminate()
    up.wait_for("Waiting for 1 running job")
    gate.open()
    assert up.wait(30) == 0
    assert sorted(run["status"] for run in product.runs()) == ["queued", "succeeded"]


@pytest.mark.parametrize("options", [(), ("--stop-timeout", 0.2)], ids=["a second signal", "a time limit"])
def test_a_stop_that_cannot_wait_ends_the_job_and_records_it(product, gate, options):
    product.define(trigger("Load"), Load=gate.command)
    up = product.spawn("up", "--port", 0, *options)
    pids = gate.pids()
    up.terminate()
    up.wait_for("Waiting")
    if not options:
        up.terminate()
    assert up.wait(30) == 0
    assert all(map(is_gone, pids))
    assert result(product) == ("failed", "worker_lost", 1)


def test_a_timed_out_jobs_children_are_gone_before_its_retry_starts(product):
    lingering = '(trap "" TERM; exec sleep 2) & echo $! > child; wait'
    command = f"if [ $TW_ATTEMPT = 1 ]; then {lingering}; else ! kill -0 $(cat child); fi"
    retry = {"count": 1, "intervalInSeconds": 0}
    product.define(trigger("Load", retryPolicy=retry), Load={"command": command, "timeout": "00:00:01"})
    product.run("drain")
    assert result(product) == ("succeeded", None, 2)


def test_a_cancel_from_another_process_ends_the_job_and_a_live_log_can_be_read_first(product, gate):
    product.define(trigger("Load"), Load=f"echo working; {gate.command}")
    drain = product.spawn("drain")
    pids = gate.pids()
    wait_until(lambda: product.run("logs", "Load", hour(0)).stdout == "working\n")
    product.run("cancel", "Load", hour(0), "--yes")
    assert drain.wait(30) == 1
    assert all(map(is_gone, pids))
    assert result(product) == ("cancelled", None, 1)
