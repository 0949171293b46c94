from collections import Counter

from tests.support.world import DAY, HOUR, PREVIOUS_HOUR, START
from windows.engine import candidates
from windows.models import Attempt
from windows.operations import plan_rerun


def test_a_trigger_never_holds_more_slots_than_its_max_concurrency(world):
    world.trigger("Load", max_concurrency=2)
    world.tick(4 * HOUR)
    first, _ = world.claim(), world.claim()
    assert world.claim() is None
    assert world.statuses("Load") == ["running", "running", "ready", "ready"]
    world.finish(first)
    assert world.statuses("Load") == ["succeeded", "running", "queued", "ready"]


def test_lowering_max_concurrency_takes_back_slots(world):
    world.trigger("Load", max_concurrency=3)
    world.tick(3 * HOUR)
    world.claim()
    world.edit("Load", max_concurrency=1)
    assert world.statuses("Load") == ["running", "ready", "ready"]


def test_a_newly_due_window_takes_the_next_worker_from_a_year_of_backfill(world):
    world.trigger("History", start_time=START - 365 * DAY)
    world.trigger("Live")
    world.tick()
    busy = [world.claim() for _ in range(8)]
    world.tick(HOUR)
    for job in busy:
        world.finish(job)
    assert world.window_of(world.claim()) == ("Live", 0)


def test_a_single_rerun_goes_ahead_of_its_own_triggers_backlog(world):
    world.trigger("Load", start_time=START - DAY)
    world.tick()
    jobs = [world.claim() for _ in range(3)]
    world.finish(jobs[2])
    world.cancel("Load", 20)
    world.rerun("Load", 20)
    assert world.window_of(world.claim()) == ("Load", 20)


def test_a_newly_due_window_takes_its_triggers_next_slot_from_a_bulk_rerun(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(5 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(Load=range(5)), world.now))
    job = world.claim()
    world.tick(HOUR)
    world.finish(job)
    assert [index for _, index in world.run_all()] == [5, 1, 2, 3, 4]


def test_a_single_rerun_takes_the_slot_of_its_triggers_queued_backlog_and_so_waits_for_no_turn(world):
    for name in ("Load", "Other"):
        world.trigger(name, start_time=START - 3 * HOUR, windows=3, max_concurrency=1)
    world.tick()
    world.finish(world.claim())
    world.rerun("Load", 0)
    assert world.statuses("Load") == ["queued", "ready", "ready"]
    assert world.run_all()[:3] == [("Load", 0), ("Other", 0), ("Load", 1)]


def test_a_newly_due_window_takes_the_slot_of_its_triggers_queued_bulk_rerun(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(3 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(Load=range(3)), world.now))
    world.tick(HOUR)
    assert [index for _, index in world.run_all()] == [3, 0, 1, 2]


def test_a_newly_due_window_leaves_older_queued_ones_their_slots_and_their_time_in_the_queue(world):
    world.trigger("Load", start_time=START - 2 * HOUR, max_concurrency=2)
    world.tick()
    world.tick(HOUR)
    assert world.statuses("Load") == ["queued", "queued", "ready"]
    assert world.window("Load", 1).since == world.now - HOUR


def test_a_bulk_rerun_keeps_its_turns_however_often_its_triggers_windows_come_due(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(3 * HOUR)
    world.run_all()
    world.execute_plan(plan_rerun(world.select(Load=range(3)), world.now))
    world.trigger("Other", start_time=START - DAY, windows=24)
    backlog_runs = []
    for _ in range(6):
        world.tick(HOUR)
        world.finish(world.claim())  # the new window
        world.finish(job := world.claim())
        backlog_runs.append(job.trigger_name)
    assert backlog_runs == 3 * ["Other", "Load"]


def test_backlogs_share_workers_evenly_whatever_their_max_concurrency(world):
    world.trigger("Wide", start_time=START - DAY)
    world.trigger("Narrow", start_time=START - DAY, max_concurrency=5)
    world.tick()
    assert Counter(world.claim().trigger_name for _ in range(8)) == {"Wide": 4, "Narrow": 4}


def test_backlogs_take_turns_on_a_single_worker(world):
    world.trigger("Wide", start_time=START - DAY)
    world.trigger("Chain", PREVIOUS_HOUR, start_time=START - DAY)
    world.tick()
    assert Counter(name for name, _ in world.run_all()[:10]) == {"Wide": 5, "Chain": 5}


def test_an_attempt_records_the_values_it_was_given_but_no_secret(world):
    parameters = {"from": "@trigger().outputs.windowStartTime", "key": {"type": "SecureString", "value": "hunter2"}}
    world.trigger("Load", parameters=parameters)
    world.tick(HOUR)
    assert world.claim().parameters["key"].value == "hunter2"
    assert Attempt.objects.get().parameters == {"from": "2026-03-01T00:00:00Z", "key": "********"}


def test_an_expression_that_fails_for_one_window_fails_that_window_and_not_the_trigger(world):
    world.trigger("Load", parameters={"share": "@div(1, dayOfWeek(trigger().outputs.windowStartTime))"})
    world.tick(HOUR)
    job = world.claim()
    world.finish(job, job.fault)
    assert (world.window("Load", 0).reason, world["Load"].state) == ("cannot_start", "Started")


def crowd(world, monkeypatch, count):
    """So many backlogs that a worker keeps a line of them, which here never grows old."""
    monkeypatch.setattr(candidates, "FRONT", 2)
    monkeypatch.setattr(candidates, "LINE_SECONDS", 3600)
    names = [f"T{number}" for number in range(count)]
    for name in names:
        world.trigger(name, start_time=START - 3 * HOUR, windows=3)
    world.tick()
    return names


def test_in_a_crowd_each_trigger_has_a_turn_before_any_has_its_next(world, monkeypatch):
    names = crowd(world, monkeypatch, 8)
    assert [name for name, _ in world.run_all()] == 3 * names


def test_in_a_crowd_no_trigger_gets_a_second_job_while_another_has_none_whichever_worker_claims(world, monkeypatch):
    names, other = crowd(world, monkeypatch, 12), world.new_worker()
    jobs = [world.claim(), *world.claim_for(5, other), *world.claim_for(4), *world.claim_for(2, other)]
    assert Counter(job.trigger_name for job in jobs) == Counter(names)


def test_in_a_crowd_a_newly_due_window_still_takes_the_next_slot(world, monkeypatch):
    crowd(world, monkeypatch, 8)
    world.trigger("Live")
    world.claim()
    world.tick(HOUR)
    assert world.window_of(world.claim()) == ("Live", 0)


def test_in_a_crowd_a_claim_reads_only_the_front_of_the_line(world, monkeypatch):
    crowd(world, monkeypatch, 8)
    world.claim()
    monkeypatch.delattr(candidates, "_all_holders")
    assert [job.trigger_name for job in world.claim_for(4)] == ["T1", "T2", "T3", "T4"]


def test_while_one_claim_renews_an_old_line_the_others_go_on_with_it(world, monkeypatch):
    crowd(world, monkeypatch, 8)
    line = candidates.Line(candidate.trigger.pk for candidate in candidates.all_candidates())
    hours_later = candidates.monotonic() + 7200
    monkeypatch.setattr(candidates, "monotonic", lambda: hours_later)
    assert [len(line.shortlist(1)) for _ in range(3)] == [0, 2, 2]


def test_a_backlog_that_joins_a_crowd_is_first_once_the_line_is_renewed(world, monkeypatch):
    crowd(world, monkeypatch, 8)
    for _ in range(9):
        world.finish(world.claim())
    world.trigger("New", start_time=START - 3 * HOUR, windows=3)
    world.tick()
    hours_later = candidates.monotonic() + 7200
    monkeypatch.setattr(candidates, "monotonic", lambda: hours_later)
    assert world.claim().trigger_name == "New"
