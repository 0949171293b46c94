import pytest

from tests.support.world import HOUR
from windows.diagnosis import read_log
from windows.engine.attempts import save_output
from windows.models import Attempt, LogChunk
from windows.runners.output import HEAD, TAIL


@pytest.fixture
def job(world):
    world.trigger("Load")
    world.tick(HOUR)
    return world.claim()


def write(job, data):
    job.output.write(data)
    job.output.mark_saved(save_output(job))


def test_bytes_that_are_not_text_are_kept_and_shown_as_replacements(job):
    write(job, b"caf\xe9\x00 ok")
    assert bytes(LogChunk.objects.get().data) == b"caf\xe9\x00 ok"
    assert read_log(Attempt.objects.get()).text == "caf\ufffd\ufffd ok"


def test_a_character_split_across_two_saves_is_followed_whole(job):
    write(job, b"caf\xc3")
    first = read_log(Attempt.objects.get())
    write(job, b"\xa9!")
    assert (first.text, read_log(Attempt.objects.get(), first.position).text) == ("caf", "é!")


def test_saving_again_after_a_commit_in_doubt_repeats_nothing(job):
    job.output.write(b"one ")
    save_output(job)
    write(job, b"two")
    assert read_log(Attempt.objects.get()).text == "one two"


def test_a_long_log_keeps_its_head_and_tail_and_says_what_was_dropped(job):
    write(job, b"first\n")
    for _ in range(30):
        write(job, b"x" * (TAIL // 4))
    write(job, b"last\n")
    text = read_log(Attempt.objects.get()).text
    assert HEAD + TAIL < len(text) < HEAD + 2 * TAIL
    assert text.replace("x", "").splitlines()[::2] == [
        "first",
        f"[{job.output.written - stored():,} bytes of output dropped]",
    ]
    assert text.endswith("last\n")


def stored():
    return sum(len(chunk.data) for chunk in LogChunk.objects.all())
