from datetime import timedelta

import pytest

from tests.support.product import START, hour, trigger
from twmonitor.demo import PROJECT
from windows.definitions.limits import Limits

LATER = START + timedelta(hours=1001)
PREVIOUS = ("self", "-01:00:00")
BERLIN = {"frequency": "Day", "timeZone": "Europe/Berlin", "startTime": "2026-03-02"}


def endless(name, *needs, **properties):
    return trigger(name, *needs, **{"endTime": None} | properties)


def report(*needs, **properties):
    return endless("Report", *needs, **properties)


def only(findings):
    (finding,) = findings
    return f"{finding.location.field.partition('typeProperties.')[2]}: {finding.message}"


@pytest.mark.parametrize(
    ("document", "field", "words"),
    [
        (
            report(("Load", "03:00:00")),
            "dependsOn[0].offset",
            '3 hours after the window does. To look back, write "-03',
        ),
        (report(("Load", "00:00:00", "P7D"), interval=24), "dependsOn[0].size", 'set offset to "-6.00:00:00"'),
        (report(("Load", "PT0S", "P3M"), frequency="Month"), "dependsOn[0].size", 'set offset to "-P2M"'),
        (report(("Load", "PT0S", "P31D"), frequency="Month"), "dependsOn[0].size", "remove it"),
        (report("Load", startTime="2026-03-01T00:30:00Z"), "dependsOn[0]", f"all of {hour(0)} to {hour(2)}. Give"),
        (report("Load", frequency="Minute", interval=45), "dependsOn[0]", "share edges"),
        (report(("Load", "-00:30:00"), startTime=hour(1)), "dependsOn[0]", "whole numbers of Load's windows"),
        (report("Load", maxConcurrency=1, interval=24), "maxConcurrency", 'with the offset "-1.00:00:00"'),
    ],
)
def test_a_likely_slip_is_one_warning_with_its_cure(read, document, field, words):
    found = only(read(endless("Load"), document).findings.warnings)
    assert found.startswith(f"{field}: ")
    assert words in found


@pytest.mark.parametrize(
    "document",
    [
        report(PREVIOUS, maxConcurrency=1),
        report(PREVIOUS, maxConcurrency=50),
        report("Load", frequency="Minute", interval=15),
        report("Load", **BERLIN),
        report("Load", frequency="Month"),
        report(("Load", "06:00:00", "01:00:00"), interval=24),
        report(("Load", "-6.00:00:00", "7.00:00:00"), interval=24, startTime="2026-03-07"),
        report(("Monthly", "-6.00:00:00", "7.00:00:00"), interval=24, startTime="2026-03-28"),
        report("Monthly"),
    ],
)
def test_what_is_meant_draws_no_warning(read, document):
    upstreams = endless("Load", endTime="2099-01-01"), endless("Monthly", frequency="Month")
    assert read(*upstreams, document).findings.warnings == []


def test_a_range_past_the_upstreams_end_names_the_first_window_that_cannot_run(read):
    found = only(read(trigger("Load", windows=30), report("Load", interval=24)).findings.warnings)
    assert f"windows from {hour(24)} on can never run" in found
    assert read(trigger("Load", windows=30), report("Load", interval=24, endTime=hour(24))).findings.warnings == []


def test_a_long_backfill_is_counted_where_it_is_serial_or_heavy(read):
    def warnings(*needs, **properties):
        return read(report(*needs, **properties), now=LATER).findings.warnings

    assert "1,001 windows are due, and the self-dependency runs them one at a time" in only(warnings(PREVIOUS))
    assert "1,001 windows are due, and up to 50 will run at once" in only(warnings())
    assert "up to 24 will run at once" in only(warnings(("self", "-1.00:00:00")))
    assert warnings(maxConcurrency=4) == warnings(delay="01:00:00") == warnings(PREVIOUS, endTime=hour(9)) == []


def test_lacking_pipelines_are_one_warning_whose_lines_define_them(read):
    triggers = trigger("Load"), trigger("Größe 2"), trigger("load") | {"name": "Again"}
    (warning,) = read(*triggers, pipelines=False).findings.warnings
    assert '"Load", "Größe 2" are not defined, so 3 triggers cannot start' in warning.message
    assert len(read(files={"pipelines.toml": warning.snippet}, pipelines=False).findings.errors) == 2
    filled = read(files={"pipelines.toml": warning.snippet.replace('""', '"true"')}, pipelines=False).findings
    assert filled.errors + filled.warnings == []


def test_the_demos_dependencies_draw_no_warning(read):
    found = read(*(path.read_text() for path in (PROJECT / "triggers").iterdir())).findings
    assert [each for each in found.errors + found.warnings if "dependsOn" in each.location.field] == []


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (report(frequency="Week"), 'frequency: Data Factory has only "Minute", "Hour" and "Month". Use "Hour" with'),
        (report(frequency="Minute", interval=4), "interval: Data Factory's shortest window is 5 minutes"),
        (report(frequency="Month", timeZone="UTC"), "timeZone: "),
        (report(lateAfter="never"), "lateAfter: "),
        (report(maxConcurrency=51), "at most 50"),
        (report(retryPolicy={"intervalInSeconds": 29}), "from 30"),
        (report(retryPolicy={"intervalInSeconds": 30.5}), "whole number"),
        (report(delay="PT10M"), 'delay: Data Factory reads only [-][d.]hh:mm:ss. Write "00:10:00"'),
        (report(("self", "-P1M"), frequency="Month"), "cannot say months"),
        (report(*"ABCDEF"), "at most 5 other triggers"),
        (report(parameters=dict.fromkeys(map(str, range(51)), 1)), "50 parameters"),
    ],
)
def test_adf_rejects_what_only_works_here(read, document, words):
    fine = trigger("A", PREVIOUS, frequency="Minute", interval=5, delay="1.00:00:00"), *map(trigger, "BCDEF")
    assert read(document, *fine, limits=Limits(99, 9)).findings.errors == []
    assert words in only(read(limits=Limits(99, 9, adf=True)).findings.errors)
