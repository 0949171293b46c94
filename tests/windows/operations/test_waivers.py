import pytest

from tests.support.world import DAY, HOUR, PREVIOUS_HOUR, START
from windows.models import Event
from windows.operations import plan_waive
from windows.refusal import Refusal


def test_a_waiver_releases_dependents_keeps_the_failure_and_says_who_and_why(world):
    world.trigger("Load", windows=1)
    world.trigger("Report", "Load", windows=1)
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    world.tick(7 * DAY)
    world.waive("Load", 0)
    window = world.window("Load", 0)
    assert (window.status, window.reason, window.detail) == (
        "succeeded",
        "waived",
        "Waived by tester: The source is gone.",
    )
    assert window.past_runs.get().status == "failed"
    assert Event.objects.get(kind="waived").detail == "The source is gone."
    assert world.run_all() == [("Report", 0)]


def test_a_waiver_needs_a_reason(world):
    world.trigger("Load")
    with pytest.raises(Refusal, match="needs a reason"):
        world.waive("Load", 0, reason="  ")


def test_a_waiver_is_planned_without_its_reason_but_not_executed(world):
    world.trigger("Load")
    world.tick(HOUR)
    plan = plan_waive(world.select(Load=range(1)), world.now)
    with pytest.raises(Refusal, match="needs a reason"):
        world.execute_plan(plan)
    assert world.execute_plan(plan.with_reason("Gone.")).reason == "Gone."


def test_a_waiver_skips_what_is_running_or_succeeded_and_what_is_not_due(world):
    world.trigger("Load")
    world.tick(3 * HOUR)
    world.finish(world.claim())
    world.claim()
    plan = plan_waive(world.select(Load=range(10)), world.now, "Ran elsewhere.")
    assert (world.named(plan.windows), world.named(plan.skipped)) == ({("Load", 2)}, {("Load", 0), ("Load", 1)})


def test_windows_waived_before_a_take_over_never_run(world):
    world.trigger("Balance", PREVIOUS_HOUR, start_time=START - 6 * HOUR, start=False)
    world.execute_plan(plan_waive(world.select(Balance=range(3, 5)), world.now, "Ran elsewhere."))
    world.start("Balance", first=START - 4 * HOUR)
    world.tick()
    assert world.statuses("Balance") == ["queued", "succeeded", "succeeded", "queued"]
