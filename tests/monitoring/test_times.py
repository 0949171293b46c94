from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from monitoring import times
from windows.timing import Span, Timespan, parse_time
from windows.wording import exactly, short_duration, stopwatch


@pytest.mark.parametrize(
    ("start", "hours", "zone", "text"),
    [
        ("2026-03-02T23:00", 1, "UTC", "Mar 2, 23:00 – 00:00 UTC"),
        ("2026-03-02T00:00", 24, "UTC", "Mar 2, 00:00 – Mar 3, 00:00 UTC"),
        ("2025-03-02T00:00:10", 1, "Asia/Dubai", "Mar 2 2025, 04:00:10 – 05:00:10 UTC+04"),
        ("2025-01-02T00:00", 372 * 24, "UTC", "Jan 2 2025, 00:00 – Jan 9 2026, 00:00 UTC"),
        ("2026-12-31T23:00", 1, "UTC", "Dec 31, 23:00 – 00:00 UTC"),
        ("2026-11-01T05:00", 1, "America/New_York", "Nov 1, 01:00 EDT – 01:00 EST"),
        ("2026-11-01T06:00", 1, "America/New_York", "Nov 1, 01:00 – 02:00 EST"),
    ],
)
@time_machine.travel(parse_time("2026-06-01"))
def test_a_period_is_labelled_and_tells_repeated_hours_apart(start, hours, zone, text):
    start = parse_time(start)
    assert times.period(Span(start, start + timedelta(hours=hours)), ZoneInfo(zone)) == text


@time_machine.travel(parse_time("2026-06-01"))
def test_whole_days_in_two_years_name_both():
    days = Span(parse_time("2025-01-02"), parse_time("2026-01-10"))
    assert times.whole_days(days, ZoneInfo("UTC")) == "Jan 2 2025 – Jan 9 2026"


def test_lengths_are_rough_and_timespans_exact():
    assert [short_duration(timedelta(seconds=each)) for each in (0.04, 1.54, 3725)] == ["40ms", "1.5s", "1h 2m"]
    assert [stopwatch(timedelta(seconds=each)) for each in (0.04, 60, 3725.9)] == ["0.04s", "1m00s", "62m05s"]
    assert [exactly(Timespan.parse(each)) for each in ("-6.00:00:01", "P1M", "00:00:00")] == [
        "−6d 1s",
        "1mo",
        "0",
    ]
