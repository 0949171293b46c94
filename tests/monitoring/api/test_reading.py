import json
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.db import connection
from django.test.utils import CaptureQueriesContext

from monitoring.incidents.reconcile import reconcile
from tests.support.product import hour
from tests.support.world import FAILURE
from twmonitor.cli import main
from windows.models import LogChunk


def printed(*arguments):
    result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.fixture
def busy_day(blocked_day):
    blocked_day.waive("Load", 5)
    blocked_day.rerun("Load", 6)
    blocked_day.run_all(failing=[("Load", 6)])
    blocked_day.stop("Rollup")
    reconcile(blocked_day.now)
    return blocked_day


def test_the_api_and_the_command_line_give_the_same_json(api, busy_day):
    for path, arguments in {
        "triggers?limit=1": ["triggers"],
        "runs?limit=7": ["runs"],
        "runs?trigger=load&trigger=Rollup&status=failed&status=Waiting": [
            "runs",
            "--status=failed",
            "--status=waiting",
        ],
        "runs?from=2026-03-01T03:30&to=2026-03-01T06:30": ["runs", "--from=2026-03-01T03:30", "--to=2026-03-01T06:30"],
        "batches": ["batches"],
        "audit?limit=2": ["audit"],
    }.items():
        assert api.every(path) == printed(*arguments) != []
    assert api.every("incidents")[::-1] == printed("incidents") != []
    assert api.get("status") == printed("status")
    assert api.get(f"triggers/Rollup/windows/{hour(13)}/explain") == printed("explain", "Rollup", hour(13))


def test_the_schema_names_every_key_of_what_is_read(api, busy_day):
    schema = api.get("openapi.json")

    def check(value, shape):
        shape = shape.get("anyOf", [shape])[0]
        shape = schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        for each in value if isinstance(value, list) else []:
            check(each, shape["items"])
        for key in value if isinstance(value, dict) and "properties" in shape else []:
            check(value[key], shape["properties"][key])

    names = {"name": "Load", "time": hour(6), "batch_id": api.every("batches")[0]["id"]}
    names["incident_id"] = api.every("incidents")[0]["id"]
    for path, methods in schema["paths"].items():
        if "get" in methods:
            shape = methods["get"]["responses"]["200"]["content"]["application/json"]["schema"]
            check(api.get(path.format(**names).removeprefix("/api/v1/")), shape)


def test_paging_neither_repeats_nor_skips_while_windows_open(api, blocked_day):
    everything, first = api.every("runs"), api.get("runs?limit=4")
    blocked_day.tick(timedelta(hours=3))
    assert first["items"] + api.every(first["next"]) == everything


def test_a_longer_page_takes_no_more_queries(api, blocked_day):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            api.get(path)
        return len(captured)

    api.get("runs")
    assert queries("runs?limit=1") == queries("runs?limit=200")


def test_a_window_lists_its_runs_and_their_attempts(api, busy_day):
    window = api.get("triggers/Load/windows/2026-03-01T08:30+02:00")
    assert [(run["status"], len(run["attempts"])) for run in window["runs"]] == [("failed", 1), ("succeeded", 1)]
    assert api.get("triggers/Load/windows/2030-01-01")["runs"] == []


def test_following_a_log_reads_each_line_once_through_a_retry(api, world):
    world.trigger("Tägliche Last 日", windows=1, retry_count=1)
    world.tick(timedelta(hours=1))
    log = api.get(f"triggers/T%C3%A4gliche%20Last%20%E6%97%A5/windows/{hour(0)}/logs")
    assert log["attempt"] is None

    def follow(job, position, text):
        LogChunk.objects.create(attempt_id=job.attempt_id, position=position, data=text.encode())
        return api.get(log["next"])

    job = world.claim()
    log = follow(job, 0, "one\n")
    assert log["text"] == "one\n"
    world.finish(job, FAILURE)
    log = follow(job, 4, "two\n")
    assert log["text"] == "two\n"
    world.tick(timedelta(minutes=1))
    world.finish(job := world.claim())
    log = follow(job, 0, "again\n")
    assert log["text"] == ""
    last = api.get(log["next"])
    assert (last["text"], last["attempt"]["number"], last["next"]) == ("again\n", 2, None)


def test_runs_can_be_narrowed_to_what_a_window_blocks(api, blocked_day):
    key = api.get(f"triggers/Load/windows/{hour(5)}")["key"]
    assert [run["trigger"] for run in api.every(f"runs?behind={key}")] == ["Rollup"]
