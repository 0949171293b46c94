import json
import subprocess
from itertools import count

import pytest

from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.detection import detect
from tests.support.product import trigger
from tests.support.world import DAY, HOUR
from windows import operations
from windows.definitions.checkout import Checkout
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.lateness import late_windows
from windows.models import Attempt, Pool, Trigger
from windows.operations.apply import BaseVersion, publish

CI = ("--start", "--prune")
ETL, HR = "git@git.example.com:acme/etl.git", "https://git.example.com/acme/hr"


def hourly(name, *needs, pipeline=None, **properties):
    return trigger(pipeline or name, *needs, endTime=None, **properties) | {"name": name}


@pytest.fixture
def checkout(tmp_path):
    """Writes a project to a new folder each time. A name like sales/Load is a trigger in a subfolder."""
    numbers = count()

    def checkout(*triggers, remote=ETL, command="true", extra=""):
        root = tmp_path / f"run{next(numbers)}"
        root.mkdir()
        if remote:
            subprocess.run(["git", "init", "-q", "--template=", root], check=True)
            subprocess.run(["git", "-C", root, "remote", "add", "origin", remote], check=True)
        for each in triggers:
            file = root / f"{each['name']}.json"
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(each | {"name": file.stem}))
        names = {each["properties"]["pipeline"]["pipelineReference"]["referenceName"] for each in triggers}
        tables = [f"[{name}]\ncommand = '{command} {name}'\nworkdir = '/srv/etl'\n" for name in names]
        (root / "pipelines.toml").write_text("".join(tables) + extra)
        return root

    return checkout


@pytest.fixture
def deploy(world, cli, checkout):
    def deploy(*triggers, options=CI, code=0, **project):
        return cli("apply", str(checkout(*triggers, **project)), *options, code=code).output

    return deploy


def archived():
    return sorted(Trigger.objects.exclude(archived_at=None).values_list("name", flat=True))


def test_a_project_deployed_from_ci_loses_no_history_runs_nothing_twice_and_respects_a_stop(world, cli, deploy):
    ran = []

    def an_hour_passes():
        world.tick(HOUR)
        ran.extend(world.run_all())

    deploy(hourly("Load"), hourly("Old"))
    an_hour_passes()
    deploy(hourly("Load", maxConcurrency=2), hourly("Old"), hourly("Report", "Load"))
    an_hour_passes()
    cli("rename", "load", "Ingest")
    ingest = hourly("Ingest", pipeline="Load", maxConcurrency=2)
    assert "No changes" in deploy(ingest, hourly("Old"), hourly("Report", "Ingest"))
    an_hour_passes()
    assert "Archived trigger Old." in deploy(ingest, hourly("Report", "Ingest"))
    an_hour_passes()
    cli("stop", "Report")
    summary = hourly("Summary", "Ingest", pipeline="Report", maxConcurrency=1)
    assert "for a rename" in deploy(ingest, summary, code=1)
    assert "Renamed trigger Report to Summary." in deploy(ingest, summary, options=(*CI, "--yes"))
    an_hour_passes()

    assert not world["Summary"].is_started
    windows = {"Ingest": 5, "Old": 3, "Summary": 4}
    assert {name: world.statuses(name) for name in windows} == {name: ["succeeded"] * n for name, n in windows.items()}
    assert len(ran) == Attempt.objects.count() == 12


def test_a_removed_trigger_is_listed_until_it_is_pruned_and_comes_back_stopped(world, deploy):
    deploy(hourly("Load"), hourly("Old"))
    world.tick(HOUR)
    world.run_all()
    assert "Old is no longer in these files" in deploy(hourly("Load"), options=())
    assert "Would archive trigger Old" in deploy(hourly("Load"), options=("--prune", "--dry-run"))
    assert world["Old"].is_started
    deploy(hourly("Load"))
    assert "Old" not in deploy(hourly("Load"))
    assert '"Old" is archived' in deploy(hourly("Load", "Old"), code=1)
    assert "Restored trigger Old" in deploy(hourly("Load"), hourly("Old"))
    assert (archived(), world["Old"].is_started, world.statuses("Old")) == ([], False, ["succeeded"])


def test_an_archived_trigger_is_never_late_raises_no_incident_and_cannot_start(world, cli, deploy):
    deploy(hourly("Load"), hourly("Old"))
    world.tick(HOUR)
    world.run_all(failing=[("Old", 0)])
    operations.stop([world["Old"].pk], "ada", world.now, until=world.now + HOUR)
    deploy(hourly("Load"))
    world.tick(DAY)
    assert world["Old"].pk not in late_windows(StatusSnapshot(world.now))
    assert world["Old"] not in [
        trouble.trigger for trouble in detect(StatusSnapshot(world.now), {}, Checkpoints(world.now))
    ]
    assert "archived" in cli("start", "Old", code=1).output
    assert not world["Old"].is_started


def test_pruning_what_another_project_needs_is_refused_and_stores_nothing(world, deploy):
    deploy(hourly("Load"), hourly("Other"))
    deploy(hourly("Payroll", "Load"), remote=HR)
    assert "others depend on it: Payroll" in deploy(hourly("Other", maxConcurrency=1), code=1)
    assert (archived(), world["Other"].version) == ([], 1)


@pytest.mark.parametrize(("remote", "options"), [(ETL, ()), (None, ()), (None, ("--project", "etl"))])
def test_a_file_or_a_subfolder_is_the_same_project_and_never_prunes_its_siblings(world, cli, checkout, remote, options):
    names = ("sales/A", "sales/B", "hr/C")
    root = checkout(*(hourly(name, pipeline="Job") for name in names), remote=remote)
    cli("apply", str(root), *options)
    (root / "sales/A.json").write_text(json.dumps(hourly("A", pipeline="Job", maxConcurrency=1)))
    (root / "sales/B.json").unlink()
    cli("apply", str(root / "sales/A.json"), "--prune", *options)
    assert (archived(), world["A"].max_concurrency) == ([], 1)
    cli("apply", str(root / "sales"), "--prune", *options)
    assert archived() == ["B"]


def test_without_git_a_new_folder_prunes_and_reruns_nothing_until_the_project_is_named(world, deploy):
    deploy(hourly("Load"), hourly("Old"), remote=None)
    deploy(hourly("Load"), remote=None)
    assert "twmonitor rename Load New" in deploy(hourly("New", pipeline="Load"), remote=None, code=1)
    assert archived() == []
    deploy(hourly("Load"), hourly("Old"), remote=None, options=("--project", "etl"))
    deploy(hourly("Load"), remote=None, options=("--project", "ETL", "--prune"))
    assert archived() == ["Old"]


def test_another_projects_definitions_are_overwritten_only_once_agreed(world, deploy):
    deploy(hourly("Load"), extra="[pools]\nerp = 8")
    theirs = {"remote": HR, "command": "false", "extra": "[pools]\nerp = 2"}
    asked = deploy(hourly("Load", maxConcurrency=1), code=1, **theirs)
    assert asked.count("came from another project, git.example.com/acme/etl") == 3
    assert "size: 8 -> 2" in asked
    assert "asks first" in deploy(hourly("Load"), options=("--dry-run",), **theirs)
    assert (Pool.objects.get().size, world["Load"].pipeline.command) == (8, "true Load")
    deploy(hourly("Load"), options=("--yes",), **theirs)
    assert (Pool.objects.get().size, world["Load"].pipeline.command) == (2, "false Load")


def test_a_console_edit_is_protected_through_a_rename_until_the_files_catch_up(world, cli, deploy):
    deploy(hourly("Load"))
    publish(hourly("Load", maxConcurrency=1), BaseVersion(world["Load"].pk, 1), "ada", world.now)
    cli("rename", "Load", "New")
    asked = deploy(hourly("New", pipeline="Load"), code=1)
    assert "edited in the console" in asked
    assert "maxConcurrency: 1 -> 50" in asked
    deploy(hourly("New", pipeline="Load", maxConcurrency=1))
    deploy(hourly("New", pipeline="Load", maxConcurrency=7))
    assert world["New"].max_concurrency == 7


def test_a_doubtful_rename_is_never_guessed_or_started_even_with_yes(world, deploy):
    deploy(hourly("Load"))
    world.tick(HOUR)
    edited = hourly("New", pipeline="Load", parameters={"region": "eu"})
    assert "twmonitor rename Load New" in deploy(edited, options=(*CI, "--yes"), code=1)
    deploy(edited, options=("--prune",))
    assert (archived(), world["New"].is_started) == (["Load"], False)


def test_rename_refuses_a_name_that_is_taken_or_not_allowed(cli, deploy):
    deploy(hourly("Load"), hourly("Other"))
    assert "already exists" in cli("rename", "Load", "OTHER", code=1).output
    assert "Choose a name" in cli("rename", "Load", "a/b", code=1).output


def test_a_running_attempt_keeps_the_command_that_it_started_with(world, deploy):
    deploy(hourly("Load", maxConcurrency=1), command="old")
    world.tick(2 * HOUR)
    running = world.claim()
    deploy(hourly("Load", maxConcurrency=1), command="new")
    world.finish(running)
    assert (running.pipeline.command, world.claim().pipeline.command) == ("old Load", "new Load")
    assert world.statuses("Load") == ["succeeded", "running"]


@pytest.mark.parametrize(
    "remote", [ETL, "https://ci:token@git.example.com/Acme/etl/", "ssh://git@git.example.com:2222/acme/etl.git"]
)
def test_every_spelling_of_a_remote_is_one_project_and_holds_no_credentials(checkout, remote):
    assert Checkout.of([checkout(remote=remote)]).project == "git.example.com/acme/etl"
