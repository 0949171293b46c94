from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windows.timing import Timespan, parse_time


@given(
    st.integers(0, 30), st.integers(0, 400), st.timedeltas(timedelta(0), timedelta(days=3)), st.sampled_from([1, -1])
)
def test_a_printed_timespan_reads_back(months, days, exact, sign):
    timespan = Timespan(months, days, exact) * sign
    assert Timespan.parse(str(timespan)) == timespan


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("-0.00:45:00", Timespan(exact=timedelta(minutes=-45))),
        ("-2.03:00:00", Timespan(days=-2, exact=timedelta(hours=-3))),
        ("24:00:00", Timespan(exact=timedelta(hours=24))),
        ("0.00:00:00", Timespan()),
        (" 00:00:01.5 ", Timespan(exact=timedelta(seconds=1.5))),
        ("-P1Y2M", Timespan(months=-14)),
        ("p2w1dt5m", Timespan(days=15, exact=timedelta(minutes=5))),
    ],
)
def test_a_timespan_is_read(text, meaning):
    assert Timespan.parse(text) == meaning


@pytest.mark.parametrize("text", ["", "1", "01:00", "00:60:00", "1h", "P", "PT", "P1H", "--01:00:00", "P101Y"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="timespan"):
        Timespan.parse(text)


def test_a_day_follows_the_clocks_and_24_hours_do_not():
    noon, berlin = parse_time("2025-03-29T12:00+01:00"), ZoneInfo("Europe/Berlin")
    assert Timespan.parse("1.00:00:00").after(noon, berlin) == parse_time("2025-03-30T12:00+02:00")
    assert Timespan.parse("24:00:00").after(noon, berlin) == parse_time("2025-03-30T13:00+02:00")


def test_months_are_stepped_before_days():
    assert Timespan.parse("P1M2D").after(parse_time("2025-01-30")) == parse_time("2025-03-02")
