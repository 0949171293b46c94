"""The demo's story, on the real product, with a real mouse."""

import re

from playwright.sync_api import expect

from tests.support.chart import box, click, wait_for_no_box


def test_a_failed_window_is_found_and_rerun_from_the_gantt_and_what_it_blocked_drains(product, page):
    demo = product.spawn("up", "--demo", "--port", "0")
    page.context.set_default_timeout(90_000)  # ten days of real jobs run first
    page.goto(demo.wait_for(r"http://\S+/sign-in/\S+/")[0])

    page.get_by_role("link", name="Trigger runs").first.click()
    page.get_by_label("Trigger", exact=True).select_option("DailyRollup")
    blocked = page.get_by_role("row").filter(has_text=re.compile("HourlyLoad.*failed"))
    blocked.get_by_role("link", name="DailyRollup").click()
    page.get_by_role("link", name="Gantt").click()

    failure, needed = box(page, "failed"), box(page, "range-failed")
    assert (failure["colour"], failure["solid"]) == ("red", True)
    assert (needed["colour"], needed["solid"]) == ("red", False)
    assert needed["left"] < failure["left"] < failure["right"] < needed["right"]
    assert 0 < needed["top"] - failure["bottom"] < 60
    assert box(page, "waiting", needed["window"])["colour"] == "blue"

    page.evaluate("window.wasNotReloaded = true")
    click(page, failure)
    expect(page.get_by_role("log").first).to_contain_text("The gateway closed the connection", timeout=20_000)
    page.get_by_role("button", name="Rerun", exact=True).click()

    assert box(page, "running", failure["window"])["colour"] == "blue"
    assert box(page, "succeeded", failure["window"])["colour"] == "green"
    assert box(page, "range-succeeded", needed["window"])["colour"] == "green"
    assert box(page, "succeeded", needed["window"])["colour"] == "green"
    for look in ("waiting", "ready", "queued", "running", "range-pending"):
        wait_for_no_box(page, look)
    assert page.evaluate("window.wasNotReloaded")

    # The hourly balance was blocked too, though it has no lane in this chart.
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".gantt-lanes")).to_contain_text("RunningBalance", timeout=20_000)
    wait_for_no_box(page, "waiting")
    expect(page.locator(".gantt-failed:visible")).to_have_count(0)
    page.goto("about:blank")
    demo.terminate()
    assert demo.wait(30) == 0
