import os
import subprocess
import sys
from datetime import timedelta

import pytest
from django.db.models import F

from tests.support.world import FAILURE, HOUR
from windows.engine import leases, liveness
from windows.engine.attempts import adopt, store_handle
from windows.engine.leases import LeaseMonitor, renew_lease
from windows.engine.scheduler import SchedulerLoop
from windows.models import Attempt, Worker
from windows.runners import processes
from windows.runners.processes import mark_with_lease

SECOND = timedelta(seconds=1)


@pytest.fixture
def several_machines(monkeypatch):
    """PostgreSQL's rules for leases, on either database."""
    for module in (leases, liveness):
        monkeypatch.setattr(module, "is_embedded", lambda: False)


@pytest.fixture
def one_machine(monkeypatch):
    for module in (leases, liveness):
        monkeypatch.setattr(module, "is_embedded", lambda: True)


@pytest.fixture
def job(world):
    world.trigger("Load", windows=1)
    world.tick(HOUR)
    return world.claim()


class Watcher:
    """A `LeaseMonitor` on a monotonic clock that the test moves. The world's workers have a lease of 60 seconds."""

    def __init__(self, world):
        Worker.objects.update(pid_namespace="pid:[1]")  # or they are this process, and known to be alive
        self.world, self.leases, self.seconds = world, LeaseMonitor(), 0
        self.look()

    def look(self):
        self.leases.look(lambda: self.seconds)

    def watch(self, seconds):
        for _ in range(seconds // 5):
            self.seconds += 5
            self.look()
        self.world.tick()


def lose(world):
    """Claim a run as a new worker that then dies, and rescue it."""
    job = world.claim(world.new_worker())
    Watcher(world).watch(60)
    return job


def test_a_worker_that_dies_between_claiming_and_starting_frees_its_slot(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(2 * HOUR)
    lose(world)
    assert world.statuses("Load") == ["failed", "queued"]
    assert world.window("Load", 0).reason == "worker_lost"


def test_success_reported_after_the_rescue_is_ignored(world):
    world.trigger("Load")
    world.tick(HOUR)
    job = lose(world)
    assert not world.finish(job)
    assert not renew_lease(job.worker_id)
    assert (world.statuses("Load"), Attempt.objects.get().reason) == (["failed"], "worker_lost")


def test_a_lease_ends_only_when_it_has_been_watched_unrenewed_for_its_own_length(world, several_machines):
    world.trigger("Load")
    world.tick(2 * HOUR)
    short, long = world.claim(), world.claim(world.new_worker())
    Worker.objects.filter(pk=long.worker_id).update(lease=90 * SECOND)
    Worker.objects.update(seen_at=F("seen_at") - HOUR)  # as after a step of the database's clock
    watcher = Watcher(world)
    watcher.watch(55)
    assert renew_lease(short.worker_id)
    watcher.watch(30)
    assert world.statuses("Load") == ["running", "running"]
    watcher.watch(5)
    assert world.statuses("Load") == ["running", "failed"]
    watcher.watch(25)
    assert world.statuses("Load") == ["running", "failed"]
    watcher.watch(5)
    assert world.statuses("Load") == ["failed", "failed"]


@pytest.mark.parametrize(("idempotent", "attempts"), [(False, 2), (True, 5)])
def test_an_idempotent_pipeline_gets_three_lost_attempts_free(world, idempotent, attempts):
    world.trigger("Load", idempotent=idempotent, retry_count=1, retry_interval=SECOND / 2)
    world.tick(HOUR)
    while lose(world):
        world.tick(SECOND)
    assert (world.statuses("Load"), world.window("Load", 0).attempts) == (["failed"], attempts)


def test_an_outage_of_the_watcher_does_not_count_against_a_lease(world):
    world.trigger("Load")
    world.tick(HOUR)
    job, watcher = world.claim(), Watcher(world)
    watcher.seconds += 600
    watcher.watch(10)
    assert not Worker.objects.get().silent
    assert world.finish(job)


def test_a_step_back_does_not_lengthen_the_wait_for_a_retry(world):
    world.trigger("Load", retry_count=1, windows=1)
    ticker = SchedulerLoop()
    world.traveller.shift(3 * HOUR)
    ticker.tick()
    world.finish(world.claim(), FAILURE)
    world.traveller.shift(-HOUR)
    ticker.tick()
    world.tick(29 * SECOND)
    assert world.statuses("Load") == ["retrying"]
    world.tick(SECOND)
    assert world.statuses("Load") == ["queued"]


def test_a_worker_last_seen_in_the_future_is_not_live(world):
    assert Worker.live().exists()
    Worker.objects.update(seen_at=F("seen_at") + HOUR)
    assert not Worker.live().exists()


def test_a_silent_worker_keeps_its_commands_and_loses_its_remote_jobs(world, several_machines):
    world.trigger("Load")
    world.tick(2 * HOUR)
    command, remote = world.claim(), world.claim()
    store_handle(remote, "job-7")
    Worker.objects.update(lease=900 * SECOND)
    watcher = Watcher(world)
    watcher.watch(55)
    assert not Worker.objects.get().silent
    watcher.watch(5)
    assert Worker.objects.get().silent
    assert adopt(command.worker_id, ["default"], skipped_tokens=[remote.token]) is None
    assert adopt(world.new_worker().worker_id, ["default"]).handle == "job-7"
    assert renew_lease(command.worker_id)
    assert not Worker.objects.filter(silent=True).exists()
    assert world.finish(command)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can prove a death.")
@pytest.mark.parametrize(
    ("rules", "row", "status"),
    [
        ("several_machines", {}, "running"),
        ("several_machines", {"pid_started": 1}, "failed"),
        ("several_machines", {"pid_started": 1, "pid_namespace": "pid:[1]"}, "running"),
        ("several_machines", {"pid_started": 1, "boot_id": "another"}, "running"),
        ("one_machine", {"pid_started": 1, "pid_namespace": "pid:[1]"}, "running"),
        ("one_machine", {"boot_id": "another"}, "failed"),
    ],
    ids=["alive", "pid reused", "another container", "another machine", "embedded container", "embedded reboot"],
)
def test_only_a_proved_death_ends_a_lease_early(world, job, request, rules, row, status):
    request.getfixturevalue(rules)
    watcher = Watcher(world)
    Worker.objects.update(**liveness.this_process() | row)
    watcher.watch(5)
    assert world.statuses("Load") == [status]


def test_on_sqlite_a_worker_in_another_container_keeps_its_lease_while_it_holds_its_lock(
    world, job, one_machine, monkeypatch, tmp_path
):
    monkeypatch.setattr(liveness, "_lock_path", lambda worker_id: tmp_path / f"{worker_id}.lock")
    watcher = Watcher(world)
    with liveness.holding_lock(job.worker_id):
        watcher.watch(120)
    watcher.watch(25)
    assert world.statuses("Load") == ["running"]
    watcher.watch(5)
    assert world.statuses("Load") == ["failed"]


@pytest.fixture
def marked(job):
    """A process of the job."""
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, start_new_session=True, preexec_fn=lambda: mark_with_lease(job.worker_id)
    ) as process:
        yield process


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux marks processes.")
def test_a_job_whose_worker_and_guardian_are_frozen_here_is_killed_before_it_is_lost(world, marked, several_machines):
    watcher = Watcher(world)
    Worker.objects.update(**liveness.this_process())
    watcher.watch(55)
    assert marked.poll() is None
    watcher.watch(5)
    assert world.statuses("Load") == ["running"]
    marked.wait(30)
    watcher.watch(5)
    assert world.statuses("Load") == ["failed"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux marks processes.")
def test_a_worker_that_proc_hides_is_not_taken_for_dead(world, marked, several_machines, monkeypatch):
    watcher, read = Watcher(world), processes._read
    Worker.objects.update(**liveness.this_process())
    # As `hidepid` does, which shows a user's jobs but not the worker, since that cannot be dumped.
    monkeypatch.setattr(processes, "_read", lambda pid, name: b"" if pid in (1, os.getpid()) else read(pid, name))
    watcher.watch(55)
    marked.stdin.close()
    assert (marked.wait(), world.statuses("Load")) == (0, ["running"])
