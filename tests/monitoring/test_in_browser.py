"""What only a browser can show. The pages are served from this process, so the test steps the engine."""

from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from monitoring.accounts import add_user, sign_in_path
from windows.models import LogChunk

expect.set_options(timeout=20_000)


@pytest.fixture
def console(live_server, blocked_day, page):
    add_user("ada", "operator")
    page.goto(live_server.url + sign_in_path("ada"))
    expect(page.get_by_role("heading", name="Trigger runs")).to_be_visible()
    yield page
    page.goto("about:blank")


def row(page, world, name, index):
    return page.locator(f'tr[data-panel="{world[name].pk}:{index}"]')


def width(page):
    page.wait_for_load_state()
    return page.evaluate("content.scrollWidth")


def test_polling_keeps_ticks_focus_scroll_and_typed_text(console, world):
    ticked = row(console, world, "Load", 5).get_by_role("checkbox")
    ticked.check()
    console.get_by_label("RunID").fill("half typed")
    ticked.focus()
    scrolled = console.evaluate("content.scrollTop")
    assert scrolled > 0

    world.tick(timedelta(hours=60))  # more than a page of newer windows
    expect(console.locator("#status-all")).to_contain_text("93")
    expect(ticked).to_be_checked()
    expect(ticked).to_be_focused()
    expect(console.get_by_label("RunID")).to_have_value("half typed")
    assert console.evaluate("content.scrollTop") == scrolled

    console.get_by_role("button", name="Rerun selected").click()
    console.get_by_role("button", name="Rerun 1 window").click()
    expect(console.locator("#toasts")).to_have_text("Rerunning 1 window.")
    assert world.window("Load", 5).reruns == 1


def test_the_panel_leads_to_the_cause_reruns_it_and_tails_its_log(console, world):
    panel = console.locator("#panel")
    row(console, world, "Rollup", 0).locator(".when a").press("Enter")
    panel.locator(".cause").click()
    panel.get_by_role("button", name="Rerun").click()
    expect(panel.locator(".verdict")).to_contain_text("Queued")

    job = world.claim()
    LogChunk.objects.create(attempt_id=job.attempt_id, position=0, data=b"<b>one</b>\n")
    log = panel.locator(f"#log-{job.attempt_id}")
    expect(log).to_have_text("<b>one</b>")
    LogChunk.objects.create(attempt_id=job.attempt_id, position=11, data=b"two\n")
    world.finish(job)
    expect(panel.locator(".verdict")).to_contain_text("Succeeded")
    expect(log).to_have_text("<b>one</b>\ntwo")

    console.reload()
    expect(panel.get_by_role("heading", level=2)).to_have_text("Load")
    console.go_back()
    expect(panel.get_by_role("heading", level=2)).to_have_text("Rollup")
    console.keyboard.press("Escape")
    expect(panel).to_be_hidden()


def test_filters_combine_and_back_undoes_them_on_a_phone(console):
    console.set_viewport_size({"width": 390, "height": 800})
    rows = console.locator("tbody tr")
    console.locator("#status-succeeded").click()
    expect(rows).to_have_count(29)
    console.get_by_label("Trigger", exact=True).select_option("Rollup")
    expect(console.get_by_text("No windows match")).to_be_visible()
    console.go_back()
    expect(rows).to_have_count(29)
    console.go_back()
    expect(rows).to_have_count(31)
    assert width(console) == 390
    console.get_by_role("link", name="Rollup").click()
    expect(console.get_by_text("23 of 24 succeeded")).to_be_visible()
    assert width(console) == 390


def test_a_lost_connection_raises_a_banner_and_a_lost_session_leads_to_sign_in(console):
    banner = console.get_by_text("Connection lost")
    console.context.set_offline(True)
    expect(banner).to_be_visible()
    console.context.set_offline(False)
    expect(banner).to_be_hidden()
    assert all("ERR_INTERNET_DISCONNECTED" in each or each.startswith("htmx:") for each in console.problems)
    console.problems.clear()

    console.locator("#status-failed").click()
    Session.objects.all().delete()
    console.wait_for_url("**/sign-in/?next=/%3Fstatus%3Dfailed")
    expect(console.get_by_role("heading", name="Sign in")).to_be_visible()
