import pytest

from tests.support.product import trigger
from windows.definitions.parameters import evaluate
from windows.timing import Span, parse_time

WINDOW = Span(parse_time("2017-09-08T05:30:00Z"), parse_time("2017-09-08T17:30:00Z"))
START = "trigger().outputs.windowStartTime"


def value(written):
    return evaluate({"p": written}, WINDOW, parse_time("2017-09-09T00:00:07.25Z"))["p"].value


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("@addMinutes('2018-03-15T00:10:00Z', 10)", "2018-03-15T00:20:00.0000000Z"),
        ("@ADDDAYS('2018-03-15T02:00:00+02:00', -15, 's')", "2018-02-28T00:00:00"),
        ("@addToTime('2020-01-31T00:00:00Z', 1, 'month', 'yyyy-MM-dd')", "2020-02-29"),
        ("@subtractFromTime('2020-02-29T00:00:00Z', 1, 'Year', 'yyyy-MM-dd')", "2019-02-28"),
        (f"@startOfMonth({START})", "2017-09-01T00:00:00.0000000Z"),
        (f"@startOfHour({START}, 'u')", "2017-09-08 05:00:00Z"),
        ("@dayOfWeek('2026-03-01')", 0),
        (f"@dayOfYear({START})", 251),
        ("@convertFromUtc('2018-01-01T08:00:00.0000000Z', 'Pacific Standard Time')", "2018-01-01T00:00:00.0000000"),
        ("@convertFromUtc('2018-07-01T08:00:00Z', 'Europe/Berlin', 'HH:mmK')", "10:00"),
        ("@convertToUtc('01/01/2018 00:00:00', 'Pacific Standard Time')", "2018-01-01T08:00:00.0000000Z"),
        ("@utcNow('ss.FFF')", "07.25"),
        ("@triggerOutputs()?['windowEndTime']", "2017-09-08T17:30:00Z"),
        ("@concat('it''s ', 1, toUpper('x'))", "it's 1X"),
        ("a@{concat('}', '@{')}b@{add(1, 2)}", "a}@{b3"),
        ("@{equals(1, 1)}", "True"),
        ("@substring(replace('a-b-c', '-', ''), 1, 2)", "bc"),
        ("@div(-7, 2)", -3),
        ("@div(7, 2.0)", 3.5),
        ("@sub(int('09'), 01)", 8),
        ("@if(and(not(bool(0)), less('a', 'b')), 'yes', div(1, 0))", "yes"),
        ("@split('a/b', '/')[1]", "b"),
    ],
)
def test_an_expression_gives_its_value_and_keeps_its_type(written, expected):
    assert (value(written), type(value(written))) == (expected, type(expected))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("-dd-MM-yyyy-HH-mm-ss-ffff", "-08-09-2017-17-30-00-0000"),
        ("ddd d MMM yy h:mm tt", "Fri 8 Sep 17 5:30 PM"),
        ("yyyy-MM-ddTHH:mm:ss.FFFzzz", "2017-09-08T17:30:00+00:00"),
        ("''day''=dd \\h\"ms\"K", "day=08 hmsZ"),
        ("YYYY-MM", "YYYY-09"),
        ("D", "Friday, September 8, 2017"),
        ("%d", "8"),
    ],
)
def test_formats_are_those_of_dot_net(pattern, expected):
    assert value(f"@formatDateTime(trigger().outputs.windowEndTime, '{pattern}')") == expected


@pytest.mark.parametrize(
    ("untaken", "words"),
    [
        (f"formatDate({START})", 'Did you mean "formatDateTime"?'),
        (f"addDays({START})", "takes 2 to 3 arguments, not 1. Write addDays(time, count, format?)"),
        (f"addDays({START}, '1')", "is not a whole number"),
        ("trigger().outputs.windowStart", 'Did you mean "windowStartTime"?'),
        ("trigger.outputs", "Write trigger()"),
        (f"addToTime({START}, 1, 'Days')", 'Did you mean "Day"?'),
        (f"convertFromUtc({START}, 'Pacific Time')", "is not a time zone"),
        ("utcNow('H')", "'%H'"),
        ('utcNow("o")', "character 20 of the expression is unexpected"),
        ("concat(" * 70 + "1" + ")" * 70, "at most 64 levels"),
        (f"'{'a' * 25_000}'", "at most 24,576 characters"),
    ],
    ids=range(11),
)
def test_a_mistake_in_any_branch_is_an_error_when_the_trigger_is_saved(read, untaken, words):
    (error,) = read(trigger("Load", parameters={"p": f"@if(true, 1, {untaken})"})).findings.errors
    assert error.location.field == "properties.pipeline.parameters.p"
    assert words in error.message


@pytest.mark.parametrize(
    "written",
    [
        "@" + "replace(" * 40 + "'a'" + ", 'a', 'aaaaaaaaaa')" * 40,
        ["@" + "replace(" * 4 + "'a'" + ", 'a', 'aaaaaaaaaa')" * 4] * 11,
        "@mul(9223372036854775807, 2)",
        "@div(1, 0)",
        "@greater(1, 'a')",
        f"@addDays({START}, 9999999999)",
        "@substring('abc', 2, 5)",
    ],
    ids=range(7),
)
def test_what_cannot_be_evaluated_is_a_value_error(written):
    with pytest.raises(ValueError, match=r"\. [A-Z]"):
        value(written)


def test_the_trial_uses_the_first_window(read):
    parameters = {"p": f"@div(1, sub(dayOfMonth(addDays({START}, -400)), 25))"}
    fine = trigger("Fine", parameters=parameters, startTime="2026-03-02T00:00:00Z", endTime=None)
    broken = trigger("Broken", parameters=parameters, startTime="2026-03-01T00:00:00Z", endTime=None)
    assert list(read(fine, broken).triggers) == ["fine"]


@pytest.mark.parametrize(
    ("pattern", "cures"),
    [
        ("YYYY-MM", ["Write yyyy"]),
        ("yyyy-mm-dd", ["Write MM"]),
        ("mm/dd/yyyy", ["Write MM"]),
        ("HH:MM:ss", ["Write mm"]),
        ("yyyy-MM-dd HH:MM", ["Write mm"]),
        ("ddMMyyyy HHmmss", []),
        ("HH:mm dd.MM.yyyy", []),
    ],
)
def test_a_format_that_looks_mistaken_is_a_warning(read, pattern, cures):
    project = read(trigger("Load", parameters={"p": f"@formatDateTime({START}, '{pattern}')"}))
    assert list(project.triggers) == ["load"]
    assert all(cure in warning.message for cure, warning in zip(cures, project.findings.warnings, strict=True))
