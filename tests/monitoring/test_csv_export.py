import csv
from datetime import timedelta
from io import StringIO

import pytest

from monitoring.schemas.runs import RunSchema
from windows.models import Window


def rows(client, query=""):
    return list(csv.DictReader(StringIO(client.get(f"/runs.csv?{query}").getvalue().decode("utf-8-sig"), newline="")))


def test_it_holds_what_the_filters_match(operator, blocked_day):
    assert 'href="/runs.csv?status=failed"' in operator.get("/runs/?status=Failed").text
    (row,) = rows(operator, "status=failed")
    expected = {"trigger": "Load", "window_start": "2026-03-01T05:00:00Z", "stale": "false", "attempts": "1"}
    assert row.items() >= expected.items()
    assert rows(operator, "status=running") == []


def test_its_columns_are_the_fields_of_a_run_and_keep_their_places(operator, blocked_day):
    (row,) = rows(operator, "status=failed")
    assert row.keys() == RunSchema.__annotations__.keys()
    assert ",".join(row).startswith(
        "trigger,window_start,window_end,status,stale,waived,run_id,attempts,reruns,started_at,ended_at,reason,detail"
    )


def test_it_reads_windows_only_as_they_are_sent_and_leaves_none_out(operator, world, django_assert_num_queries):
    world.trigger("Load", frequency="Minute")
    world.tick(timedelta(minutes=1200))
    while Window.objects.count() < 1200:
        world.tick()
    chunks = operator.get("/runs.csv").streaming_content
    with django_assert_num_queries(0):
        next(chunks)
    assert 0 < next(chunks).count(b"\n") < 1200
    starts = [row["window_start"] for row in rows(operator)]
    assert starts == sorted(set(starts), reverse=True)
    assert len(starts) == 1200


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", '\r\n=A1,"é"'])
def test_a_formula_stays_text(operator, blocked_day, text):
    Window.objects.filter(status="failed").update(detail=text)
    assert rows(operator, "status=failed")[0]["detail"] == f"'{text}"


def test_a_bad_filter_is_explained_and_gives_no_file(operator, blocked_day):
    response = operator.get("/runs.csv?trigger=Lod")
    assert response.status_code == 400
    assert 'Did you mean "Load"' in response.text
