"""A page that was left open, or that tells of the past, says what is so."""

import json
import re
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from monitoring.accounts.users import add_user, sign_in_path
from monitoring.incidents import actions
from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import reports
from monitoring.models import Incident
from tests.monitoring.test_overview import words
from tests.support.browser import add_latency
from tests.support.product import trigger
from tests.support.world import HOUR
from windows import operations
from windows.diagnosis import StatusSnapshot
from windows.models import Event
from windows.operations.apply import apply
from windows.operations.renaming import rename


def text(client, path):
    return words(client.get(path).text)


def hidden_fields(response):
    return dict(re.findall(r'<input type="hidden" name="(shown|stops)" value="([^"]*)"', response.text))


def failing_beyond_the_first_page(world, names):
    for name in [*(f"A{number:02}" for number in range(20)), *names]:
        world.trigger(name, start=name in names)
    world.tick(HOUR)
    world.run_all(failing=[(name, 0) for name in names])


def test_open_pages_keep_up_with_what_colleagues_do(live_server, world, page):
    load = world.trigger("Load")
    add_user("ada", "operator")
    page.goto(live_server.url + sign_in_path("ada"))
    page.wait_for_url(live_server.url + "/")
    add_latency(page)
    page.goto(f"{live_server.url}/triggers/{load.pk}/")
    page.get_by_role("link", name="Stop…").click()
    page.get_by_label("Reason").fill("Mine")
    operations.stop([load.pk], "bob", world.now, until=world.now + HOUR, reason="New disks")
    page.get_by_role("button", name="Stop 1 trigger").click()
    expect(page.get_by_role("alert")).to_contain_text("meanwhile")
    expect(page.locator("#stopped")).to_contain_text("Stopped by bob: New disks")
    expect(page.get_by_role("textbox", name="End time")).to_have_value("2026-03-01 01:00")
    assert world["Load"].resume_at == world.now + HOUR

    page.get_by_role("link", name="Go back").click()
    gone, offline, heading = page.locator("#gone"), page.locator("#offline"), page.locator("h1")
    expect(heading).to_have_text("Load")
    for status in (200, 404):  # a proxy answers in the console's place
        page.route("**/*", lambda route, _, status=status: route.fulfill(status=status, body="Not the console"))
        expect(offline).to_be_visible()
        page.unroute_all(behavior="wait")
        expect(heading).to_have_text("Load")
        expect(page.locator("#offline:visible, #gone:visible, #triggers[inert]")).to_have_count(0)

    operations.delete([load.pk], "bob", world.now)
    expect(gone).to_be_visible()
    expect(offline).to_be_hidden()
    expect(page.locator("#triggers")).to_have_attribute("inert", "")
    page.goto("about:blank")
    assert all("404" in problem for problem in page.problems)
    page.problems.clear()


@pytest.mark.parametrize("time_range", ["last=all", "from=2026-02-28T00:00:00Z&to=2026-03-02T00:00:00Z"])
def test_the_link_to_failures_on_other_pages_has_them_all_and_the_time_range(operator, world, time_range):
    names = [f"Z{number:02}" for number in range(17)]
    failing_beyond_the_first_page(world, names)
    notice = operator.get(f"/timeline/figure/?{time_range}").json()["notice"]
    assert notice["text"] == "Failed windows in 17 triggers on other pages"
    assert parse_qs(notice["search"]) == {"trigger": names, **parse_qs(time_range)}


def test_a_link_too_long_for_all_the_failures_says_how_many_it_shows(operator, world):
    failing_beyond_the_first_page(world, [f"Z{number:02}".ljust(250, "z") for number in range(12)])
    notice = operator.get("/timeline/figure/").json()["notice"]
    assert notice["text"] == "Failed windows in 12 triggers on other pages: show the first 11"
    assert len(operator.get(f"/timeline/figure/?{notice['search']}").json()["lanes"]) == 11


@pytest.mark.parametrize(
    ("harm", "repair", "while_open", "afterwards"),
    [
        (lambda world: world.cancel("Load", 0), lambda world: world.rerun("Load", 0), "was cancelled", "was cancelled"),
        (lambda world: world.stop("Load"), lambda world: world.start("Load"), "is stopped", "was stopped"),
    ],
)
def test_a_cleared_incident_keeps_its_cause_in_its_title(operator, world, harm, repair, while_open, afterwards):
    world.trigger("Load", windows=1)
    world.trigger("Rollup", "Load", windows=1)
    world.tick(HOUR)
    harm(world)
    world.tick(2 * HOUR)
    reconcile(world.now)
    paths = ("/", "/incidents/", f"/incidents/{Incident.objects.get().pk}/")
    for path in paths:
        assert f"Load {while_open}" in text(operator, path)

    repair(world)
    reconcile(world.now)
    assert "Load is late Open" in text(operator, "/incidents/")
    world.run_all()
    reconcile(world.now)
    cleared = Incident.objects.get(closed_at=world.now)
    for path in paths:
        assert f"Load {afterwards}" in text(operator, path)
    assert reports(StatusSnapshot(world.now), [cleared])[0].title == f"Load {afterwards}"


def test_an_incident_follows_a_rename_and_the_list_shows_its_mute(operator, world, tmp_path):
    (tmp_path / "Load.json").write_text(json.dumps(trigger("Load")))
    (tmp_path / "pipelines.toml").write_text("[Load]\ncommand = ['true']\n")
    apply([tmp_path], "ada", world.now)
    world.start("Load")
    world.tick(30 * HOUR)
    world.run_all(failing=[("Load", 0)])
    reconcile(world.now)
    incident, load = Incident.objects.get(), world["Load"]
    actions.acknowledge(incident.pk, "ada", world.now)
    rename(load.pk, "Ingest", "ada", world.now)
    actions.mute(incident.pk, world.now + HOUR, "bob", world.now)
    assert Event.objects.latest("pk").trigger_name == "Ingest"
    assert re.search("Ingest failed Open .* Muted by bob until Mar 2, 07:00", text(operator, "/incidents/"))
    world.tick(HOUR)
    assert "Muted" not in text(operator, "/incidents/")

    reconcile(world.now)
    world.waive("Ingest", 0)
    world.run_all()
    reconcile(world.now)
    page = text(operator, f"/incidents/{incident.pk}/")
    assert [line for line in ("Ingest failed", "Acknowledged Load", "Waived Ingest") if line not in page] == []

    rename(load.pk, "Fetch", "ada", world.now)
    assert "1 window of Fetch" in text(operator, "/")

    operations.delete([load.pk], "ada", world.now)
    page = text(operator, f"/incidents/{incident.pk}/")
    assert [line for line in ("Ingest failed", "Waived Ingest") if line not in page] == []


def test_an_incident_says_how_many_windows_it_does_not_list(operator, world):
    world.trigger("Load")
    world.tick(12 * HOUR)
    world.run_all(failing=[("Load", index) for index in range(12)])
    reconcile(world.now)
    assert "And 2 more windows." in text(operator, f"/incidents/{Incident.objects.get().pk}/")


@pytest.mark.parametrize("owner", ["ada", "bob"])
def test_a_stop_becomes_maintenance_and_that_takes_a_tick_if_it_is_anothers(operator, world, owner):
    load = world.trigger("Load")
    operations.stop([load.pk], owner, world.now, reason="Bad data")
    assert "Set an end…" in text(operator, f"/triggers/{load.pk}/")
    path = f"/triggers/stop/?trigger={load.pk}"
    form = operator.get(path)
    assert ("Start Load at the end time" in form.text) == (owner == "bob")
    fields = hidden_fields(form) | {"until": "2026-03-01 04:00"}
    if owner == "bob":
        assert "Tick the box" in operator.post(path, fields).context["problem"]
        assert world["Load"].resume_at is None
        fields["wake"] = "on"
    assert "Changed the stop of Load." in operator.post(path, fields, follow=True).text
    assert (world["Load"].resume_at, world["Load"].state_reason) == (world.now + 4 * HOUR, "Bad data")


def test_stopping_several_leaves_alone_a_stop_among_them(operator, world):
    load, parked = world.trigger("Load"), world.trigger("Parked")
    operations.stop([parked.pk], "ada", world.now, reason="Bad data")
    operator.post(f"/triggers/stop/?trigger={load.pk}&trigger={parked.pk}", {"until": "2026-03-01 04:00"})
    assert (world["Load"].resume_at, world["Parked"].resume_at) == (world.now + 4 * HOUR, None)


@pytest.mark.parametrize(("action", "fields"), [("stop", {"until": "2026-03-01 02:00"}), ("start", {"planned": ""})])
def test_a_form_opened_earlier_does_not_undo_a_colleagues_end_time(operator, world, action, fields):
    load = world.trigger("Load")
    operations.stop([load.pk], "ada", world.now, until=world.now + HOUR)
    path = f"/triggers/{action}/?trigger={load.pk}"
    form = operator.get(path)
    operations.stop([load.pk], "bob", world.now, until=world.now + 8 * HOUR)
    again = operator.post(path, hidden_fields(form) | fields)
    assert "meanwhile" in again.context["problem"]
    assert "Mar 1, 08:00" in again.text
    assert world["Load"].resume_at == world.now + 8 * HOUR

    operator.post(path, hidden_fields(again) | fields)
    assert world["Load"].resume_at == (world.now + 2 * HOUR if action == "stop" else None)
