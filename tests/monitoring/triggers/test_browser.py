from monitoring.accounts.users import add_user, sign_in_path
from tests.support.world import HOUR


def test_ticks_outlast_a_poll_and_enter_replans_a_start_instead_of_making_it(live_server, world, page):
    name = "Long" * 65
    world.trigger("Load", start=False, start_time=world.now - 2000 * HOUR)
    world.trigger(name, "Load", start=False)
    add_user("ada", "operator")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(live_server.url + sign_in_path("ada"))
    page.wait_for_url(live_server.url + "/")
    page.goto(live_server.url + "/triggers/")
    page.get_by_label("Select Load").check()
    world.trigger("Other")
    page.get_by_role("link", name="Other", exact=True).wait_for()
    page.get_by_role("button", name="Start selected").click()
    page.get_by_text("2,000 windows due").wait_for()

    page.get_by_label("Begin from").fill("2026-02-28 21:00")
    page.keyboard.press("Enter")
    page.get_by_text("3 windows due").wait_for()
    assert not world["Load"].is_started
    page.get_by_role("button", name="Start 1 trigger").click()
    page.get_by_text("Started Load.").wait_for()

    page.get_by_role("link", name="Graph").click()
    page.locator("#drawing").get_by_role("link", name=name).click()
    page.get_by_role("heading", name=name).wait_for()
    page.wait_for_load_state()  # the heading is there before the stylesheets are
    assert page.evaluate("Math.max(content.scrollWidth, document.body.scrollWidth)") == 390
    page.goto("about:blank")
