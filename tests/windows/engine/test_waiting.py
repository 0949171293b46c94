from tests.support.world import DAY, FAILURE, HOUR, PREVIOUS_HOUR, START
from windows.engine import waiting
from windows.engine.waiting import STEP
from windows.models import Window
from windows.operations import plan_rerun


def test_a_day_waits_for_all_of_its_hours_in_whatever_order_they_end(world):
    world.trigger("Load")
    world.trigger("Day", "Load", interval=24)
    world.tick(DAY)
    jobs = [world.claim() for _ in range(24)]
    for job in [*jobs[:4:-1], *jobs[:4]]:
        world.finish(job)
        assert world.statuses("Day") == ["waiting"]
    world.finish(jobs[4])
    assert world.statuses("Day") == ["queued"]


def test_a_positive_offset_waits_for_a_window_that_has_yet_to_open(world):
    world.trigger("Load")
    world.trigger("Ahead", ("Load", "01:00:00"))
    world.tick(HOUR)
    assert world.run_all() == [("Load", 0)]
    world.tick(HOUR)
    assert world.run_all() == [("Load", 1), ("Ahead", 0)]


def test_a_failed_window_does_not_stop_the_next_without_a_self_dependency(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(3 * HOUR)
    world.run_all(failing=[("Load", 0)])
    assert world.statuses("Load") == ["failed", "succeeded", "succeeded"]


def test_a_rerun_at_the_head_of_a_blocked_chain_starts_at_once_and_the_rest_drain_in_order(world):
    world.trigger("Balance", PREVIOUS_HOUR, max_concurrency=1)
    world.tick(10 * HOUR)
    world.run_all(failing=[("Balance", 1)])
    assert world.statuses("Balance") == ["succeeded", "failed"] + 8 * ["waiting"]
    world.rerun("Balance", 1)
    assert world.run_all() == [("Balance", index) for index in range(1, 10)]


def test_a_dependent_rerun_together_with_its_upstream_waits_for_the_new_run(world):
    world.trigger("B", start=False)
    world.trigger("A")
    world.edit("B", needs=["A"])
    world.start("B")
    world.tick(HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(B=range(1), A=range(1)), world.now))
    assert (world.statuses("A"), world.statuses("B")) == (["queued"], ["waiting"])
    assert world.run_all() == [("A", 0), ("B", 0)]


def test_an_old_success_releases_nothing_after_its_rerun_failed(world):
    world.trigger("Load")
    world.tick(HOUR)
    world.run_all()
    world.rerun("Load", 0)
    world.run_all(failing=[("Load", 0)])
    world.trigger("Report", "Load")
    world.tick()
    assert (world.statuses("Load"), world.statuses("Report")) == (["failed"], ["waiting"])


def test_rerunning_an_upstream_takes_back_a_dependent_that_had_not_started(world):
    world.trigger("Load")
    world.trigger("Report", "Load", max_concurrency=1)
    world.tick(2 * HOUR)
    for job in [world.claim(), world.claim()]:
        world.finish(job)
    assert world.statuses("Report") == ["queued", "ready"]
    world.rerun("Load", 0)
    assert world.statuses("Report") == ["waiting", "queued"]


def test_a_claim_checks_the_ranges_again(world):
    world.trigger("Load")
    world.trigger("Report", "Load")
    world.tick(HOUR)
    world.finish(world.claim())
    Window.objects.filter(trigger__name="Load").update(status="failed")
    assert world.claim() is None
    assert world.statuses("Report") == ["waiting"]


def test_a_retry_waits_if_its_upstream_is_being_rerun(world):
    world.trigger("Load")
    world.trigger("Report", "Load", retry_count=1)
    world.tick(HOUR)
    world.finish(world.claim())
    world.finish(world.claim(), FAILURE)
    world.rerun("Load", 0)
    world.tick(HOUR / 60)
    assert world.statuses("Report") == ["waiting"]
    assert world.run_all() == [("Load", 0), ("Report", 0)]


def test_time_before_the_upstream_began_is_not_waited_for(world):
    world.trigger("Load", start_time=START + DAY)
    world.trigger("Report", "Load")
    world.tick(HOUR)
    assert world.run_all() == [("Report", 0)]


def test_time_after_the_upstream_ended_is_waited_for_until_its_end_moves(world):
    world.trigger("Load", windows=1)
    world.trigger("Report", "Load")
    world.tick(2 * HOUR)
    world.run_all()
    assert world.root_causes("Report", 1) == [("Load", 1, "ended")]
    world.edit("Load", end_time=None)
    world.tick()
    assert world.run_all() == [("Load", 1), ("Report", 1)]


def test_windows_that_have_not_started_follow_an_edited_dependency(world):
    world.trigger("Load", start=False)
    world.trigger("Report", "Load")
    world.tick(2 * HOUR)
    world.edit("Report", needs=[])
    assert world.statuses("Report") == ["queued", "queued"]
    world.edit("Report", needs=[PREVIOUS_HOUR])
    assert world.statuses("Report") == ["queued", "waiting"]


def test_a_fan_out_too_large_for_one_transaction_is_finished_by_the_tick(world):
    world.trigger("Day", interval=24)
    world.trigger("Minute", "Day", frequency="Minute", windows=STEP + 10)
    world.tick(DAY)
    world.tick()
    world.tick()
    world.finish(world.claim())
    assert world.statuses("Minute")[STEP - 1 :] == ["ready"] + 10 * ["waiting"]
    assert waiting.triggers_with_unchecked_runs() == [world["Minute"].pk]
    world.tick()
    assert "waiting" not in world.statuses("Minute")
