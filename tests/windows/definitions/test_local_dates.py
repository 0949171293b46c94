"""On a trigger with a time zone, a date is the local one or the definition is refused."""

import re
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.product import trigger
from windows.definitions.expressions.window import WindowScope
from windows.definitions.limits import Limits
from windows.definitions.parameters import date_fault, evaluate
from windows.timing import Frequency, Grid, parse_time

BERLIN, LONDON, NEW_YORK = "Europe/Berlin", "Europe/London", "America/New_York"


def spelled(text):
    outputs = {"START": "windowStartTime", "END": "windowEndTime", "DATE": "windowDate"}
    for short, name in outputs.items():
        text = re.sub(rf"\b{short}\b", f"trigger().outputs.{name}", text)
    return text


def fault(text, zone, frequency="Day", start="2026-01-05", delay=0):
    grid = Grid.every(1, Frequency(frequency), parse_time(start, ZoneInfo(zone)), zone)
    return date_fault({"p": spelled(text)}, grid, timedelta(hours=delay))


def shop(day, **properties):
    schedule = {"frequency": "Day", "timeZone": "Europe/Lisbon", "startTime": "2025-03-29T00:00:00", "endTime": None}
    return trigger("Shop", parameters={"day": day}, **schedule | properties)


def test_the_error_names_the_field_a_window_that_goes_wrong_and_the_cure(read):
    [error] = read(shop(spelled("@formatDateTime(START, 'yyyy-MM-dd')"))).findings.errors
    assert error.location.field == "properties.pipeline.parameters.day"
    assert 'window of 2025-03-31 it gets "2025-03-30", where Europe/Lisbon has "2025-03-31"' in error.message
    for cure in ("trigger().outputs.windowDate", "convertFromUtc(TIME, 'Europe/Lisbon')", "(TIME, 'UTC')"):
        assert cure in error.message


def test_a_date_deep_in_an_object_is_found_and_a_secure_value_is_no_expression(read):
    day = spelled("@{substring(START, 0, 10)}")
    assert read(shop({"paths": [{"type": "Expression", "value": day}]})).findings.errors
    assert not read(shop({"type": "SecureString", "value": day})).findings.errors


@pytest.mark.parametrize(
    "case",
    [
        ("@formatDateTime(START, 'yyyy-MM-dd')", LONDON),
        ("@formatDateTime(START, 'yyyy-MM-dd')", "Asia/Kolkata"),
        ("@formatDateTime(START, 'yyyy-MM-dd')", "Pacific/Kiritimati"),
        ("@formatDateTime(START, 'yyyy-MM-dd')", NEW_YORK, "Day", "2026-01-05T19:00"),  # in winter only
        ("@formatDateTime(START, 'yyyy-MM-dd')", BERLIN, "Day", "2026-01-05T01:30"),  # in summer only
        ("@formatDateTime(END, 'yyyyMMdd')", BERLIN),
        ("@formatDateTime(trigger().scheduledTime, 'D')", BERLIN),
        ("@FORMATDATETIME(triggerOutputs()['windowstarttime'], 'yyyy')", BERLIN),
        ("@addSeconds(END, -1, 'yyyy-MM-dd')", NEW_YORK),
        ("@addHours(START, 1, 'yyyy-MM-dd')", BERLIN),
        ("@formatDateTime(START, 'yyyy-MM')", LONDON, "Month", "2026-01-01"),
        ("@formatDateTime(START, 'MMMM')", BERLIN, "Week"),
        ("@formatDateTime(START, 'yyyy')", BERLIN, "Week"),  # not until a year begins on a Monday
        ("@formatDateTime(START, 'yyyy-MM-ddT00:00:00Z')", BERLIN),
        ("@addDays(START, -100, 'yyyy-MM')", BERLIN),  # on one day of each month
        ("@startOfDay(START)", BERLIN),
        ("@startOfMonth(START)", BERLIN),
        ("@dayOfWeek(START)", BERLIN, "Week"),
        ("@dayOfYear(START)", BERLIN),
        ("@div(ticks(START), 864000000000)", BERLIN),
        ("@first(split(START, 'T'))", BERLIN),
        ("@split(START, '-')[1]", BERLIN),
        ("@take(START, indexOf(START, 'T'))", LONDON),
        ("@concat(guid(), take(skip(END, 5), 2))", BERLIN),
        ("@startsWith(START, '2026-12-25')", BERLIN),
        ("""@json(concat('["', take(START, 10), '", "', START, '"]'))""", BERLIN),
        ("@base64(take(json(string(triggerOutputs())).windowStartTime, 10))", BERLIN),
        ("@max(dayOfMonth(START), 5)", BERLIN),
        ("@convertTimeZone(take(START, 10), 'Europe/Berlin', 'Asia/Tokyo')", BERLIN),
        ("@contains(START, '-12-25')", BERLIN),
        ("@if(equals(dayOfMonth(START), 11), END, START)", BERLIN),
        ("raw/@{addDays(START, -1, 'yyyy/MM/dd')}/from-@{START}.csv", BERLIN),
        ("@concat(substring(START, 0, 10), '/', START)", BERLIN),
        ("@{substring(START, 0, 10)}_@{utcNow('HHmmss')}", BERLIN),
        ("@utcNow('yyyy-MM-dd')", BERLIN),
        ("@formatDateTime(trigger().startTime, 'yyyy-MM-dd')", NEW_YORK, "Day", "2026-01-05", 21),
        ("@convertFromUtc(startOfDay(START), 'Europe/Berlin', 'yyyy-MM-dd')", BERLIN),
        ("@convertFromUtc(addDays(START, -1), 'Europe/Berlin', 'yyyy-MM-dd')", BERLIN),  # after the day of 23 hours
        ("@convertFromUtc(addToTime(START, -1, 'Month'), 'Europe/Berlin', 'MM')", BERLIN, "Month", "2026-01-01"),
        ("@div(dayOfMonth(START), dayOfWeek(DATE))", BERLIN, "Day", "2026-01-04"),  # which fails on the first window
    ],
    ids=str,
)
def test_a_date_that_misses_the_local_one_at_any_time_of_year_is_refused(case):
    assert "takes a date from a UTC time" in fault(*case)


@pytest.mark.parametrize(
    "case",
    [
        ("@DATE", BERLIN),
        ("@addDays(DATE, -1, 'yyyy/MM/dd')", BERLIN),
        ("@START", BERLIN),
        ("@triggerOutputs()", BERLIN),
        ("from @{addDays(START, -1)} to @{END} @@{substring(START, 0, 10)}", BERLIN),
        ("@formatDateTime(START, 'yyyy-MM-ddTHH:mm:ssZ')", "Asia/Kolkata"),
        ("@formatDateTime(START, 'yyyyMMddHH')", BERLIN),
        ("@{substring(START, 0, 10)} @{formatDateTime(START, 'HH:mm')}Z", BERLIN),
        ("@base64(take(START, 19))", BERLIN),
        ("@concat(rand(0, 2), take(guid('N'), 1), take(START, 10))", NEW_YORK),
        ("@max(ticks(START), ticks('2026-06-01T00:00:00Z'))", BERLIN),
        ("@formatDateTime(START, 'mm')", "Asia/Kolkata"),
        ("@concat(DATE, '_', div(sub(ticks(END), ticks(START)), 36000000000))", BERLIN),
        ("@greaterOrEquals(START, '2026-06-01T04:00:00Z')", NEW_YORK),
        ("@formatDateTime(START, 'yyyy-MM-dd')", NEW_YORK),
        ("@formatDateTime(startOfDay(END), 'yyyy-MM-dd')", NEW_YORK),
        ("@formatDateTime(START, 'yyyy-MM-dd')", "Atlantic/Reykjavik"),
        ("@formatDateTime(START, 'yyyy-MM-dd')", "UTC"),
        ("@formatDateTime(START, 'yyyy-MM-dd')", BERLIN, "Day", "2026-01-05T06:00"),
        ("@substring(formatDateTime(START, 'yyyy-MM-dd'), 0, 7)", BERLIN, "Month", "2026-01-15"),
        ("@addSeconds(END, -1, 'yyyy-MM-dd')", BERLIN),
        ("@convertFromUtc(START, 'W. Europe Standard Time', 'yyyy-MM-dd')", BERLIN),
        ("@convertFromUtc(addSeconds(END, -1), 'America/New_York', 'yyyy-MM-dd')", NEW_YORK),
        ("@convertTimeZone(addMinutes(START, 5), 'UTC', 'America/Santiago', 'yyyy-MM-dd')", "America/Santiago"),
        ("@convertToUtc(startOfMonth(convertFromUtc(START, 'Europe/Berlin')), 'Europe/Berlin')", BERLIN),
        ("@formatDateTime(convertFromUtc(START, 'UTC'), 'yyyy-MM-dd')", BERLIN),
        ("@convertFromUtc(addDays(START, -1), 'UTC', 'yyyy-MM-dd')", LONDON),
        ("@if(true, concat(START), dayOfWeek(START))", BERLIN),
        ("@addDays(START, 1)", BERLIN, "Month", "9998-01-01"),
    ],
    ids=str,
)
def test_whole_timestamps_local_dates_and_dates_said_to_be_in_utc_are_accepted(case):
    assert fault(*case) == ""


def test_an_expression_too_large_to_try_on_a_year_is_refused():
    assert "too much work" in fault(f"@{'toLower(' * 20}concat(START, '{'x' * 9000}'{')' * 21}", BERLIN)


def test_long_fixed_text_around_a_time_is_no_work():
    assert fault(f"@concat(concat(concat('{'x' * 15000}', START), ' and '), END)", BERLIN) == ""


@pytest.mark.parametrize("text", ["@concat('t#/', substring(START, 0, 10))", "@addDays(START, -#, 'yyyy/MM/dd')"])
def test_a_project_of_many_triggers_does_not_try_each_on_a_whole_year(monkeypatch, text):
    calls, call = [], WindowScope.call
    monkeypatch.setattr(WindowScope, "call", lambda *arguments: calls.append(1) or call(*arguments))
    assert not any(fault(text.replace("#", str(number)), NEW_YORK) for number in range(100))
    assert 0 < len(calls) < 5000


@pytest.mark.parametrize("text", ["@DATE", "@{concat(DATE)}", "@triggerOutputs().WINDOWDATE"])
@pytest.mark.parametrize(("zone", "date"), [(ZoneInfo(BERLIN), "2026-12-01"), (UTC, "2026-11-30")])
def test_window_date_is_the_date_of_the_start_in_the_triggers_zone(text, zone, date):
    window = Grid.every(1, Frequency.MONTH, parse_time("2026-11-30T23:00:00Z"), BERLIN).window(0)
    assert evaluate({"p": spelled(text)}, window, window.end, zone)["p"].value == date


@pytest.mark.parametrize("day", ["@DATE", "raw/@{addDays(triggerOutputs()['WINDOWdate'], -1)}"])
def test_data_factory_has_no_window_date(read, day):
    assert not read(trigger("Load", parameters={"day": spelled(day), "note": "windowDate"})).findings.errors
    [error] = read(limits=Limits(adf=True)).findings.errors
    assert error.location.field == "properties.pipeline.parameters.day"
    assert "Data Factory has no windowDate" in error.message


@pytest.mark.parametrize(("zone", "count"), [(BERLIN, 1), (NEW_YORK, 0)])
def test_a_command_that_cuts_a_wrong_date_from_the_start_draws_a_warning(read, zone, count):
    files = {"pipelines.toml": "[Shop]\ncommand = 'touch ${TW_WINDOW_START%T*}'"}
    warnings = read(shop(1, timeZone=zone), files=files).findings.warnings
    assert [each.location.field for each in warnings if "TW_WINDOW_DATE" in each.message] == ["Shop.command"] * count
