import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.product import trigger
from windows.definitions.changes import trigger_differences
from windows.definitions.findings import SourceLocation
from windows.definitions.limits import DEFAULT_LIMITS, Limits
from windows.definitions.project import Project
from windows.definitions.trigger import TriggerDefinition

BERLIN = {"frequency": "Day", "timeZone": "Europe/Berlin", "endTime": None}


def load(*needs, **properties):
    return trigger("Load", *needs, **properties)


def definition(*needs, **properties):
    return TriggerDefinition.model_validate(load(*needs, **properties))


def only(findings):
    (finding,) = findings
    return finding.location.field.removeprefix("properties.").removeprefix("typeProperties."), finding.message


@pytest.mark.parametrize(
    ("document", "field", "cure"),
    [
        (trigger("a/b") | {"properties": load()["properties"]}, "name", "none of"),
        (load() | {"name": "x" * 261}, "name", "260"),
        (load(frequency="Hours"), "frequency", 'Did you mean "Hour"?'),
        (load(interval=0), "interval", "from 1"),
        (load(interval=1.5), "interval", "whole number"),
        (load(interval=True), "interval", "whole number"),
        (load(interval=10**9), "interval", "100 years"),
        (load(interval=10**40), "interval", "too large"),
        (load(startTime="01/03/2026"), "startTime", "ISO 8601"),
        (load(startTime=20260301), "startTime", "in quotes"),
        (load(endTime="2026-02-01"), "endTime", "Move it later"),
        (load(endTiem="2027-01-01"), "endTiem", 'Did you mean "endTime"?'),
        (load(endtime="2027-01-01"), "endTime", "given twice"),
        (load(delay="-00:01:00"), "delay", "minus sign"),
        (load(delay="P1M"), "delay", "in days"),
        (load(maxConcurrency=None), "maxConcurrency", "is required"),
        (load(maxConcurrency=51), "maxConcurrency", "TWMONITOR_MAX_CONCURRENCY"),
        (load(retryPolicy={"count": -1}), "retryPolicy.count", "from 0"),
        (load(retryPolicy={"intervalInSeconds": float("nan")}), "retryPolicy.intervalInSeconds", "NaN"),
        (load(retryPolicy=3), "retryPolicy", "an object"),
        (load(timeZone="Europe/Berlin"), "timeZone", '"Day", "Week" and "Month"'),
        (load(frequency="Day", timeZone="Europe/Berln"), "timeZone", 'Did you mean "Europe/Berlin"?'),
        (load(dependencyTimeout="00:00:00"), "dependencyTimeout", "Make it longer"),
        (load(*"ABCDEF"), "dependsOn", "TWMONITOR_MAX_DEPENDENCIES"),
        (load("self"), "dependsOn[0].offset", "must look backwards"),
        (load(("self", "01:00:00")), "dependsOn[0].offset", "must look backwards"),
        (load(("self", "-1h")), "dependsOn[0].offset", "hh:mm:ss"),
        (load(("self", "-01:00:00", "-01:00:00")), "dependsOn[0].size", "positive size"),
        (load(parameters={"day": "@utcNo()"}), "pipeline.parameters.day", "utcNow"),
        (load(parameters={"a=b": 1}), "pipeline.parameters.a=b", "environment variable"),
        (load(parameters={"p": "x" * 200_000}), "pipeline.parameters.p", "in a file"),
        (load(parameters={"p": "a\0"}), "pipeline.parameters.p", "\\u0000"),
        (load(delay="\udc00"), "delay", "\\udc00"),
        (load() | {"owner": ["\ud800"]}, "owner[0]", "\\ud800"),
    ],
)
def test_an_error_names_the_field_and_the_cure(read, document, field, cure):
    project = read(document)
    found, message = only(project.findings.errors)
    assert (found, project.triggers) == (field, {})
    assert cure in message


@pytest.mark.parametrize(
    ("document", "field", "words"),
    [
        (load(endTime="2026-03-01T02:30:00Z"), "endTime", "2026-03-01T02:00:00Z to 2026-03-01T02:30:00Z"),
        (load(endTime="2026-03-01T00:30:00Z"), "endTime", "no window at all"),
        (load(startTime="2026-03-01T00:00:00.0000001Z"), "startTime", "fraction"),
        (load(frequency="Day", startTime="2026-03-01T00:00:00+01:00", endTime=" "), "startTime", "add a timeZone"),
        (load(delay="24:00:00"), "delay", 'as 24 days. Write "1.00:00:00"'),
        (load(("self", "-01:00:00", "00:00:00")), "dependsOn[0].size", "zero"),
        (load(("self", "-01:00:00", "02:00:00")), "dependsOn[0].size", "cut"),
        (load(("self", "-00:30:00")), "dependsOn[0].offset", "cut"),
        (load(("self", "-P1M", "P30D"), startTime="2026-04-01", endTime=None), "dependsOn[0].size", "cut"),
    ],
)
def test_a_warning_names_the_field_and_keeps_the_trigger(read, document, field, words):
    project = read(document)
    found, message = only(project.findings.warnings)
    assert (found, list(project.triggers)) == (field, ["load"])
    assert words in message


def test_an_ordinary_project_draws_no_warning(read):
    project = read(
        load(("self", "-01:00:00"), startTime="2026-03-01T01:00:00.000+01:00", endTime="9999-12-31T23:59:59Z"),
        trigger("Daily", "Load", ("self", "-1.00:00:00"), **BERLIN, startTime="2026-03-02"),
        trigger("Monthly", "Daily", ("self", "-P1M"), **BERLIN | {"frequency": "Month"}, startTime="2026-03-31"),
    )
    assert project.findings.errors + project.findings.warnings == []


def test_all_errors_are_reported_at_once_and_a_misspelt_key_is_one(read):
    document = load(interval=0, delay="soon", maxConcurency=1)
    del document["properties"]["typeProperties"]["maxConcurrency"]
    errors = read(document, trigger("Other", frequency="Year")).findings.errors
    assert [(error.location.file, error.location.field.split(".")[-1]) for error in errors] == [
        ("0.json", "interval"),
        ("0.json", "delay"),
        ("0.json", "maxConcurency"),
        ("1.json", "frequency"),
    ]


def test_limits_raise_the_ceilings(read):
    project = read(load(*"ABCDEF", maxConcurrency=200), *map(trigger, "ABCDEF"), limits=Limits(200, 6))
    assert project.findings.errors == []


def test_keys_and_choices_match_in_any_case():
    document = load(("self", "-01:00:00"), "Other", retryPolicy={"count": 2}, lateAfter="never", **BERLIN)
    shouted = TriggerDefinition.model_validate(json.loads(json.dumps(document).upper().replace("NULL", "null")))
    assert trigger_differences(TriggerDefinition.model_validate(document), shouted) == []


def test_a_time_with_no_offset_is_in_the_triggers_zone():
    assert definition(**BERLIN, startTime="2026-07-01").schedule.to_json()["startTime"] == "2026-06-30T22:00:00Z"


def test_a_day_and_24_hours_differ_only_in_a_local_calendar():
    def differences(**zone):
        return trigger_differences(definition(("A", "-P1D"), **zone), definition(("A", "-24:00:00"), **zone))

    assert differences() == []
    assert list(map(str, differences(**BERLIN))) == ['dependsOn[0].offset: "-1.00:00:00" -> "-PT24H"']


@pytest.mark.parametrize(
    ("properties", "late_after"),
    [
        ({"frequency": "Second"}, timedelta(minutes=15)),
        ({}, timedelta(hours=1)),
        ({"frequency": "Month"}, timedelta(hours=6)),
        ({"lateAfter": "P2D"}, timedelta(days=2)),
        ({"lateAfter": "Never"}, None),
    ],
)
def test_late_after_is_one_period_within_bounds_unless_given(properties, late_after):
    assert definition(**properties).schedule.effective_late_after == late_after


def test_unknown_keys_outside_type_properties_are_kept():
    document = load() | {"owner": {"team": "data"}}
    document["properties"]["folder"] = "nightly"
    stored = TriggerDefinition.model_validate(document).to_json()
    assert (stored["owner"], stored["properties"]["folder"]) == ({"team": "data"}, "nightly")


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


PLAUSIBLE = ["never", "-P1M1D", "PT36H", "-25:00:00", "0001-01-01", "9999-12-31", "Month", "Second", "UTC", " ", "15"]
JSON = st.recursive(
    st.sampled_from(PLAUSIBLE) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "value", "x"]), inner),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.data())
def test_any_edit_gives_errors_or_a_definition_that_reads_back_unchanged(data):
    optional = {"delay": "00:10:00", "lateAfter": "P1D", "dependencyTimeout": "never", "retryPolicy": {"count": 1}}
    document = load(("self", "-P1D", "P1D"), "A", parameters={"p": 1}, **BERLIN | optional) | {"owner": 1}
    parent, key = data.draw(st.sampled_from(list(slots(document))))
    parent[key] = data.draw(JSON)
    project = Project()
    project.add_trigger(document, SourceLocation("file"), DEFAULT_LIMITS)
    assert bool(project.triggers) != bool(project.findings.errors)
    for _, original, _ in project.triggers.values():
        again = TriggerDefinition.model_validate(json.loads(json.dumps(original.to_json())))
        assert (again.to_json(), again.schedule.grid) == (original.to_json(), original.schedule.grid)
