import re
from datetime import timedelta

from playwright.sync_api import expect

from monitoring.accounts.users import add_user, sign_in_path
from monitoring.incidents.reconcile import reconcile
from monitoring.models import Note


def test_polling_keeps_a_half_typed_note_even_when_its_incident_clears(live_server, blocked_day, page):
    world = blocked_day
    reconcile(world.now)
    add_user("ada", "operator")
    page.goto(live_server.url + sign_in_path("ada"))
    card = page.get_by_role("article", name="Load failed")
    card.get_by_text("Add note").click()
    note = card.get_by_role("textbox")
    note.fill("The gateway")

    world.trigger("Other", windows=1)
    world.tick(timedelta(hours=1))
    world.run_all(failing=[("Other", 0)])
    reconcile(world.now)
    expect(page.get_by_role("article").first).to_contain_text("Other failed")
    world.rerun("Load", 5)
    world.run_all()
    reconcile(world.now)
    expect(card).to_contain_text("Cleared")
    expect(note).to_be_focused()
    page.keyboard.type(" was down.")
    card.get_by_role("button", name="Save note").click()
    expect(card).to_be_hidden()
    assert Note.objects.get().text == "The gateway was down."

    page.locator(f'#trigger-{world["Load"].pk} [tabindex="0"]').press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(page.locator("#panel-head")).to_contain_text("Mar 2, 05:00 – 06:00")
    page.goto("about:blank")


def test_the_demos_failure_is_read_with_no_click_and_repaired_with_two(product, page):
    demo = product.spawn("up", "--demo", "--port", "0")
    page.goto(demo.wait_for(r"http://\S+/sign-in/\S+/")[0])

    card = page.get_by_role("article", name="HourlyLoad failed")
    repair = card.get_by_role("link", name="Rerun 1 failed window")
    expect(repair).to_be_visible(timeout=90_000)  # nine days of real jobs run first
    page.wait_for_load_state()
    for width in (1440, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for text in (
            re.compile(r"HourlyLoad .*14:00 UTC, which failed"),
            "The gateway closed the connection",
            re.compile(r"Blocks \d+ windows.*1 of DailyRollup"),
        ):
            expect(card.get_by_text(text)).to_be_in_viewport(ratio=1)
        expect(repair).to_be_in_viewport(ratio=1)
        assert page.evaluate("Math.max(content.scrollWidth, document.body.scrollWidth)") == width

    repair.click()
    page.get_by_role("button", name="Rerun 1 window").click()

    expect(card).to_contain_text("Under repair")
    expect(page.locator("#cleared")).to_contain_text("HourlyLoad failed", timeout=60_000)
    expect(page.get_by_role("heading", name="All clear")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="DailyRollup")).to_contain_text("Up to date", timeout=60_000)
    page.goto("about:blank")
    demo.terminate()
    assert demo.wait(30) == 0
