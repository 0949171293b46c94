"""A trigger that the engine cannot process. Its stored rows are spoiled by hand, as no operation would let them be."""

import pytest
from django.db import IntegrityError, connection, transaction

from tests.support.world import HOUR, PREVIOUS_HOUR
from windows.engine.locks import lock_triggers
from windows.engine.stopping import disabling_on_error
from windows.models import Attempt, Dependency, Event, Trigger
from windows.models.trigger import new_revision
from windows.operations import plan_rerun


def spoil(offset):
    Dependency.objects.update(offset=offset)
    Trigger.objects.update(revision=new_revision())


def test_a_trigger_that_makes_the_tick_throw_is_disabled_and_the_others_carry_on(world):
    world.trigger("Before")
    world.trigger("Broken", frequency="Day")
    world.trigger("After")
    Trigger.objects.filter(name="Broken").update(time_zone="Atlantis/Capital", revision=new_revision())
    world.tick(24 * HOUR)
    assert (world["Broken"].state, world.statuses("Broken")) == ("Disabled", [])
    assert "Atlantis/Capital" in world["Broken"].state_reason
    assert len(world.run_all()) == 48
    world.tick(HOUR)
    assert Event.objects.filter(kind="disabled").count() == 1


def test_a_broken_dependent_costs_its_upstream_no_result_and_resumes_when_started(world):
    world.trigger("Load")
    world.trigger("Report", "Load")
    world.tick(HOUR)
    spoil("nonsense")
    assert world.run_all() == [("Load", 0)]
    assert (world.statuses("Load"), world["Report"].state) == (["succeeded"], "Disabled")
    spoil("00:00:00")
    world.start("Report")
    assert world.run_all() == [("Report", 0)]
    assert world["Report"].state_reason == ""


def test_a_trigger_that_makes_a_claim_throw_does_not_block_the_queue(world):
    world.trigger("Load")
    world.trigger("Broken", ("Load", "-01:00:00"))
    world.tick(HOUR)
    spoil("nonsense")
    assert world.run_all() == [("Load", 0)]
    assert world["Broken"].state == "Disabled"


def test_a_batch_that_cannot_be_continued_disables_its_trigger_and_waits_for_the_repair(world, monkeypatch):
    monkeypatch.setattr("windows.engine.batch_steps.STEP", 1)
    world.trigger("Chain", PREVIOUS_HOUR, windows=2)
    world.tick(2 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(Chain=range(2)), world.now))
    spoil("nonsense")
    world.tick()
    assert world["Chain"].state == "Disabled"
    spoil("-01:00:00")
    world.start("Chain")
    world.tick()
    assert world.run_all() == [("Chain", 0), ("Chain", 1)]


def throw(*_, **__):
    raise ValueError("halfway")


def break_a_constraint(*_, **__):
    """On PostgreSQL, this also aborts the transaction."""
    connection.cursor().execute("UPDATE windows_window SET status = NULL")


@pytest.mark.parametrize("fault", [throw, break_a_constraint])
@pytest.mark.parametrize("is_first_claim", [True, False])
def test_an_error_halfway_through_a_claim_commits_none_of_it(world, monkeypatch, fault, is_first_claim):
    world.trigger("Load")
    world.trigger("Report", "Load")
    world.tick(HOUR)
    world.run_all()
    world.rerun("Load", 0)
    with monkeypatch.context() as patch:
        patch.setattr("windows.engine.attempts.insert", fault)
        if is_first_claim:
            world.claimant = world.new_worker()
        else:
            with pytest.raises((ValueError, IntegrityError)):
                world.claim()
            assert (world["Load"].state, world.statuses("Load")) == ("Started", ["queued"])
        assert world.claim() is None
    assert (world["Load"].state, world.statuses("Load")) == ("Disabled", ["ready"])
    assert (world.window("Load", 0).attempts, Attempt.objects.count(), world.stale()) == (0, 2, set())
    world.start("Load")
    assert world.run_all() == [("Load", 0)]


def test_a_lock_that_an_error_let_go_of_is_not_used(world):
    load, report = world.trigger("Load"), world.trigger("Report")
    with lock_triggers([load.pk], world.now) as held:
        with disabling_on_error(held, load), transaction.atomic():
            held.try_lock([report.pk])
            held.to_fill.add(report.pk)
            throw()
        assert (set(held.graph), held.to_fill) == ({load.pk}, set())
