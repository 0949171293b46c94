import re

from hypothesis import given
from hypothesis import strategies as st

from windows.runners.masking import Masker


def through(secrets, writes):
    masker = Masker()
    masker.hide(secrets)
    return b"".join(map(masker.feed, writes)) + masker.feed(b"", final=True)


@given(st.lists(st.text("ab", min_size=4, max_size=6), max_size=3), st.lists(st.text("abc", max_size=9), max_size=8))
def test_exactly_the_bytes_of_a_secret_are_hidden_however_the_stream_is_cut(secrets, writes):
    text = "".join(writes)
    hidden = {
        at + each
        for secret in secrets
        for at in range(len(text))
        if text.startswith(secret, at)
        for each in range(len(secret))
    }
    expected = "".join("*" if at in hidden else letter for at, letter in enumerate(text))
    found = through(secrets, [each.encode() for each in writes]).decode()
    assert re.sub(r"\*+", "*", found) == re.sub(r"\*+", "*", expected)


def test_each_line_of_a_long_secret_is_hidden_on_its_own():
    assert through(["line one\nline two"], [b"got line two\r\n"]) == b"got ********\r\n"


def test_what_cannot_begin_a_secret_is_not_held_back():
    masker = Masker()
    masker.hide(["hunter2"])
    assert masker.feed(b"50% hunt") == b"50% "
