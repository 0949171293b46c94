"""No page acts by accident, even when its answers are slow."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from monitoring.accounts.users import add_user, sign_in_path
from monitoring.incidents.reconcile import reconcile
from monitoring.models import Incident, Token, User
from tests.support.browser import add_latency
from tests.support.waiting import wait_until
from windows.models import Batch

# Playwright's own clicks would wait for the first answer.
PRESS_TWICE = """async (button) => {
  button.click();
  await new Promise((resolve) => setTimeout(resolve, 50));
  button.click();
}"""
SUBMIT_AND_STOP = """async (form) => {
  const leaving = new Promise((resolve) => (navigation.onnavigate = () => setTimeout(resolve)));
  form.requestSubmit();
  await leaving;
  const before = form.ariaBusy;
  let polls = 0;
  addEventListener("htmx:beforeSend", () => polls++);
  htmx.trigger("#banners", "poll");
  stop();
  return [before, polls, form.ariaBusy];
}"""


@pytest.fixture
def visit(live_server, blocked_day, page, quick_hashing):
    """Opens a page as the admin "ada". `page.posts` has the address of each POST since she signed in."""

    def go(path):
        page.goto(live_server.url + path)
        # No scheduler runs here. Its banner comes after the page, and would move what the pointer rests on.
        page.evaluate("document.querySelector('.banners')?.style.setProperty('display', 'none')")

    add_user("ada", "admin")
    page.goto(live_server.url + sign_in_path("ada"))
    page.get_by_role("link", name="Timeline").wait_for()
    page.posts = []
    page.on("request", lambda request: request.method == "POST" and page.posts.append(request.url))
    add_latency(page)
    yield go
    page.goto("about:blank")


def middle(control):
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(page, count=1):
    """Click where the pointer is. A count of 2 is the second half of a double click."""
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def tap(page, x, y):
    session = page.context.new_cdp_session(page)
    for kind, points in (("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])):
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def double_click(page, name):
    page.mouse.move(*middle(button(page, name)))
    press(page)
    press(page, 2)


def press_twice(page, name):
    """The first post is held back until the second press, or a slow machine would see the next page first."""
    held = []
    page.route(page.url, lambda route: held.append(route), times=1)
    button(page, name).evaluate(PRESS_TWICE)
    wait_until(lambda: page.wait_for_timeout(0) or held)  # Playwright calls back only while it is called
    held[0].continue_()


def test_the_second_half_of_a_double_click_does_not_press_what_the_first_brought_up(visit, page, world):
    visit("/runs/?status=failed")
    page.locator("td.when a").click()
    page.mouse.move(*middle(button(page, "Rerun")))
    press(page, 2)
    page.locator("#close-panel").click()
    assert page.posts == []

    page.locator("td.when a").click()
    expect(button(page, "Rerun")).to_be_visible()
    double_click(page, "Rerun")
    expect(page.locator("#panel .verdict")).to_contain_text("Queued")
    assert (len(page.posts), world.window("Load", 5).reruns) == (1, 1)


def test_a_button_that_an_update_slides_under_the_pointer_takes_no_click_at_first(visit, page, world):
    for name in ("First", "Second"):
        world.trigger(name, windows=1)
    world.tick(timedelta(hours=1))
    world.run_all(failing=[("First", 0), ("Second", 0)])
    reconcile(world.now)
    visit("/?name=First")
    page.mouse.move(*middle(button(page, "Acknowledge")))
    # The test says how long after the update the click comes, whatever the machine's speed.
    page.evaluate("performance.now = () => Infinity; history.replaceState(null, '', '?name=Second')")
    expect(page.get_by_role("article", name="Second failed")).to_be_visible()
    press(page)
    x, y = middle(button(page, "Acknowledge"))
    tap(page, x + 30, y)  # a finger does not come down twice in one place
    page.get_by_text("Add note").click()
    assert page.posts == []

    page.keyboard.press("Escape")
    page.mouse.move(*middle(button(page, "Acknowledge")))
    page.evaluate("performance.now = () => 0; history.replaceState(null, '', '?name=First')")
    expect(page.get_by_role("article", name="First failed")).to_be_visible()
    press(page)
    expect(button(page, "Acknowledge")).to_be_hidden()
    assert Incident.objects.get(acknowledged_by="ada").trigger.name == "First"


def test_a_form_posts_once_however_often_it_is_pressed(visit, page):
    visit("/users/")
    page.get_by_label("Name", exact=True).fill("bob")
    press_twice(page, "Add user")
    link = page.locator("#secret").input_value()
    visit("/account/")
    page.get_by_label("Label").fill("Scraper")
    press_twice(page, "Make token")
    expect(page.locator("#secret")).to_be_visible()
    assert (len(page.posts), Token.objects.count()) == (2, 1)

    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("Sign in as bob?")
    assert User.objects.get(name="bob").last_login is None
    press_twice(page, "Switch user")
    page.get_by_role("link", name="Timeline").wait_for()
    assert len(page.posts) == 3
    assert User.objects.get(name="bob").last_login


def test_a_form_works_again_after_stop_a_download_a_refusal_and_back(visit, page, world):
    page.clock.install()
    visit(f"/triggers/rename/?trigger={world['Load'].pk}")
    expect(page.locator("#plan h2")).to_contain_text("Triggers that depend on it")
    form, name = page.locator("form.plan"), page.get_by_label("New name")
    name.fill("Rollup")

    name.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Rollup")
    page.wait_for_load_state()

    page.route(
        "**/rename/*", lambda route: route.fulfill(body="", headers={"Content-Disposition": "attachment"}), times=1
    )
    with page.expect_download():
        name.press("Enter")
    page.clock.fast_forward(10_000)
    expect(form).not_to_have_attribute("aria-busy", "true")

    page.route("**/rename/*", lambda route: None, times=1)  # no answer comes
    assert form.evaluate(SUBMIT_AND_STOP) == ["true", 0, None]

    visit("/account/")
    for label in ("Before Back", "After Back"):
        page.get_by_label("Label").fill(label)
        button(page, "Make token").click()
        expect(page.locator(".holdings")).to_contain_text(label)
        page.go_back()
    assert all(problem.startswith("htmx:") for problem in page.problems)  # Stop also ends a poll that is on its way
    page.problems.clear()


def test_enter_in_a_field_confirms_no_plan(visit, page, world):
    visit(f"/triggers/stop/?trigger={world['Load'].pk}")
    page.get_by_label("Reason").press("Enter")
    visit("/runs/plan/rerun/?all&trigger=Load")
    page.get_by_label("Most runs at once").fill("2")
    for label in ("Most runs at once", "With downstream", "Reason"):
        page.get_by_label(label).press("Enter")
    page.wait_for_url("**cap=2*")
    assert page.posts == []
    button(page, "Rerun 30 windows").press("Enter")
    expect(page.locator(".batch")).to_be_visible()
    assert Batch.objects.get().cap == 2


def test_a_button_that_is_redrawn_as_it_was_takes_its_click(visit, page):
    visit("/runs/plan/rerun/?all&trigger=Load")
    page.mouse.move(*middle(button(page, "Rerun 30 windows")))
    page.evaluate("performance.now = () => Infinity")
    page.get_by_label("Most runs at once").fill("2")
    page.wait_for_url("**cap=2*")
    press(page)
    expect(page.locator(".batch")).to_be_visible()
