import pytest

from tests.support.world import DAY, HOUR
from twmonitor.storage import marks
from twmonitor.storage.restoring import stop_after_restore
from windows import operations
from windows.models import State, Status, Worker


def test_no_maintenance_queued_run_or_sweeping_start_undoes_the_stop(world, cli):
    for name in ("Running", "Paused", "Parked"):
        world.trigger(name)
    operations.stop([world["Paused"].pk], "ada", world.now, until=world.now + DAY)
    operations.stop([world["Parked"].pk], "ada", world.now, reason="Bad data")
    world.tick(2 * HOUR)
    world.claim()
    for _ in range(2):
        stop_after_restore("bob", world.now, marks.Mark(marks.MarkKind.BACKUP, world.now))
    world.tick(2 * DAY)
    assert world.claim(world.new_worker()) is None
    assert {world[name].state for name in ("Running", "Paused", "Parked")} == {State.STOPPED}
    assert (world.statuses("Running"), Worker.objects.filter(ended=True).count()) == ([Status.FAILED, Status.READY], 1)
    assert world["Parked"].state_reason.endswith("waive those that did. Before that it was stopped by ada: Bad data.")
    assert "may already have run" in cli("start", "--all", code=1).stderr


@pytest.mark.parametrize("arguments", [[], [__file__, "--mark"]])
def test_restore_takes_a_file_or_mark(cli, arguments):
    assert "either FILE or --mark" in cli("restore", *arguments, code=2).stderr
