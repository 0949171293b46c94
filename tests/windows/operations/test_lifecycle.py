import pytest

from tests.support.world import DAY, HOUR, PREVIOUS_HOUR, START
from windows import operations
from windows.models import Attempt, Event, Trigger, Window
from windows.refusal import Refusal


def test_a_first_start_of_over_a_thousand_windows_must_be_asked_for(world):
    small = world.trigger("Small", start_time=START - 1000 * HOUR, start=False)
    large = world.trigger("Large", start_time=START - 1001 * HOUR, start=False)
    with pytest.raises(Refusal, match=r"^[^-]*1,001 windows due[^-]*Agree to a backfill[^-]*$"):
        operations.start([small.pk, large.pk], "tester", world.now)
    assert not world["Small"].is_started
    assert [plan.due for plan in operations.start([small.pk], "tester", world.now)] == [1000]


def test_a_backfill_of_over_two_million_windows_is_refused(world):
    world.trigger("Seconds", frequency="Second", start_time=START - 30 * DAY, start=False)
    with pytest.raises(Refusal, match="2,592,000 windows due"):
        world.start("Seconds")


def test_a_take_over_begins_at_the_window_that_holds_the_time(world):
    world.trigger("Balance", PREVIOUS_HOUR, start_time=START - 400 * DAY, start=False)
    world.start("Balance", first=START - 1.5 * HOUR)
    world.tick()
    assert world.run_all() == [("Balance", 9598), ("Balance", 9599)]
    with pytest.raises(Refusal, match="already has windows"):
        world.start("Balance", first=START)


def test_a_first_start_counts_the_windows_that_will_run_on_partial_input(world):
    world.trigger("Day", interval=24)
    week = world.trigger("Week", ("Day", "-6.00:00:00", "7.00:00:00"), interval=24, start=False)
    [plan] = operations.plan_start([week.pk], world.now)
    assert plan.warnings[0].startswith("6 of Week's windows will run on partial input")


def test_a_trigger_with_no_pipeline_refuses_to_start_and_an_edit_cannot_get_round_that(world):
    world.trigger("Load")
    world.edit("Load", pipeline_name="Missing")
    assert not world["Load"].is_started
    with pytest.raises(Refusal, match=r'"Missing", which is not defined'):
        world.start("Load")


def test_a_trigger_cannot_be_deleted_while_it_is_needed_or_running(world):
    load, report = world.trigger("Load"), world.trigger("Report", "Load", PREVIOUS_HOUR)
    world.tick(HOUR)
    job = world.claim()
    with pytest.raises(Refusal, match="others depend on it: Report"):
        operations.delete([load.pk], "tester", world.now)
    with pytest.raises(Refusal, match="has a job running"):
        operations.delete([load.pk, report.pk], "tester", world.now)
    operations.delete([report.pk], "tester", world.now)
    world.finish(job)
    world.rerun("Load", 0)
    operations.delete([load.pk], "tester", world.now)
    assert [model.objects.count() for model in (Trigger, Window, Attempt)] == [0, 0, 0]
    assert list(Event.objects.filter(kind="deleted").values_list("trigger_name", flat=True)) == ["Report", "Load"]
