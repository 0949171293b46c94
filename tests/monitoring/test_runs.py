import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from monitoring.models import User
from windows.models import Batch


def rows(response):
    return [(ref.trigger.name, ref.index) for ref in response.context["refs"]]


def confirm(client, plan):
    return client.post("/runs/confirm/", {"plan": plan.context["signed"]}, follow=True).text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("status=FAILED", [("Load", 5)]),
        ("status=failed&status=waiting", [("Rollup", 0), ("Load", 5)]),
        ("trigger=rollup", [("Rollup", 0)]),
        ("annotation=raw&from=2026-03-01 04:30&to=2026-03-01T06:00Z", [("Load", 5), ("Load", 4)]),
        ("status=succeeded&to=2026-03-01T01:00", [("Load", 0)]),
    ],
)
def test_filters_live_in_the_url(operator, blocked_day, query, expected):
    assert rows(operator.get(f"/runs/?{query}")) == expected


def test_a_run_id_finds_its_window_even_after_a_rerun(operator, blocked_day):
    first = blocked_day.window("Load", 5).run_id
    blocked_day.rerun("Load", 5)
    for run_id in (f" {first.upper()} ", blocked_day.window("Load", 5).run_id[:8]):
        assert rows(operator.get("/runs/", {"run": run_id})) == [("Load", 5)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("trigger=Lod", "Did you mean"),
        ("from=yesterday", "not an ISO 8601 time"),
        ("from=2026-03-02&to=2026-03-01", "must end after"),
        ("status=broken", "There is no status"),
        ("run=%00", "first 8 characters"),
    ],
)
def test_a_bad_filter_says_why_and_matches_nothing(operator, blocked_day, query, message):
    response = operator.get(f"/runs/?{query}")
    assert message in response.text
    assert rows(response) == []
    assert operator.get(f"/runs/plan/rerun/?all&{query}").status_code == 302


def test_only_a_trigger_with_dependencies_links_to_them(operator, blocked_day):
    links = re.findall(r'href="(/triggers/[^"]+)">(\w+)<', operator.get("/runs/").text)
    assert links == [(reverse("window", args=[blocked_day["Rollup"].pk, 0]), "Rollup")]


def test_pages_hold_every_window_once_in_both_directions(operator, world):
    for name, interval in (("A", 1), ("B", 1), ("C", 3)):
        world.trigger(name, interval=interval)
    world.tick(timedelta(hours=60))
    pages = [operator.get("/runs/")]
    while pages[-1].context["page"].older:
        pages.append(operator.get(f"/runs/?{pages[-1].context['older']}"))
    seen = [row for page in pages for row in rows(page)]
    assert len(seen) == len(set(seen)) == 140
    ends = [world[name].grid.boundary(index + 1) for name, index in seen]
    assert ends == sorted(ends, reverse=True)
    assert [rows(operator.get(f"/runs/?{page.context['newer']}")) for page in pages[1:]] == list(map(rows, pages[:-1]))


def test_a_poll_gets_204_until_something_changes(operator, blocked_day):
    headers = {"HX-Request": "true"}
    headers["X-Digest"] = operator.get("/runs/", headers=headers)["X-Digest"]
    assert operator.get("/runs/", headers=headers).status_code == 204
    blocked_day.rerun("Load", 5)
    assert operator.get("/runs/", headers=headers).status_code == 200


def test_queries_do_not_grow_with_windows(operator, blocked_day):
    pk = blocked_day["Rollup"].pk

    def queries():
        operator.get("/runs/")  # fills the cache of definitions
        with CaptureQueriesContext(connection) as captured:
            for path in ("/runs/?status=waiting", reverse("window", args=[pk, 0]), f"/panel/?window={pk}:0"):
                assert operator.get(path).status_code == 200
        return len(captured)

    few = queries()
    blocked_day.tick(timedelta(days=12))
    assert queries() == few


def test_a_typed_range_means_the_same_windows_in_any_zone(operator, blocked_day):
    User.objects.update(time_zone="Asia/Tokyo")
    address = operator.get("/runs/?apply=&trigger=Load&run=&from=2026-03-01 11:00&to=2026-03-01 13:00").url
    assert address == "/runs/?trigger=Load&from=2026-03-01T02:00:00Z&to=2026-03-01T04:00:00Z"
    plan = operator.get(address.replace("/runs/?", "/runs/plan/rerun/?all&"))
    User.objects.update(time_zone="America/Denver")
    assert not Batch.objects.exists()
    assert "Rerunning 2 windows." in confirm(operator, plan)
    assert blocked_day.run_all() == [("Load", 2), ("Load", 3)]


def test_a_plan_lists_what_it_skips_and_is_carried_out_once(operator, blocked_day):
    ticked = [f"{blocked_day['Load'].pk}:5", f"{blocked_day['Rollup'].pk}:0", "999999:1", "junk"]
    plan = operator.get("/runs/plan/rerun/", {"window": ticked})
    assert [line.trigger.name for line in plan.context["skipped"]] == ["Rollup"]
    assert "Rerunning 1 window." in confirm(operator, plan)
    blocked_day.run_all()
    assert "ada has already rerun these windows" in confirm(operator, plan)
    assert "out of date" in operator.post("/runs/confirm/", {"plan": "edited"}, follow=True).text
    assert blocked_day.window("Load", 5).reruns == 1


def test_cancel_all_takes_only_what_is_unfinished(operator, blocked_day):
    assert "Cancelling 1 window." in confirm(operator, operator.get("/runs/plan/cancel/?all"))
    assert blocked_day.statuses("Rollup") == ["cancelled"]
