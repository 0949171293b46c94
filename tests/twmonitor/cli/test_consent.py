"""What `apply` and `start` ask before they release many windows, or cut off history."""

import json

import pytest

from tests.support.product import hour, trigger
from tests.support.world import HOUR
from twmonitor.cli import definitions

SELF = ("self", "-01:00:00")


@pytest.fixture
def apply(cli, world, tmp_path):
    def run(*triggers, options="", code=0):
        (tmp_path / "triggers.json").write_text(json.dumps(triggers))
        (tmp_path / "pipelines.toml").write_text('["*"]\ncommand = "true"\n')
        return cli("apply", str(tmp_path), *options.split(), code=code).output

    return run


@pytest.fixture
def history(apply, world):
    """Six windows of Report, of which one failed, one was waived and four were built from Load."""
    apply(trigger("Load", windows=9), trigger("Report", "Load", windows=9), options="--start")
    world.tick(6 * HOUR)
    world.run_all(failing=[("Report", 1), ("Report", 2)])
    world.waive("Report", 2)


def test_removing_an_end_time_needs_backfill_and_yes_is_not_enough(apply, world):
    apply(trigger("Load"), options="--start")
    world.tick(1002 * HOUR)
    endless = trigger("Load", endTime=None)
    assert "makes 1,001 windows of Load due, which needs --backfill" in apply(endless, options="--dry-run")
    assert "Nothing was stored.\nTo agree, add --backfill." in apply(endless, options="--yes", code=1)
    assert world["Load"].version == 1
    assert "makes 1,001 windows of Load due." in apply(endless, options="--backfill")
    assert (world["Load"].is_started, world["Load"].end_time) == (True, None)


def test_the_same_edit_of_a_stopped_trigger_is_stored_and_its_start_needs_backfill(apply, cli, world):
    apply(trigger("Load"), options="--start")
    world.tick(1002 * HOUR)
    cli("stop", "Load")
    assert "its start must agree" in apply(trigger("Load", endTime=None))
    assert cli("start", "Load", "--yes", code=1).stderr.endswith("Pass --backfill.\n")
    assert "1,001 windows due" in cli("start", "Load", "--backfill").stdout


def test_a_take_over_with_many_windows_due_asks_and_yes_is_enough(apply, cli, world):
    apply(trigger("Load", startTime=hour(-9000)))
    refused = cli("start", "Load", "--from", hour(-1001), code=1).stderr
    assert f"Load has 1,001 windows due, from {hour(-1001)}" in refused
    assert not world["Load"].is_started
    assert "Started Load: 1,001 windows due" in cli("start", "Load", "--from", hour(-1001), "--yes").stdout


def test_removing_a_dependency_with_history_asks_and_counts_the_windows(apply, world, history):
    refused = apply(trigger("Report", windows=9), code=1)
    assert "removes the dependency of Report on Load. 4 windows will lose that lineage" in refused
    assert world["Report"].upstreams
    apply(trigger("Report", windows=9), options="--yes")
    assert not world["Report"].upstreams


def test_moving_a_range_asks_too_but_widening_it_or_adding_another_does_not(apply, history):
    moved = apply(trigger("Report", ("Load", "-01:00:00"), windows=9), code=1)
    assert "part of the range that Report needs of Load. Up to 4 windows" in moved
    apply(trigger("Report", ("Load", "-01:00:00", "02:00:00"), SELF, windows=9))


def test_a_dependency_with_no_history_goes_without_a_question(apply, world):
    apply(trigger("Load"), trigger("Report", "Load", SELF), options="--start")
    apply(trigger("Report"))
    assert not world["Report"].upstreams


def test_windows_that_ran_before_a_take_over_have_lineage_too(apply, cli, world):
    apply(trigger("Load", windows=9), trigger("Report", "Load", windows=9))
    cli("start", "--all", "--from", hour(5))
    assert "5 windows will lose that lineage" in apply(trigger("Report", windows=9), code=1)


def test_an_answer_holds_though_more_windows_succeed_meanwhile(apply, world, history, monkeypatch):
    asked = []

    def answer_slowly(question, yes):
        asked.append(question)
        world.tick(HOUR)
        world.run_all()

    monkeypatch.setattr(definitions, "confirm", answer_slowly)
    apply(trigger("Report", windows=9))
    assert (asked, world["Report"].upstreams) == (["Go ahead?"], [])
