"""The console, the API and the command line give up a silent worker alike."""

import os
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.db.models import F

from monitoring.accounts.tokens import add_token
from tests.support.world import HOUR
from twmonitor.cli import main
from windows.engine import liveness
from windows.engine.attempts import store_handle
from windows.engine.leases import renew_lease
from windows.models import Attempt, Event, Worker
from windows.operations.giving_up import give_up
from windows.refusal import Refusal

NAME = "etl-2:7"
PAGE = "/workers/give-up/?worker=etl-2%3A7"


@pytest.fixture
def job(world):
    """The command of a worker on another machine, which also has a remote job and has been quiet for a minute."""
    world.trigger("Load")
    world.tick(2 * HOUR)
    command, remote = world.claim(), world.claim()
    store_handle(remote, "job-7")
    Worker.objects.update(host="etl-2", pid=7, boot_id="", seen_at=F("seen_at") - timedelta(minutes=1))
    return command


def in_the_console(client, states):
    assert f'href="{PAGE}"' in client.get("/workers/").text
    client.post(PAGE, {"machine_is_off": "on"} if states else {})


def by_the_api(client, states):
    body, headers = {"worker": NAME, "machine_is_off": states}, {"Authorization": f"Bearer {add_token('ada')}"}
    response = client.post("/api/v1/workers/give-up", body, "application/json", headers=headers)
    assert response.json() == {"lost": 1} if states else response.status_code == 422


def by_command(_client, states):
    arguments = ["give-up", NAME.upper(), *["--machine-is-off"] * states]
    result = CliRunner().invoke(main, arguments, env={"SUDO_USER": "ada"})
    assert ("with 1 running job" if states else "Add --machine-is-off") in result.output


@pytest.mark.parametrize("act", [in_the_console, by_the_api, by_command])
def test_it_takes_the_statement_that_the_machine_is_off_and_is_audited(world, job, operator, act):
    act(operator, states=False)
    assert world.statuses("Load") == ["running", "running"]
    act(operator, states=True)
    assert (world.statuses("Load"), world.window("Load", 0).reason) == (["failed", "running"], "worker_lost")
    assert Attempt.objects.get(ended_at=None).adrift
    assert not renew_lease(job.worker_id)
    event = Event.objects.get(kind="gave_up")
    assert (event.actor, event.detail) == (
        "ada",
        f"Worker {NAME}, with 1 running job, stating that its machine is off.",
    )
    assert "may have been given up already" in operator.post(PAGE, {"machine_is_off": "on"}).text


def test_a_worker_that_has_renewed_is_not_given_up(world, job):
    renew_lease(job.worker_id)
    with pytest.raises(Refusal, match="is not silent"):
        give_up(NAME, "ada", world.now)


@pytest.mark.skipif(not liveness.this_process()["pid_namespace"], reason="Only Linux shows that a process exists.")
def test_a_worker_that_is_seen_to_exist_is_not_given_up(world, job):
    Worker.objects.update(pid=os.getpid(), **liveness.this_process())
    with pytest.raises(Refusal, match="still exists on this machine"):
        give_up(f"etl-2:{os.getpid()}", "ada", world.now)


def test_the_live_successor_of_the_same_name_keeps_its_lease(world, job):
    successor = world.new_worker()
    Worker.objects.update(host="etl-2", pid=7)
    give_up(NAME, "ada", world.now)
    assert list(Worker.objects.filter(ended=False).values_list("pk", flat=True)) == [successor.worker_id]
