"""Real jobs under a real guardian."""

import os
import socket
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil
import pytest

from tests.support.product import is_gone
from tests.support.waiting import wait_until
from tests.support.world import HOUR, START
from windows.models import Pipeline
from windows.runners.command import run_command
from windows.runners.job import CANCELLED, SUCCESS, Job
from windows.runners.output import HEAD, TAIL
from windows.runners.spawner import Spawner
from windows.timing import Span

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets the guardian adopt orphans.")

LEASE = 1
FAMILY = "sleep 600 & echo $$ $! > pids; "


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.spawner = Spawner(os.environ)
        self.spawner.renew(LEASE, time.monotonic() + 600)
        self.threads = ThreadPoolExecutor()

    def start(self, command, timeout=600, workdir=None, **settings):
        pipeline = Pipeline(
            command=command, workdir=str(workdir or self.folder), timeout=timedelta(seconds=timeout), **settings
        )
        self.job = Job(
            1, LEASE, 1, "Load", Span(START, START + HOUR), f"run-{id(pipeline)}", 1, START, pipeline, "Load", {}
        )
        return self.threads.submit(run_command, self.job, self.spawner)

    def run(self, command, **options):
        return self.start(command, **options).result()

    @property
    def output(self):
        return b"".join(chunk.data for chunk in self.job.output.unsaved())

    def pids(self):
        path = self.folder / "pids"
        return [int(pid) for pid in wait_until(lambda: path.exists() and path.read_text().split())]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.spawner.close()


def test_both_streams_are_captured_in_order(bench):
    assert bench.run("echo one; echo two >&2; echo three") == SUCCESS
    assert bench.output == b"one\ntwo\nthree\n"


def test_a_list_runs_without_a_shell(bench):
    bench.run(["echo", "$TW_TRIGGER"])
    assert bench.output == b"$TW_TRIGGER\n"


@pytest.mark.parametrize(("command", "detail"), [("exit 3", "code 3"), ("kill -9 $$", "signal 9")])
def test_a_failure_says_how_the_job_ended(bench, command, detail):
    outcome = bench.run(command)
    assert (outcome.status, outcome.reason) == ("failed", "exit_code")
    assert detail in outcome.detail


def test_a_job_that_times_out_is_gone_with_all_its_children_when_its_outcome_is_known(bench):
    outcome = bench.run(FAMILY + "wait", timeout=0.5)
    assert outcome.reason == "timeout"
    assert all(map(is_gone, bench.pids()))


def test_a_cancelled_job_may_clean_up_and_is_cancelled_whatever_it_exits_with(bench):
    future = bench.start("trap 'echo tidied; exit 0' TERM; " + FAMILY + "wait")
    pids = bench.pids()
    bench.job.interruption.request(CANCELLED)
    assert future.result() == CANCELLED
    assert bench.output == b"tidied\n"
    assert all(map(is_gone, pids))


def test_a_job_that_ignores_sigterm_is_killed(bench):
    future = bench.start("trap '' TERM; " + FAMILY + "wait")
    pids = bench.pids()
    bench.job.interruption.request(CANCELLED)
    assert future.result() == CANCELLED
    assert all(map(is_gone, pids))


@pytest.mark.parametrize("detached", ["", pytest.param("setsid", marks=linux_only)])
def test_a_background_child_neither_holds_the_attempt_open_nor_outlives_it(bench, detached):
    assert bench.run(f"{detached} sleep 600 & echo $! > pids; echo done") == SUCCESS
    assert bench.output == b"done\n"
    assert all(map(is_gone, bench.pids()))


def test_reading_standard_input_finds_its_end(bench):
    assert bench.run("cat") == SUCCESS


def test_a_missing_program_or_folder_is_named_with_the_host(bench):
    program, folder = bench.run(["no-such-program"]), bench.run("true", workdir="/no/such/folder")
    assert (program.reason, folder.reason) == ("cannot_start", "cannot_start")
    assert f"{socket.gethostname()}: No such file or directory: no-such-program" in program.detail
    assert "/no/such/folder" in folder.detail


def test_two_gigabytes_of_output_leave_their_head_and_tail_in_bounded_memory(bench):
    tracemalloc.start()
    bench.run("echo first; head -c 2000000000 /dev/zero; echo last")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000
    assert len(bench.output) == HEAD + TAIL
    assert bench.output.strip(b"\n").replace(b"\0", b"") == b"first\nlast"


def test_jobs_are_killed_when_the_lease_runs_out(bench):
    future = bench.start(FAMILY + "wait")
    pids = bench.pids()
    bench.spawner.renew(LEASE, time.monotonic())
    assert future.result().reason == "worker_lost"
    assert all(map(is_gone, pids))


def test_a_job_claimed_under_an_earlier_lease_never_starts(bench):
    bench.spawner.renew(LEASE + 1, time.monotonic() + 600)
    assert bench.run("touch started").reason == "not_started"
    assert not (bench.folder / "started").exists()


def test_if_the_guardian_is_killed_its_jobs_die_and_another_takes_its_place(bench):
    future = bench.start(FAMILY + "wait")
    pids = bench.pids()
    psutil.Process(pids[0]).parent().kill()
    assert future.result().reason == "worker_lost"
    assert all(map(is_gone, pids))
    assert bench.run("true") == SUCCESS


def test_an_env_file_reaches_its_own_job_only_and_its_values_never_reach_the_log(bench):
    path = bench.folder / "erp.env"
    path.write_bytes(b'\xef\xbb\xbf# The ERP\r\nexport TOKEN="s3cr3t $value"\r\nTW_TRIGGER=Other\r\nRETRIES=1\r\n')
    split = 'printf "%.4s" "$TOKEN"; until [ -e seen ]; do sleep 0.01; done; echo "${TOKEN#????} $TW_TRIGGER $RETRIES"'
    future = bench.start(f"echo first; {split}", env_file=str(path))
    wait_until(lambda: bench.output == b"first\n")
    (bench.folder / "seen").touch()
    assert future.result() == SUCCESS
    assert bench.output == b"first\n******** Load 1\n"
    bench.run('echo "[$TOKEN]"')
    assert bench.output == b"[]\n"


@pytest.mark.parametrize(
    ("text", "said"), [(None, "No such file"), ('A=1\n\nB="hunter2\n', "line 3"), ("hunter2", "line 1")]
)
def test_a_missing_or_broken_env_file_is_named_with_the_host_but_not_quoted(bench, text, said):
    path = bench.folder / "erp.env"
    if text:
        path.write_text(text)
    detail = bench.run("true", env_file=str(path)).detail
    assert all(part in detail for part in (socket.gethostname(), str(path), said))
    assert "hunter2" not in detail
