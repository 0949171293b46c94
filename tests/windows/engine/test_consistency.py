"""Rows are spoiled by hand, as a fault or an earlier version would leave them."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.world import HOUR
from windows.diagnosis import StatusSnapshot
from windows.engine.consistency import check_consistency
from windows.models import Trigger, Window


def half_claim(world):
    world.trigger("Load", max_concurrency=1)
    world.tick(2 * HOUR)
    Window.objects.filter(index=0).update(status="running", attempts=1, started_at=world.now)


@pytest.mark.parametrize("count", [0, -3, 5000])
def test_a_wrong_count_of_unsucceeded_windows_is_mended(world, caplog, count):
    load = world.trigger("Load")
    world.tick(3 * HOUR)
    world.run_all(failing=[("Load", 1)])
    Trigger.objects.update(unmet_rows=count)
    check_consistency(world.now)
    assert Trigger.objects.get().unmet_rows == 1
    assert list(StatusSnapshot(world.now).with_status(world[load.name], "succeeded")) == [0, 2]
    assert f"Load has 1 unsucceeded windows, but counted {count}" in caplog.text


def test_a_window_left_running_with_no_attempt_runs_with_no_retry_charged(world):
    half_claim(world)
    check_consistency(world.now)
    assert world.run_all() == [("Load", 0), ("Load", 1)]
    assert list(world.window("Load", 0).all_attempts.order_by("number").values_list("number", "reason")) == [
        (1, "not_started"),
        (2, ""),
    ]


def test_a_cancel_that_such_a_window_could_not_obey_takes_effect(world):
    half_claim(world)
    world.cancel("Load", 0)
    check_consistency(world.now)
    assert world.statuses("Load") == ["cancelled", "queued"]


def test_when_all_is_well_it_takes_three_reads_and_no_lock(world):
    world.trigger("Load")
    world.trigger("Idle", start=False)
    world.tick(3 * HOUR)
    world.finish(world.claim())
    world.claim()
    with CaptureQueriesContext(connection) as queries:
        check_consistency(world.now)
    assert len(queries) == 3
    assert sorted(world.statuses("Load")) == ["queued", "running", "succeeded"]
