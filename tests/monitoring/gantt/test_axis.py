from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from monitoring.gantt.axis import ticks
from monitoring.gantt.viewport import Viewport
from windows.timing import Span, parse_time


def labels(start, end, zone, width=500):
    view = Viewport(Span(parse_time(start), parse_time(end)), width, ZoneInfo(zone))
    return [f"{tick.heading} {tick.label}" for tick in ticks(view)]


def test_a_repeated_hour_is_told_apart():
    assert labels("2026-10-24T22:30Z", "2026-10-25T02:30Z", "Europe/Berlin") == [
        "Sun Oct 25 01:00",
        "Sun Oct 25 02:00 CEST",
        "Sun Oct 25 02:00 CET",
        "Sun Oct 25 03:00",
    ]


def test_a_skipped_hour_has_no_tick():
    assert labels("2026-03-28T22:30Z", "2026-03-29T01:30Z", "Europe/Berlin", 300) == [
        "Sun Mar 29 00:00",
        "Sun Mar 29 01:00",
        "Sun Mar 29 03:00",
    ]


def test_ticks_fall_on_the_local_clock():
    assert labels("2026-03-01T12:00Z", "2026-03-02T12:00Z", "Asia/Kathmandu", 400) == [
        "Mon Mar 2 00:00",
        "Mon Mar 2 06:00",
        "Mon Mar 2 12:00",
    ]


@given(
    start=st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    power=st.floats(1, 9.5),
    zone=st.sampled_from(["UTC", "America/Sao_Paulo", "Australia/Lord_Howe"]),
)
def test_any_range_has_ticks_that_do_not_crowd(start, power, zone):
    view = Viewport(Span(start, start + timedelta(seconds=10**power)), 1200, ZoneInfo(zone))
    found = ticks(view)
    assert 3 <= len(found) <= 16
    assert all(view.pixels(after.at - before.at) > 36 for before, after in pairwise(found))
