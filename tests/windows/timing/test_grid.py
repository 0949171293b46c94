from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.windows.timing.cases import grid, grids
from windows.timing import ENDLESS, Span, format_time, parse_time


@given(grids, st.integers(-500, 500), st.floats(0, 0.999))
def test_windows_tile_time(own, index, fraction):
    start, end = own.window(index)
    assert start < end == own.window(index + 1).start
    for moment in (start, start + (end - start) * fraction, end - timedelta(microseconds=1)):
        assert own.index_at(moment) == index
    assert own.boundary(0) == own.start


@pytest.mark.parametrize(
    ("own", "boundaries"),
    [
        pytest.param("7 Second 2025-01-01T00:00:58", ["2025-01-01T00:01:05", "2025-01-01T00:01:12"], id="no rounding"),
        pytest.param("1 Month 2024-01-31", ["2024-02-29", "2024-03-31", "2024-04-30"], id="clamping is forgotten"),
        pytest.param("1 Week 2025-03-24 Europe/Berlin", ["2025-03-30T22:00"], id="a week of 167 hours"),
        pytest.param(
            "1 Day 2025-03-29T02:30 Europe/Berlin", ["2025-03-30T01:30", "2025-03-31T00:30"], id="a skipped time"
        ),
        pytest.param(
            "1 Day 2025-10-25T02:30 Europe/Berlin", ["2025-10-26T00:30", "2025-10-27T01:30"], id="a repeated time"
        ),
    ],
)
def test_windows_step_from_the_anchor(own, boundaries):
    assert [grid(own).boundary(index + 1) for index in range(len(boundaries))] == list(map(parse_time, boundaries))


def test_grids_that_cut_time_alike_are_equal():
    assert grid("1 Day 2025-01-01") == grid("24 Hour 2025-01-01T01:00+01:00") == grid("1 Day 2025-01-01 UTC")
    assert grid("1 Day 2025-01-01") != grid("1 Day 2025-01-01 Europe/London")


def test_touching_an_edge_is_not_overlap():
    span = Span(parse_time("2025-01-01T02:00"), parse_time("2025-01-01T04:00"))
    assert grid("1 Hour 2025-01-01").overlapping(span) == range(2, 4)


@pytest.mark.parametrize("own", ["1 Second 2025-01-01", "1 Month 2025-01-01 Asia/Tokyo"])
def test_the_end_of_time_does_not_overflow(own):
    own, last = grid(own), parse_time("9999-12-31T23:59:59-12:00")
    assert own.boundary(own.index_at(last)) <= last <= own.boundary(ENDLESS)


@pytest.mark.parametrize("text", ["2025-06-01", " 2025-06-01t00:00z ", "2025-06-01 02:00+02:00", "20250601T000000Z"])
def test_a_time_may_be_spelled_in_any_iso_way(text):
    assert format_time(parse_time(text)) == "2025-06-01T00:00:00Z"


def test_an_ambiguous_date_is_refused_with_an_example():
    with pytest.raises(ValueError, match="Write it like"):
        parse_time("01/06/2025")
