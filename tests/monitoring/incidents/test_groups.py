import json
import re
from html import unescape

import pytest
from click.testing import CliRunner
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from monitoring.incidents import groups
from monitoring.incidents.fingerprints import normalise_message
from monitoring.incidents.groups import windows_of_cause
from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import open_incidents, reports
from monitoring.models import FailureGroup, Incident
from monitoring.schemas.incidents import incident_json
from tests.support.failures import fail_next
from tests.support.world import DAY, START
from twmonitor.cli import main
from windows.diagnosis import StatusSnapshot


def causes(world):
    reconcile(world.now)
    [report] = reports(StatusSnapshot(world.now), open_incidents())
    return [(each["number"], each["windows"], each["last_line"]) for each in incident_json(report, world.now)["causes"]]


@pytest.fixture
def load(world):
    world.trigger("Load", start_time=START - DAY, windows=24, late_after=None)
    world.tick()


@pytest.fixture
def incident(world, load):
    """Files are missing for windows 0, 2 and 3, and that of window 1 is corrupt."""
    fail_next(world, "Reading\nNo file for Sat 28 Feb, 00:00\n")
    fail_next(world, "Reading\n<b>Bad</b> checksum\n")
    fail_next(world, "Opening\nNo file for ", "Sun 1 Mar, 02:00\n\n")
    fail_next(world, "x" * 5000 + "\n\x1b[31mNo file for Sun 1 Mar, 03:00\x1b[0m\r\n")
    reconcile(world.now)
    return Incident.objects.get().pk


MISSING, CORRUPT = (1, 3, "No file for Sat 28 Feb, 00:00"), (2, 1, "<b>Bad</b> checksum")
ONLY_MISSING_WAIVED = ["succeeded", "failed", "succeeded", "succeeded"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2026-03-01T05:00:00Z no /in/20260301.csv", "2026-12-31T23:59:59.123Z no /in/20261231.csv"),
        ("Fri Mar  6 09:00:00 CET 2026: late", "Mon Jun 15 11:30:00 CEST 2026: late"),
        ("run 0f8fad5b-d9cb-469f-a165-70867728950e lost", "run 7c9e6679-7425-40de-944b-e07fc1f90ae7 lost"),
        ("cannot open /tmp/tmpk3_xqzab/in.csv", "cannot open /tmp/tmpwyu07hrt/in.csv"),
        ("/tmp/tmp.XkQwzRtyUv: no such file", "/tmp/tmp.o9PLmnHjks: no such file"),
        ("got 900 KB in 20ms at 0x7fdad5dd9790", "got 1,200.5 MB in 3.2s at 0x7fe1a0b2c4d0"),
    ],
)
def test_numbers_times_and_ids_make_no_new_cause(one, other):
    assert normalise_message(one) == normalise_message(other)
    assert normalise_message(one) != normalise_message(f"{one} Permission denied")


def test_windows_are_grouped_by_exit_code_and_last_line(world, incident):
    fail_next(world, "No file for Sun 1 Mar, 04:00\n", code=2)
    fail_next(world)
    assert causes(world) == [(4, 1, ""), (3, 1, "No file for Sun 1 Mar, 04:00"), CORRUPT, MISSING]
    assert "checksum" not in str(FailureGroup.objects.values())


def test_a_window_that_fails_anew_between_two_looks_changes_group(world, incident):
    world.rerun("Load", 0)
    fail_next(world, "<b>Bad</b> checksum\n")
    assert world.named(windows_of_cause(StatusSnapshot(world.now), incident, 1)) == {("Load", 2), ("Load", 3)}
    assert [each[:2] for each in causes(world)] == [(2, 2), (1, 2)]


def test_a_cause_is_new_again_only_after_it_was_repaired(world, incident):
    world.rerun("Load", 1)
    assert causes(world) == [MISSING]
    fail_next(world, "<b>Bad</b> checksum\n")
    assert causes(world) == [CORRUPT, MISSING]
    world.waive("Load", 1)
    fail_next(world, "<b>Bad</b> checksum\n")
    assert causes(world) == [(3, *CORRUPT[1:]), MISSING]


def test_lines_that_never_repeat_end_in_one_group_for_each_exit_code(world, load, monkeypatch):
    monkeypatch.setattr(groups, "MAX_GROUPS", 2)
    for word, code in zip(["one", "two", "three", "four", "five"], [1, 1, 1, 1, 2], strict=True):
        fail_next(world, word, code=code)
    assert causes(world) == [(4, 1, "five"), (3, 2, "three"), (2, 1, "two"), (1, 1, "one")]
    assert [each.number for each in FailureGroup.objects.filter(is_mixed=True).order_by("number")] == [3, 4]


def test_a_look_reads_so_many_logs_and_none_twice(world, load, monkeypatch):
    monkeypatch.setattr(groups, "STEP", 4)
    for _ in range(10):
        fail_next(world, "No file")
    for left in (6, 2, 0):
        assert reconcile(world.now) == bool(left)
        assert reports(StatusSnapshot(world.now), open_incidents())[0].ungrouped == left
    with CaptureQueriesContext(connection) as captured:
        reconcile(world.now)
    assert not [each for each in captured if re.search("logchunk|^(UPDATE|INSERT)", each["sql"] or "")]


def test_the_console_waives_one_cause_and_offers_no_waiver_of_all(world, operator, incident):
    page = operator.get("/").text
    assert "&lt;b&gt;Bad&lt;/b&gt; checksum" in page
    assert f'id="waive-{incident}"' not in page
    address = unescape(re.search(f'id="waive-{incident}-1"[^>]*href="([^"]+)"', page)[1])
    signed = operator.get(address).context["signed"]
    operator.post(reverse("confirm"), {"plan": signed, "reason": "A holiday."})
    assert world.statuses("Load")[:4] == ONLY_MISSING_WAIVED
    page = operator.get(f"/incidents/{incident}/").text
    assert f'id="cause-{incident}-1"' not in page
    assert f"cause={incident}.2" in re.search(f'id="waive-{incident}"[^>]*', page)[0]
    assert operator.get(address).context["is_empty"]
    for wrong in (f"{incident}.9", f"{incident + 1}.1", "2"):
        assert operator.get(f"/runs/plan/waive/?all&cause={wrong}").status_code == 302


def test_the_command_line_shows_and_repairs_one_cause(world, incident):
    def run(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments)])

    assert re.search(r"Cause 2 +1 window from 2026-02-28T01:00:00Z.*\n +Log +<b>Bad", run("incidents").stdout)
    assert run("incident", "waive", incident, "--cause", 1, "--reason", "A holiday.", "--yes").exit_code == 0
    assert world.statuses("Load")[:4] == ONLY_MISSING_WAIVED
    assert "no window of that cause" in run("incident", "rerun", incident, "--cause", 1, "--yes").output
    assert "has no cause 7" in run("incident", "rerun", incident, "--cause", 7, "--yes").output
    assert json.loads(run("incident", "rerun", incident, "--cause", 2, "--yes", "--json").stdout)["windows"] == 1
    assert world.window("Load", 1).reruns == 1
