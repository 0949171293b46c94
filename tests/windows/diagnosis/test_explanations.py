from hypothesis import given, settings
from hypothesis import strategies as st

from monitoring.schemas.explanations import explanation_json
from tests.support.world import DAY, HOUR, PREVIOUS_HOUR, START
from windows.diagnosis import StatusSnapshot, explain_status, range_of, windows_by_range_state
from windows.models import Trigger, Window
from windows.timing import IndexSet


def explained(world, name, index):
    return explanation_json(StatusSnapshot(world.now), world[name], index)


def test_a_root_cause_is_found_through_any_number_of_triggers(world):
    world.trigger("Load")
    world.trigger("Balance", "Load", PREVIOUS_HOUR)
    world.trigger("Day", "Balance", interval=24)
    world.tick(2 * DAY)
    world.run_all(failing=[("Load", 5)])
    report = explained(world, "Day", 1)
    assert report["root_causes"] == [{"trigger": "Load", "window_start": "2026-03-01T05:00:00Z", "reason": "failed"}]
    assert report["why"] == "Waiting for Load 2026-03-01T05:00:00Z, which failed."
    assert [(each["windows"], each["state"]) for each in report["dependencies"]] == [(24, "pending")]


def test_each_root_cause_has_the_first_reason_that_fits(world):
    world.trigger("Load", windows=5)
    world.trigger("Paused", windows=1, start=False)
    world.trigger("Report", ("Load", "00:00:00", "06:00:00"), "Paused")
    world.tick(3 * HOUR)
    world.cancel("Load", 1)
    world.cancel("Load", 2)
    world.run_all(failing=[("Load", 0)])
    world.rerun("Load", 2)
    assert world.root_causes("Report", 0) == [
        ("Load", 0, "failed"),
        ("Load", 1, "cancelled"),
        ("Load", 5, "ended"),
        ("Paused", 0, "stopped"),
        ("Load", 3, "not_due"),
        ("Load", 4, "not_due"),
        ("Load", 2, "in_progress"),
    ]


def test_a_range_is_red_for_a_failure_blue_while_pending_and_green_when_met(world):
    world.trigger("Load", windows=7)
    report = world.trigger("Report", "Load", interval=2)
    world.tick(5 * HOUR)
    world.run_all(failing=[("Load", 3)])
    snapshot, [edge] = StatusSnapshot(world.now), report.upstreams
    states = [range_of(snapshot, edge, index).state for index in range(4)]
    assert states == ["succeeded", "failed", "pending", "failed"]
    assert windows_by_range_state(snapshot, edge, range(4)) == {
        state: IndexSet.of(index for index in range(4) if states[index] == state) for state in states
    }


def test_a_window_that_has_not_opened_is_explained_too(world):
    world.trigger("Load", start_time=START + HOUR)
    world.trigger("Day", "Load", interval=24)
    report = explained(world, "Day", 0)
    assert (report["status"], report["why"]) == (None, "Not due until 2026-03-02T00:00:00Z.")
    assert report["dependencies"][0]["clipped"] == {"from": "2026-03-01T00:00:00Z", "to": "2026-03-01T01:00:00Z"}


def test_a_ready_run_says_whether_it_lacks_a_slot_or_a_start(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(2 * HOUR)
    assert "maxConcurrency is 1" in explain_status(StatusSnapshot(world.now), world["Load"], 1, world.window("Load", 1))
    world.stop("Load")
    assert "the trigger is stopped" in explain_status(
        StatusSnapshot(world.now), world["Load"], 1, world.window("Load", 1)
    )


def test_a_snapshot_finds_exactly_the_windows_in_a_status_however_they_are_scattered(world, monkeypatch):
    for module in ("islands", "snapshot"):
        monkeypatch.setattr(f"windows.diagnosis.{module}.FEW", 4)
    monkeypatch.setattr("windows.diagnosis.islands.HEAD", 3)
    load = world.trigger("Load")
    world.tick(40 * HOUR)

    @settings(max_examples=40)
    @given(st.sets(st.integers(0, 39)), st.integers(0, 39))
    def check(failed, first):
        timed_out = set(range(first, min(first + 8, 40)))
        failed = failed | timed_out
        Window.objects.update(status="succeeded", reason="")
        Window.objects.filter(index__in=failed).update(status="failed", reason="exit_code")
        Window.objects.filter(index__in=timed_out).update(reason="dependency_timeout")
        Trigger.objects.update(unmet_rows=len(failed))
        snapshot = StatusSnapshot(world.now)
        assert set(snapshot.with_status(snapshot.graph[load.pk], "failed")) == failed
        assert set(snapshot.timed_out(snapshot.graph[load.pk])) == timed_out
        assert set(snapshot.with_status(snapshot.graph[load.pk], "succeeded")) == set(range(40)) - failed

    check()
