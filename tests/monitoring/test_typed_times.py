"""Times that a user types or reads, in a zone other than UTC."""

import re
from datetime import timedelta
from html import unescape
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from monitoring.accounts.users import add_user
from monitoring.incidents import actions
from monitoring.incidents.reconcile import reconcile
from monitoring.models import Incident, User
from monitoring.times import as_typed, parse_typed
from tests.support.browser import add_latency
from windows import clock, operations
from windows.timing import format_time, parse_time

NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def new_yorker(operator, blocked_day):
    operator.post("/zone/", {"zone": "america/new york"})
    return operator


def field(page, name):
    return re.search(f'name="{name}" value="(.*?)"', page.text)[1]


@pytest.mark.parametrize(
    "typed",
    ["2027-01-01 9:00", "2027-1-1  9:00:00", "2027/01/01t9:00", "2027-01-01 14:00 utc", "2027-01-01 6:00 -08:00"],
)
def test_a_time_is_read_as_people_type_it(typed):
    assert format_time(parse_time(typed, NEW_YORK)) == "2027-01-01T14:00:00Z"


@pytest.mark.parametrize("typed", ["1/2/2027 9:00", "2027-01-01 9:00 pm", "2027-01-01 9:5", "2027-1-123", "2027-2-30"])
def test_a_time_that_is_unclear_is_refused_with_an_example_in_the_readers_zone(typed):
    with pytest.raises(ValueError, match='like "2026-03-01 14:30", which is read in America/New_York'):
        parse_time(typed, NEW_YORK)


@pytest.mark.parametrize("zone", [NEW_YORK, ZoneInfo("Europe/Dublin"), ZoneInfo("Australia/Lord_Howe")])
def test_a_refilled_time_comes_back_the_same_through_every_clock_change(zone):
    for day in ("2026-03-08", "2026-03-29", "2026-04-04", "2026-10-03", "2026-10-25", "2026-11-01"):
        for at in (parse_time(day) + timedelta(minutes=15 * step) for step in range(96)):
            assert parse_typed(as_typed(at, zone), zone) == at


@pytest.mark.parametrize(("shown", "clock_time"), [("2026-07-01T13:00Z", "14:00"), ("2026-11-01T06:30Z", "06:30")])
def test_a_refilled_time_keeps_its_clock_when_its_date_is_changed(new_yorker, shown, clock_time):
    refilled = field(new_yorker.get("/runs/", {"from": shown}), "from")
    moved = new_yorker.get("/runs/", {"apply": "", "from": "2026-12-01" + refilled[10:]})
    assert moved.url == f"/runs/?from=2026-12-01T{clock_time}:00Z"


def test_the_audit_log_gives_its_times_in_the_readers_zone_and_leaves_peoples_words_alone(new_yorker, blocked_day):
    now, typed = clock.now(), "Until 2026-03-09T00:00:00Z."
    reconcile(now)
    incident, end = Incident.objects.first().pk, parse_time("2026-03-20T16:00Z")
    actions.mute(incident, end, "ada", now)
    actions.add_note(incident, typed, "ada", now)
    operations.stop([blocked_day["Load"].pk], "ada", now, until=end, reason=f"<b>{typed}")

    page = new_yorker.get("/audit/").text
    assert f"Incident {incident}. Until Mar 20, 12:00 EDT." in page
    assert f"Incident {incident}. {typed}" in page
    assert f"Until Mar 20, 12:00 EDT. &lt;b&gt;{typed}" in page


def test_an_abbreviation_is_answered_with_its_zone(operator):
    page = operator.post("/zone/", {"zone": "EDT"}, follow=True).text
    assert 'Did you mean "America/New_York"?' in unescape(page)


def test_a_refusal_gives_its_time_in_the_readers_zone(new_yorker, blocked_day):
    pk = blocked_day["Load"].pk
    page = new_yorker.post(f"/triggers/stop/?trigger={pk}", {"until": "2026-01-01 9:00"})
    assert "Jan 1, 09:00 EST is not in the future" in page.text
    page = new_yorker.post(f"/triggers/stop/?trigger={pk}", {"until": "2026-02-30T00:00:00Z"})
    assert '"2026-02-30T00:00:00Z" is not an ISO 8601 time' in unescape(page.text)


def test_an_open_page_keeps_its_zone_when_another_tab_changes_the_users(live_server, blocked_day, page, client):
    client.force_login(add_user("ada", "operator"))
    page.context.add_cookies([{"name": n, "value": c.value, "url": live_server.url} for n, c in client.cookies.items()])
    add_latency(page)

    def open_in_new_york(path):
        User.objects.update(time_zone="America/New_York")
        page.goto(live_server.url + path)
        client.post("/zone/", {"zone": "Asia/Tokyo"})

    open_in_new_york("/runs/")
    blocked_day.tick(timedelta(hours=1))
    expect(page.locator("#status-all")).to_contain_text("32")
    expect(page.locator("#runs")).to_contain_text("EST")
    page.locator("#filters summary").click()
    page.get_by_label("From").fill("2026-03-01 9:00")
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(f"{live_server.url}/runs/?from=2026-03-01T14:00:00Z")
    expect(page.locator("#filters summary")).to_contain_text("Mar 1, 23:00 JST")

    open_in_new_york("/timeline/")
    expect(page.locator(".gantt-period")).to_contain_text("EST")
    page.locator(".gantt-period").click()
    page.get_by_label("From (America/New_York)").fill("2026-03-01T09:00")
    page.locator(".gantt-range").get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile("from=2026-03-01T14(:|%3A)00"))

    open_in_new_york(f"/triggers/stop/?trigger={blocked_day['Load'].pk}")
    page.get_by_label("End time, in America/New_York").fill("2026-03-20 9:00")
    page.get_by_role("button", name="Stop 1 trigger").click()
    expect(page.locator("#toasts")).to_contain_text("Stopped Load.")
    assert format_time(blocked_day["Load"].resume_at) == "2026-03-20T13:00:00Z"
    page.goto("about:blank")
