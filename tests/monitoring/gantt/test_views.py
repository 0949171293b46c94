from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.support.world import HOUR, START
from windows.models import Status, Window

pytestmark = pytest.mark.usefixtures("viewer")
SAME, PREVIOUS = "00:00:00", "-01:00:00"


def window_figure(client, trigger, index, **query):
    return client.get(reverse("window-figure", args=[trigger.pk, index]), query).json()


def timeline(client, **query):
    return client.get(reverse("timeline-figure"), query).json()


def windows(figure, look):
    return [box.get("window") for trace in figure["data"] if trace["name"] == look for box in trace["customdata"]]


def names(figure):
    return [lane["name"] for lane in figure["lanes"]]


def test_a_window_is_framed_with_a_root_cause_far_outside_its_own_range(client, history):
    load = history("Load", 200, {20: Status.FAILED})
    waiting = dict.fromkeys(range(20, 200), Status.WAITING)
    chain = history("Chain", 200, waiting, needs=[(load, SAME, ""), (None, PREVIOUS, "")])
    history("Unrelated", 200)
    figure = window_figure(client, chain, 150)
    assert names(figure) == ["Load", "Chain"]
    assert windows(figure, "failed") == [f"{load.pk}:20"]
    assert f"{chain.pk}:150" in windows(figure, "waiting")


def test_a_window_whose_backfill_was_cancelled_is_not_drawn_as_if_it_had_run_here(client, world):
    load = world.trigger("Load", start=False)
    world.tick(3 * HOUR)
    world.start("Load", first=START + 2 * HOUR)
    world.tick()
    world.rerun("Load", 0)
    world.rerun("Load", 1)
    world.cancel("Load", 1)
    world.run_all()
    figure = timeline(client, last="6h")
    assert windows(figure, "succeeded") == [f"{load.pk}:0", f"{load.pk}:2"]
    assert windows(figure, "elsewhere") == [f"{load.pk}:1"]


def test_needed_windows_that_have_not_opened_are_drawn_and_no_others(client, history):
    load = history("Load", 10)
    ahead = history("Ahead", 10, {9: Status.WAITING}, needs=[(load, SAME, "03:00:00")])
    assert windows(window_figure(client, ahead, 9), "unopened") == [f"{load.pk}:10", f"{load.pk}:11"]


def test_windows_past_the_upstreams_end_are_drawn_and_the_range_is_red(client, history):
    load = history("Load", 10, end_time=datetime(2026, 3, 1, 10, tzinfo=UTC))
    after = history("After", 11, {10: Status.WAITING}, needs=[(load, SAME, "")])
    figure = window_figure(client, after, 10)
    assert (windows(figure, "never"), windows(figure, "range-failed")) == ([None], [f"{after.pk}:10"])


@pytest.mark.parametrize(("size", "waited_for"), [("06:00:00", True), ("02:00:00", False)])
def test_the_part_of_a_range_before_the_upstreams_first_window_is_drawn_apart(client, history, size, waited_for):
    load = history("Load", 10)
    rolling = history("Rolling", 1, needs=[(load, "-05:00:00", size)])
    figure = window_figure(client, rolling, 0)
    assert windows(figure, "range-clipped") == [f"{rolling.pk}:0"]
    assert windows(figure, "range-succeeded") == [f"{rolling.pk}:0"] * waited_for
    [clipped] = (trace for trace in figure["data"] if trace["name"] == "range-clipped")
    assert clipped["base"][0] + clipped["x"][0] <= load.grid.start.timestamp()


def test_a_window_that_has_not_opened_shows_what_it_will_need(client, stored_days):
    load, rollup = stored_days
    figure = window_figure(client, rollup, 2)
    assert windows(figure, "range-pending") == [f"{rollup.pk}:2"]
    assert windows(figure, "unopened") == [*(f"{load.pk}:{index}" for index in range(60, 72)), f"{rollup.pk}:2"]


def test_an_unchanged_figure_is_not_sent_again(client, stored_days):
    url = reverse("timeline-figure") + "?last=3d"
    with time_machine.travel(datetime(2026, 3, 3, 12, 1, tzinfo=UTC), tick=False) as clock:
        headers = {"X-Digest": client.get(url)["X-Digest"]}
        clock.shift(1)
        assert client.get(url, headers=headers).status_code == 204
        Window.objects.filter(status=Status.FAILED).update(status=Status.RUNNING)
        assert client.get(url, headers=headers).status_code == 200


def test_the_timeline_shows_the_named_triggers_and_reads_bare_times_in_the_users_zone(client, viewer, stored_days):
    viewer.time_zone = "Asia/Tokyo"
    viewer.save()
    figure = timeline(client, trigger=" LOAD", **{"from": "2026-03-01 10:00", "to": "2026-03-01T03:00:00Z"})
    assert names(figure) == ["Load"]
    assert windows(figure, "succeeded") == [f"{stored_days[0].pk}:1", f"{stored_days[0].pk}:2"]


def test_lanes_come_in_pages_and_a_failure_on_another_page_is_announced(client, history):
    for number in range(24):
        history(f"T{number:02}", 5, {3: Status.FAILED} if number == 22 else None)
    first, second = timeline(client), timeline(client, page=2)
    assert names(first) + names(second) == [f"T{number:02}" for number in range(24)]
    assert (len(first["lanes"]), first["notice"]["search"], second["notice"]) == (20, "trigger=T22", None)


def test_the_timeline_opens_only_selected_and_blocked_ranges_and_a_windows_tab_opens_all(client, history):
    load = history("Load", 3)
    clean = history("Clean", 3, {1: Status.FAILED}, needs=[(load, SAME, "")])
    report = history("Report", 3, {1: Status.WAITING}, needs=[(clean, SAME, "")])

    def owners(figure):
        return {int(key.split(":")[0]) for key in windows(figure, "range-succeeded")}

    hours = {"from": "2026-03-01T00:00Z", "to": "2026-03-01T03:00Z"}
    assert owners(timeline(client, **hours)) == {report.pk}
    for selected in (load, clean):
        assert owners(timeline(client, panel=f"{selected.pk}:0", **hours)) == {clean.pk, report.pk}
    assert owners(window_figure(client, report, 0, **hours)) == {clean.pk, report.pk}


def test_long_names_keep_the_parts_that_tell_them_apart(client, history):
    for region in ("emea", "apac"):
        for step in ("load", "check"):
            history(f"warehouse_finance_reporting_ledger_{region}_customer_transactions_hourly_{step}", 1)
    labels = [lane["label"] for lane in timeline(client, column=1)["lanes"]]
    assert [("emea" in label, "load" in label) for label in labels] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert max(map(len, labels)) <= 28


def test_the_query_count_grows_with_neither_triggers_nor_windows(client, history, stored_days):
    def queries():
        timeline(client, last="all")
        with CaptureQueriesContext(connection) as captured:
            timeline(client, last="all")
        return len(captured)

    few = queries()
    for number in range(15):
        history(f"Big{number}", 500_000, {7: Status.FAILED}, frequency="Second", needs=[(stored_days[0], SAME, "")])
    assert queries() == few


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ({"trigger": "Lod"}, 'Did you mean "Load"?'),
        ({"from": "yesterday", "to": "2026-03-02"}, "not an ISO 8601 time"),
        ({"from": "2026-03-02"}, "both From and To"),
        ({"from": "2026-03-02", "to": "2026-03-01"}, "later than From"),
        ({"last": "week"}, "Use one of 15m"),
        ({"page": "two"}, "not a whole number"),
    ],
)
def test_a_bad_url_gets_its_cure(client, stored_days, query, problem):
    response = client.get(reverse("timeline-figure"), query)
    assert response.status_code == 400
    assert problem in response.json()["problem"]


@pytest.mark.parametrize(
    "query",
    [
        {"from": "0001-01-01", "to": "9999-12-31"},
        {"from": "9999-01-01", "to": "9999-12-31"},
        {"from": "2026-03-01T00:00:00.1", "to": "2026-03-01T00:00:00.2", "width": 0},
        {"panel": "999:1", "page": 999, "width": 999_999},
    ],
)
def test_extreme_urls_still_draw(client, stored_days, query):
    assert names(timeline(client, **query)) == names(window_figure(client, stored_days[1], 1, **query))
    assert names(timeline(client, **query)) == ["Load", "Rollup"]


def test_an_empty_timeline_says_what_to_do_and_loads_no_chart(client):
    page = client.get(reverse("timeline")).text
    assert "twmonitor apply" in page
    assert "plotly" not in page
