import json

import pytest

from tests.support.world import FAILURE, HOUR
from twmonitor.cli import window
from windows.models import LogChunk


def write(job, data, position=0):
    LogChunk.objects.create(attempt_id=job.attempt_id, position=position, data=data)


def test_explain_names_the_range_and_the_root_cause(cli, world):
    world.trigger("Load")
    world.trigger("Sum", "Load", interval=4)
    world.tick(4 * HOUR)
    world.run_all(failing=[("Load", 2)])
    lines = [" ".join(line.split()) for line in cli("explain", "Sum", "2026-03-01").stdout.splitlines()]
    assert lines[0] == "Sum 2026-03-01T00:00:00Z to 2026-03-01T04:00:00Z: waiting"
    assert "Load failed 3/4 2026-03-01T00:00:00Z to 2026-03-01T04:00:00Z -" in lines
    assert "Load failed 1 2026-03-01T02:00:00Z to 2026-03-01T03:00:00Z" in lines
    blocked = cli("explain", "Load", "2026-03-01T02:00").stdout.split("BLOCKS")[1]
    assert "Sum 1 2026-03-01T00:00:00Z to 2026-03-01T04:00:00Z" in " ".join(blocked.split())
    unopened = json.loads(cli("explain", "Sum", "2030-01-01 01:00+01:00", "--json").stdout)
    assert (unopened["window_start"], unopened["status"]) == ("2030-01-01T00:00:00Z", None)


@pytest.mark.parametrize(
    ("time", "code", "message"),
    [
        ("2026-02-01", 1, "first window starts at 2026-03-01T00:00:00Z"),
        ("2026-03-01T05:00", 1, "none after 2026-03-01T05:00:00Z"),
        ("03/01/2026", 2, "not an ISO 8601 time"),
    ],
)
def test_a_time_with_no_window_is_refused_with_the_reason(cli, world, time, code, message):
    world.trigger("Load", windows=5)
    assert message in cli("logs", "Load", time, code=code).stderr


def test_a_log_cannot_command_the_terminal(cli, world):
    world.trigger("Load")
    world.tick(HOUR)
    write(world.claim(), b"\x1b[31m[bold]red\x1b[0m\r\n\x1b]0;title\x07\tend")
    assert cli("logs", "Load", "2026-03-01").stdout == "[bold]red\n\\x1b]0;title\\x07\tend\n"


def test_follow_waits_for_the_rerun_and_ends_with_it(cli, world, monkeypatch):
    world.trigger("Load")
    world.tick(HOUR)
    write(job := world.claim(), b"old\n")
    world.finish(job, FAILURE)
    world.rerun("Load", 0)
    assert "--all" in cli("logs", "Load", "2026-03-01", code=1).stderr

    def life():
        yield write(job := world.claim(), b"one\n")
        write(job, b"two\n", position=4)
        yield world.finish(job)
        yield

    steps = life()
    monkeypatch.setattr(window, "sleep", lambda _: next(steps))
    assert cli("logs", "Load", "2026-03-01", "--follow").stdout == "one\ntwo\n"
    assert cli("logs", "Load", "2026-03-01", "--all").stdout == "old\none\ntwo\n"


def test_a_time_at_the_end_of_the_calendar_names_no_window(cli, world):
    world.trigger("Load")
    assert "has no window at 9999-12-31" in cli("explain", "Load", "9999-12-31", code=1).stderr
