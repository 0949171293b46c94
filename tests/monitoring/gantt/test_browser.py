import re
from urllib.parse import parse_qs, urlsplit

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from monitoring.accounts.users import sign_in_path
from tests.support.browser import add_latency
from tests.support.chart import box, click, middle, shown_range, wait_for_no_box
from windows.models import Status, Window

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def visit(page, live_server, viewer):
    def go(path):
        page.goto(live_server.url + sign_in_path(viewer.name))
        page.get_by_role("link", name="Timeline").wait_for()
        page.goto(live_server.url + path)
        return page

    yield go
    page.goto("about:blank")  # or it would go on polling while the database is emptied


@pytest.fixture
def chart(visit, stored_days):
    return visit(reverse("window-gantt", args=[stored_days[1].pk, 1]))


def wait_for_range_other_than(chart, before):
    chart.wait_for_function(
        "(old) => String(document.querySelector('.gantt-plot').layout.xaxis.range) != old", arg=before
    )


def test_there_is_no_button_that_uploads_the_chart(chart):
    chart.mouse.move(*middle(box(chart, "failed")))
    expect(chart.locator(".gantt-tip")).to_contain_text("Failed")
    assert chart.locator(".modebar-btn").count() == 0
    assert chart.evaluate("document.querySelector('.gantt-plot')._context.showSendToCloud") is False


def test_a_drag_goes_in_the_url_survives_an_update_and_is_undone_by_back(chart, stored_days):
    x, y = middle(box(chart, "failed"))
    first = shown_range(chart)
    chart.mouse.move(x, y)
    chart.mouse.down()
    chart.mouse.move(x + 500, y, steps=4)
    chart.mouse.up()
    box(chart, "succeeded", f"{stored_days[0].pk}:15")
    dragged = shown_range(chart)
    assert parse_qs(urlsplit(chart.url).query).keys() == {"from", "to"}

    Window.objects.filter(status=Status.FAILED).update(status=Status.RUNNING)
    wait_for_no_box(chart, "failed")
    assert shown_range(chart) == dragged
    chart.go_back()
    wait_for_range_other_than(chart, dragged)
    assert shown_range(chart) == first


def test_a_transparent_box_selects_the_window_that_needs_it_and_the_keyboard_reaches_the_failure(chart, stored_days):
    load, rollup = stored_days
    click(chart, box(chart, "range-failed"))
    expect(chart).to_have_url(re.compile(f"panel={rollup.pk}:1$"))
    chart.reload()
    box(chart, "failed")
    chart.get_by_role("button", name="Reset").focus()
    for key in ["Tab", "ArrowUp", "ArrowUp", "Home", *["ArrowRight"] * 7]:
        chart.keyboard.press(key)
    expect(chart.locator(".gantt-tip")).to_contain_text("Failed")
    chart.keyboard.press("Enter")
    expect(chart).to_have_url(re.compile(f"panel={load.pk}:29$"))


def test_on_a_phone_a_tap_on_a_merged_failure_zooms_in_and_a_swipe_moves(visit, history, page):
    load = history("Load", 500_000, {123_456: Status.FAILED}, frequency="Second")
    page.set_viewport_size({"width": 390, "height": 800})
    screen = page.context.new_cdp_session(page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    visit(reverse("timeline") + "?from=2026-03-01&to=2026-03-07")

    def touch(*points):
        for at, (x, y) in enumerate(points):
            kind = "touchMove" if at else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch(middle(box(page, "failed")))
    x, y = middle(box(page, "failed", f"{load.pk}:123456"))
    touch((x, y), (x + 60, y), (x + 150, y))
    box(page, "succeeded", f"{load.pk}:123440")
    assert page.evaluate("(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth)(content)") == 0

    page.set_viewport_size({"width": 320, "height": 800})
    more, search = (page.locator(part).bounding_box() for part in (".folded summary", "#open-jump"))
    assert more["x"] + more["width"] <= search["x"]
    page.reload()
    x, y = middle(box(page, "failed"))
    touch((x - 18, y))
    expect(page).to_have_url(re.compile(f"panel={load.pk}:123456$"))
    page.locator("#panel").get_by_role("link", name="Gantt").click()
    expect(page).to_have_url(re.compile("/gantt/$"))
    touch(middle(box(page, "succeeded", f"{load.pk}:123454")))
    expect(page).to_have_url(re.compile(f"panel={load.pk}:123454$"))


def test_the_timelines_presets_time_form_and_trigger_picker_work_together(visit, stored_days, viewer):
    viewer.time_zone = "America/Denver"
    viewer.save()
    page = visit(reverse("timeline"))
    lanes, preset = page.locator(".gantt-lanes strong"), page.get_by_role("button", name="6h")
    preset.click()
    expect(preset).to_have_attribute("aria-pressed", "true")
    start, end = shown_range(page)
    assert 6 <= (end - start) / 3600 < 6.5

    page.get_by_title("Choose a time range").click()
    page.get_by_label("From (America/Denver)").fill("2026-03-01T17:00")
    page.get_by_label("To", exact=True).fill("2026-03-02T05:00")
    page.locator(".gantt-range").get_by_role("button").click()
    expect(page).to_have_url(re.compile(r"\?from=2026-03-02T00:00:00Z&to=2026-03-02T12:00:00Z$"))
    expect(preset).to_have_attribute("aria-pressed", "false")

    picker = page.get_by_label("Add a trigger")
    picker.fill("nothing")
    picker.press("Enter")
    expect(picker).to_have_js_property("validationMessage", "No trigger has this in its name.")
    picker.fill("oa")
    picker.press("Enter")
    expect(lanes).to_have_text(["Load"])
    box(page, "failed")
    page.get_by_role("checkbox", name="Load").click()
    expect(lanes).to_have_text(["Load", "Rollup"])
    box(page, "range-failed")


def test_names_stay_text(visit, history):
    name = "<b>A</b> &lt; 'q' <a href=\"/\">" + "長" * 230
    load = history("Load", 48)
    daily = history(name, 2, hours=24, needs=[(load, "00:00:00", "")])
    chart = visit(reverse("window-gantt", args=[daily.pk, 1]))
    chart.mouse.move(*middle(box(chart, "range-succeeded", f"{daily.pk}:1")))
    expect(chart.locator(".gantt-tip")).to_contain_text(name)
    expect(chart.locator(".gantt-lanes strong").last).to_have_text(f"{name[:27]}…")
    assert chart.locator(".textpoint", has_text=f"needed by {name[:27]}…").count() == 1
    assert chart.evaluate("(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth)(content)") == 0


def test_twenty_lanes_fit_the_axis_stays_and_the_keyboard_goes_from_failure_to_failure(visit, history, page):
    failures = {3: {30: Status.FAILED}, 18: {2: Status.FAILED}}
    chain = [history("T00", 48)]
    for number in range(1, 20):
        needs = [] if number - 1 in failures else [(chain[-1], "00:00:00", "")]
        chain.append(history(f"T{number:02}", 48, failures.get(number), needs=needs))
    path = reverse("timeline") + "?from=2026-03-02T00:00:00Z&to=2026-03-03T00:00:00Z"
    visit(path)
    page.evaluate("banners.hidden = true")  # they say that nothing is running
    add_latency(page)
    lanes, tip = page.locator(".gantt-lanes li"), page.locator(".gantt-tip")
    expect(lanes.nth(19)).to_be_in_viewport(ratio=1)

    page.mouse.move(*middle(box(page, "failed")))
    expect(tip).to_contain_text("Failed")
    Window.objects.filter(trigger=chain[3]).update(status=Status.RUNNING)
    expect(tip).to_contain_text("Running")
    Window.objects.filter(trigger=chain[3]).update(status=Status.FAILED)
    expect(tip).to_contain_text("Failed")

    page.keyboard.press("n")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"panel={chain[3].pk}:30$"))
    expect(page.locator("#panel")).to_be_focused()
    box(page, "range-succeeded", f"{chain[3].pk}:30")
    page.keyboard.press("Escape")
    wait_for_no_box(page, "range-succeeded")
    expect(page.locator(".gantt-plot")).to_be_focused()
    expect(tip).to_contain_text(re.compile("T03.*Failed"))
    page.keyboard.press("n")
    expect(tip).to_contain_text(re.compile("T18.*Failed"))

    page.set_viewport_size({"width": 1440, "height": 560})
    page.goto(page.url.split("/timeline")[0] + f"{path}&panel={chain[19].pk}:30")
    expect(lanes.nth(19)).to_be_in_viewport(ratio=1)
    expect(lanes.first).not_to_be_in_viewport()
    for part in (page.get_by_role("button", name="Reset"), page.locator(".gantt-axis").get_by_text("Mon Mar 2")):
        expect(part).to_be_in_viewport(ratio=1)

    page.goto(page.url.replace(f"panel={chain[19].pk}:", f"panel={chain[10].pk}:"))
    box(page, "range-succeeded", f"{chain[10].pk}:30")
    page.keyboard.press("Escape")
    expect(tip.locator("p").first).to_have_text("T10")
    page.keyboard.press("n")
    expect(tip).to_contain_text(re.compile("T18.*Failed"))


def test_an_untouched_time_keeps_its_hour_and_a_refused_one_leaves_the_chart_live(visit, stored_days, viewer):
    viewer.time_zone = "America/New_York"
    viewer.save()
    second_pass = "?from=2026-11-01T06:10:00Z&to=2026-11-01T06:50:00Z"
    page = visit(reverse("timeline") + second_pass)
    add_latency(page)
    menu, form = page.get_by_title("Choose a time range"), page.locator(".gantt-range")
    expect(menu).to_contain_text("01:10 – 01:50 EST")
    viewer.time_zone = "Asia/Tokyo"  # in another tab
    viewer.save()
    menu.click()
    form.get_by_role("button").click()
    expect(form).to_be_hidden()
    assert page.url.endswith(second_pass)
    menu.click()
    page.get_by_label("To", exact=True).fill("2026-11-01T01:40")
    form.get_by_role("button").click()
    expect(menu).to_contain_text("01:10 – 01:40 EST")

    expect(page.locator(".gantt-failed:visible")).to_have_count(1)
    menu.click()
    page.get_by_label("To", exact=True).fill("2026-01-01T00:00")
    form.get_by_role("button").click()
    expect(form.get_by_role("alert")).to_have_text("To must be later than From.")
    assert page.url.endswith("to=2026-11-01T06:40:00Z")
    Window.objects.filter(status=Status.FAILED).update(status=Status.RUNNING)
    expect(page.locator(".gantt-failed:visible")).to_have_count(0)
    assert "400" in page.problems.pop()


def test_wide_names_are_whole_and_a_double_click_keeps_its_first_box(visit, history, page):
    first, _ = (history(f"WAREHOUSE_DOWNLOAD_MANAGEMENT_NORTH_WORKDAY_{end}", 48) for end in "AB")
    visit(reverse("timeline") + "?from=2026-03-02T00:00:00Z&to=2026-03-02T12:00:00Z")
    aimed = box(page, "succeeded", f"{first.pk}:27")
    name = page.locator(".gantt-lanes strong").first
    expect(name).to_have_text(re.compile("_A$"))
    assert name.evaluate("(name) => name.scrollWidth <= name.clientWidth")

    page.mouse.click(*middle(aimed))
    page.wait_for_function("() => document.querySelector('.gantt-plot').layout.width < 900")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.url.endswith(f"panel={first.pk}:27")
