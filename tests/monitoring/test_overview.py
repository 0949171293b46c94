import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from monitoring.accounts.users import add_user
from monitoring.incidents.reconcile import reconcile
from monitoring.models import Incident
from tests.support.world import FAILURE, HOUR, PREVIOUS_HOUR
from windows import operations
from windows.models import Attempt, LogChunk, Scheduler, Worker


def look(client, world, path="/", **options):
    """The page, once the scheduler has brought the incidents up to date."""
    reconcile(world.now)
    response = client.get(path, **options)
    assert response.status_code == 200
    return response.text


def words(page):
    return " ".join(unescape(strip_tags(page.replace("<", " <"))).split())


def follow(client, page, link):
    """Follow the link with this id to its plan, and confirm that."""
    plan = client.get(unescape(re.search(rf'id="{link}[^"]*" class="[^"]*" href="([^"]+)"', page)[1])).context
    return client.post("/runs/confirm/", {"plan": plan["signed"], "next": plan["next"], "reason": "Because."})


def press(client, button, **data):
    return client.post(f"/incidents/{Incident.objects.latest('pk').pk}/{button}/", data)["HX-Trigger"]


def test_an_incident_names_its_cause_the_end_of_its_log_and_what_it_blocks(operator, blocked_day):
    attempt = Attempt.objects.get(status="failed")
    LogChunk.objects.create(attempt=attempt, position=0, data=b"early\n" * 50_000)
    LogChunk.objects.create(attempt=attempt, position=300_000, data=b"a\nb\n\n\x1b[31m<b>refused</b>\x1b[0m\r\nbye\n")
    page = look(operator, blocked_day)
    assert re.search(r"Load Mar 1, 05:00 UTC, which failed.*Blocks 1 window of Rollup.*needs a rerun", words(page))
    assert "<pre>a\nb\n&lt;b&gt;refused&lt;/b&gt;\nbye</pre>" in page
    assert "Load 1 failed … Mar 1, 05:00 UTC Mar 2, 07:00 UTC None Rollup Blocked Nothing yet" in words(page)


def test_one_plan_repairs_every_failed_window_and_the_incident_is_seen_to_clear(operator, world):
    world.trigger("R&D load")
    world.tick(9 * HOUR)
    world.run_all(failing=[("R&D load", index) for index in (1, 2, 7)])
    assert follow(operator, look(operator, world), "rerun").url == "/"
    assert re.search(r"Under repair.*Running batches.*0 of 3", words(look(operator, world)))
    assert len(world.run_all()) == 3
    Scheduler.objects.create(host="here", pid=1)
    assert re.search(r"All clear.*Cleared R&D load failed", words(look(operator, world)))
    assert "Cleared after" in look(operator, world, "/incidents/")
    closed = words(look(operator, world, f"/incidents/{Incident.objects.get().pk}/"))
    assert re.search(r"R&D load failed Cleared.*ada Rerun R&D load 3 windows.*Because\.", closed)


def test_a_stopped_upstream_is_repaired_by_starting_it(operator, world):
    world.trigger("Load")
    world.trigger("Report", "Load")
    world.stop("Load")
    world.tick(4 * HOUR)
    page = look(operator, world)
    assert re.search(r"Load is stopped.*Start the trigger…", words(page))
    plan = unescape(re.search(r'href="(/triggers/start/[^"]+)"', page)[1])
    assert "4 windows due" in words(operator.get(plan).text)
    assert operator.post(plan, {"planned": ""}).url == "/"
    assert world["Load"].is_started


def test_a_cancelled_window_is_repaired_by_rerunning_it(operator, world):
    world.trigger("Load", windows=1)
    world.tick(3 * HOUR)
    world.cancel("Load", 0)
    follow(operator, look(operator, world), "rerun")
    assert world.statuses("Load") == ["queued"]


def test_an_incident_is_acknowledged_muted_and_noted(operator, blocked_day):
    look(operator, blocked_day)
    press(operator, "acknowledge")
    press(operator, "mute", **{"for": "4h"})
    press(operator, "note", text="<i>On it</i>")
    assert "how long" in press(operator, "mute", **{"for": "ever"})
    assert "console:done" not in press(operator, "note", text=" ")
    page = look(operator, blocked_day)
    assert "Acknowledged by ada Muted by ada until Mar 2, 10:00 UTC" in words(page)
    assert "&lt;i&gt;On it" in page
    press(operator, "mute", **{"for": "lift"})
    assert "Muted by" not in look(operator, blocked_day)


def test_a_viewer_sees_an_incident_and_cannot_act_on_it(client, blocked_day):
    client.force_login(add_user("vic", "viewer"))
    assert re.search("Load failed.*need the operator role", words(look(client, blocked_day)))
    for button in ("acknowledge", "mute", "note"):
        assert client.post(f"/incidents/{Incident.objects.get().pk}/{button}/").status_code == 403


@pytest.mark.parametrize("link", ["rerun-stale", "accept-stale"])
def test_stale_and_waived_windows_are_marked_and_either_button_clears_the_stale(operator, blocked_day, link):
    world = blocked_day
    world.waive("Load", 5)
    world.run_all()
    world.rerun("Load", 3)
    world.run_all()
    page = look(operator, world)
    assert re.search(r'class="cell waived"[^>]*05:00 – 06:00 UTC: Waived.*class="cell stale"[^>]*: Stale', page, re.S)
    follow(operator, page, link)
    world.run_all()
    assert "stale window" not in words(look(operator, world, headers={"HX-Request": "true"}))


def test_it_is_all_clear_only_while_something_is_running(operator, world):
    assert "twmonitor apply FOLDER" in look(operator, world)
    world.trigger("Load", max_concurrency=1)
    world.tick(300 * HOUR)
    job = world.claim()
    world.tick(timedelta(seconds=1))
    world.finish(job)
    assert "Not running" in look(operator, world)
    Scheduler.objects.create(host="here", pid=1)
    assert re.search(r"All clear.*Catching up.*299 windows Clears in about 5 minutes", words(look(operator, world)))
    Worker.objects.update(seen_at=world.now - HOUR)
    world.tick(HOUR)
    assert re.search("No worker is live.*run twmonitor worker", words(look(operator, world)))


def test_many_triggers_and_incidents_are_paged_and_filtered_with_trouble_first(operator, world):
    names = [f"T{number:02}" for number in range(25)]
    for name in names:
        world.trigger(name)
    world.tick(HOUR)
    world.run_all(failing=[(name, 0) for name in names[18:]])

    def shown(query):
        page = look(operator, world, f"/?{query}")
        return page.count("<article"), re.findall(r'title="(T\d\d)"', page)

    assert shown("") == shown("page=x&incidents=%00") == (5, names[18:] + names[:13])
    assert shown("page=2&incidents=2") == (2, names[13:18])
    assert shown("name=+t1") == (2, names[18:20] + names[10:18])
    follow(operator, look(operator, world), "rerun-failed")
    assert len(world.run_all()) == 7


def test_the_queries_do_not_grow_with_the_windows(operator, world):
    def queries_after(hours):
        world.tick(hours * HOUR)
        world.run_all(failing=[("Load", 1)])
        look(operator, world)
        with CaptureQueriesContext(connection) as captured:
            page = operator.get("/").text
        return len(captured), page.count("<article"), re.search(r"Blocks (\d+)", page)[1]

    world.trigger("Load")
    world.trigger("Balance", "Load", PREVIOUS_HOUR)
    queries, _, blocked = queries_after(5)
    assert blocked == "4"
    assert queries_after(150) == (queries, 1, "154")


def test_lateness_that_ends_in_a_failure_is_not_shown_as_cleared(operator, world):
    world.trigger("Load", windows=1)
    world.tick(HOUR)
    job = world.claim()
    world.tick(2 * HOUR)
    assert "Open the late window" in look(operator, world)
    late = Incident.objects.get()
    world.finish(job, FAILURE)
    assert "Cleared" not in look(operator, world) + look(operator, world, "/incidents/")
    assert "It goes on as incident" in look(operator, world, f"/incidents/{late.pk}/")


def test_an_incident_outlives_its_trigger(operator, blocked_day):
    look(operator, blocked_day)
    path = f"/incidents/{Incident.objects.get().pk}/"
    assert "What it blocks Rollup 1 window" in words(look(operator, blocked_day, path))
    operations.delete([blocked_day[name].pk for name in ("Load", "Rollup")], "tester", blocked_day.now)
    assert "Load was deleted" in operator.get(path).text
    assert "Load failed Cleared" in words(look(operator, blocked_day, path))
    assert operator.get("/incidents/999999/").status_code == 404


@pytest.mark.parametrize("link", ["rerun-", "waive-"])
def test_a_repair_leads_back_to_the_overview_with_its_filter(operator, blocked_day, link):
    filtered = "/?annotation=raw&name=lo"
    assert follow(operator, look(operator, blocked_day, filtered), link).url == filtered
