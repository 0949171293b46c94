"""Most values here are those of Microsoft's references for Data Factory and for ARM."""

import re
from datetime import UTC

import pytest

from windows.definitions.parameters import evaluate
from windows.definitions.templates.scope import EvaluationBudget, TemplateScope, Unresolved
from windows.timing import Span, parse_time

NOW = parse_time("2026-03-01T00:00:00Z")


def in_parameter(source):
    return evaluate({"p": f"@{source}"}, Span(NOW, NOW), NOW, UTC)["p"].value


def in_template(source):
    return TemplateScope({}, {}, EvaluationBudget()).resolve(f"[{source}]")


SHARED = [
    ("startsWith('hello world', 'hello')", True),
    ("startsWith('abcdef', 'A')", True),
    ("startsWith('hello world', 'greetings')", False),
    ("endsWith('abcdef', 'F')", True),
    ("endsWith('hello world', 'universe')", False),
    ("indexOf('hello world', 'world')", 6),
    ("indexOf('abcdef', 'CD')", 2),
    ("indexOf('abcdef', 'z')", -1),
    ("indexOf('Maße: 3', ':')", 4),
    ("lastIndexOf('test', 't')", 3),
    ("lastIndexOf('abcdef', 'AB')", 0),
    ("toUpper('Straße')", "STRAßE"),
    ("base64('hello')", "aGVsbG8="),
    ("base64ToString('aGVsbG8=')", "hello"),
    ("dataUriToString('data:;base64,SGVsbG8sIFdvcmxkIQ==')", "Hello, World!"),
    ("uriComponent('http://contoso.com/a b')", "http%3A%2F%2Fcontoso.com%2Fa%20b"),
    ("uriComponentToString('http%3A%2F%2Fcontoso.com')", "http://contoso.com"),
    ("take('hello', 3)", "hel"),
    ("take(createArray(0, 1, 2, 3, 4), 3)", [0, 1, 2]),
    ("take('hello', -1)", ""),
    ("skip(createArray(0, 1, 2, 3), 1)", [1, 2, 3]),
    ("skip('one two three', -1)", "one two three"),
    ("union(createArray(1, 2, 3), createArray(1, 2, 10, 101))", [1, 2, 3, 10, 101]),
    ("intersection(createArray(1, 2, 3), createArray(101, 2, 1, 10), createArray(6, 8, 1, 2))", [1, 2]),
    ("array('hello')", ["hello"]),
    ("json('[1, 2, 3]')", [1, 2, 3]),
    ("""json('{"fullName": "Sophia Owen"}').fullName""", "Sophia Owen"),
    ("coalesce(json('{}')?.a?['b'], json('[]')?[0], 'none')", "none"),
    ("contains('hello world', 'World')", False),
    ("float('10.333')", 10.333),
    ("min(1, 2, 3)", 1),
    ("max(createArray(1, 2.5, 2))", 2.5),
    ("range(3, 4)", [3, 4, 5, 6]),
    ("add(1, 1.5)", 2.5),
    ("sub(10.3, .3)", 10.0),
    ("sub(10, 10.333)", -0.333),
    ("mul(10, 10.333)", 103.33),
    ("string(mul(1.5, 2))", "3"),
    ("div(11, 5)", 2),
    ("div(10.333, 10)", 1.0333),
    ("div(9223372036854775807, 1)", 9223372036854775807),
    ("mod(3, 2)", 1),
    ("mod(-5, 2)", -1),
    ("mod(5.5, -2)", 1.5),
    ("greater('apple', 'banana')", False),
]
IN_PARAMETERS = [
    ("dataUri('hello')", "data:text/plain;charset=utf-8;base64,aGVsbG8="),
    ("""contains(json('{"one": 1}'), 'ONE')""", False),
    ("""union(json('{"a": {"x": 1}, "b": 1}'), json('{"a": {"y": 2}}'))""", {"a": {"y": 2}, "b": 1}),
    ("rand(4, 5)", 4),
    ("convertToUtc('2026-11-01T01:30:00', 'Pacific Standard Time', 'u')", "2026-11-01 09:30:00Z"),
    ("convertTimeZone('2026-10-25T01:30:00', 'Europe/Dublin', 'Tokyo Standard Time', 'HH:mm')", "10:30"),
    ("convertToUtc('2026-03-08T02:30:00', 'Pacific Standard Time', 'u')", "2026-03-08 10:30:00Z"),
    ("convertTimeZone('2026-07-01T08:00:00Z', 'GMT Standard Time', 'Europe/Berlin', 'HH:mm')", "10:00"),
    ("convertToUtc('2026-07-01T08:00:00Z', 'Greenwich Standard Time', 'HH:mm')", "08:00"),
    ("convertTimeZone('2018-01-01T08:00:00.0000000Z', 'UTC', 'Pacific Standard Time')", "2018-01-01T00:00:00.0000000"),
]
IN_TEMPLATES = [
    ("contains(createObject('one', 'a'), 'ONE')", True),
    ("contains(createObject('one', 'a'), 'a')", False),
    ("contains(createArray('one'), 'ONE')", False),
    ("greater('A', 'a')", True),
    ("lessOrEquals('A', 'a')", False),
    ("less('apple', 'Banana')", True),
    ("uri('http://a.org', 'x.sh')", "http://a.org/x.sh"),
    ("uri('http://contoso.org/firstpath', 'myscript.sh')", "http://contoso.org/myscript.sh"),
    ("uri('http://contoso.org/firstpath/', 'myscript.sh')", "http://contoso.org/firstpath/myscript.sh"),
    ("uri('http://contoso.org/firstpath/', '/myscript.sh')", "http://contoso.org/firstpath/myscript.sh"),
    ("uri('https://a.org/b/main.json?sig=x/y', '../c.json')", "https://a.org/c.json"),
    ("uri('abfss://raw@lake.example/in/', 'day')", "abfss://raw@lake.example/in/day"),
    ("padLeft('123', 10, '0')", "0000000123"),
    ("split('one;two,three', createArray(',', ';'))", ["one", "two", "three"]),
    ("dataUri('Hello')", "data:text/plain;charset=utf8;base64,SGVsbG8="),
    ("""union(json('{"a": {"x": 1}}'), json('{"A": {"y": 2}}'))""", {"a": {"x": 1, "y": 2}}),
    ("intersection(createObject('one', 'a', 'two', 'b'), createObject('one', 'a', 'two', 'z'))", {"one": "a"}),
]


@pytest.mark.parametrize(("source", "expected"), SHARED + IN_PARAMETERS)
def test_a_parameter_gives_data_factorys_value(source, expected):
    assert repr(in_parameter(source)) == repr(expected)


@pytest.mark.parametrize(("source", "expected"), SHARED + IN_TEMPLATES)
def test_a_template_gives_arms_value(source, expected):
    assert repr(in_template(source)) == repr(expected)


def test_a_guid_is_new_each_time_and_no_part_of_a_template():
    assert re.fullmatch(r"\([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\)", in_parameter("guid('P')"))
    assert in_parameter("guid()") != in_parameter("guid()")
    assert isinstance(in_template("guid('D')"), Unresolved)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("convertTimeZone('2026-01-01T08:00:00Z', 'GMT Standard Time', 'UTC')", "not a local time in Europe/London"),
        ("convertToUtc(trigger().outputs.windowStartTime, 'Europe/Berlin')", "not a local time in Europe/Berlin"),
        ("trigger()?.outputs?.windowStart", 'Did you mean "windowStartTime"?'),
        ("json('{}').a", "no property"),
        ("float('1,234')", "with no comma"),
        ("float('nan')", "is not a number"),
        ("float('1e999')", "64 bits"),
        ("json('[NaN]')", "is NaN"),
        (r"""json('"\u0000"')""", "which is not text"),
        (f"json('{'[' * 5000}')", "nested too deeply"),
        ("base64ToString('AA==')", "not text in base64"),
        ("uriComponentToString('%ff')", "not escaped text"),
        ("min(1, '2')", "is not a number"),
        ("max(createArray())", "one or more numbers"),
        ("range(0, 9999999999)", "over 100,000 bytes"),
        ("mod(1.5, 0)", "divides by zero"),
        ("first(trigger())", "has no order"),
        ("union(createArray(1), json('{}'))", "only lists, or only objects"),
    ],
    ids=range(18),
)
def test_what_has_no_right_value_is_an_error(source, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        in_parameter(source)
