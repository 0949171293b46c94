"""The dependency view's List tab, and the side panel."""

from datetime import timedelta

from django.urls import reverse

from monitoring.models import User
from monitoring.window.tree import MAX_NEEDED
from tests.support.world import START


def view(client, world, name, index, query=""):
    return client.get(f"{reverse('window', args=[world[name].pk, index])}?{query}")


def panel(client, world, name, index):
    return client.get("/panel/", {"window": f"{world[name].pk}:{index}"}).text


def test_the_tree_counts_a_range_and_puts_the_failure_first(operator, blocked_day):
    response = view(operator, blocked_day, "Rollup", 0)
    assert "23 of 24 succeeded" in response.text
    assert [node.ref.index for node in response.context["needs"][0].nodes][:3] == [5, 0, 1]


def test_a_window_shows_what_needs_it_and_any_node_opens(operator, blocked_day):
    [node] = view(operator, blocked_day, "Load", 5).context["needed_by"][0].nodes
    assert (node.ref.trigger.name, node.ref.index, node.branches) == ("Rollup", 0, None)
    assert "23 of 24 succeeded" in view(operator, blocked_day, "Load", 5, node.toggle).text


def test_a_fan_in_of_ten_thousand_is_bounded_and_need_not_have_opened(operator, world):
    world.trigger("Minutely", frequency="Minute")
    world.trigger("Weekly", "Minutely", frequency="Week")
    page = view(operator, world, "Weekly", 0).text
    assert "0 of 10,080 succeeded" in page
    assert "Not opened" in page
    assert page.count('class="node"') == MAX_NEEDED
    assert f"And {10080 - MAX_NEEDED:,} more" in page


def test_the_tree_shows_the_clipped_part_and_a_range_that_can_never_be_met(operator, world):
    world.trigger("Short", start_time=START + timedelta(hours=6), windows=3)
    world.trigger("Daily", "Short", interval=24)
    page = view(operator, world, "Daily", 0).text
    assert "Mar 1, 00:00 – 06:00 UTC is before the first window of Short" in page
    assert "can never be met" in page


def test_a_window_that_cannot_exist_is_not_found(operator, blocked_day):
    assert view(operator, blocked_day, "Load", 10**14).status_code == 404
    assert "no such trigger" in operator.get("/panel/?window=999999:0").text
    assert "does not name a window" in operator.get("/panel/?window=junk").text


def test_the_panel_reruns_once_and_keeps_who_did_it_and_the_earlier_run(operator, blocked_day):
    failed, path = blocked_day.window("Load", 5), reverse("rerun", args=[blocked_day["Load"].pk, 5])
    assert "Rerun requested" in operator.post(path, {"run_id": failed.run_id})["HX-Trigger"]
    assert "has been rerun since you looked, by ada" in operator.post(path, {"run_id": failed.run_id})["HX-Trigger"]
    page = panel(operator, blocked_day, "Load", 5)
    assert "Rerun by <strong>ada</strong>" in page
    assert failed.run_id in page
    assert failed.detail in page


def test_a_viewer_is_offered_no_action(operator, blocked_day):
    assert "hx-post" in panel(operator, blocked_day, "Load", 5)
    User.objects.update(role="viewer")
    assert "hx-post" not in panel(operator, blocked_day, "Load", 5)
    assert "/plan/" not in operator.get("/runs/").text


def test_secrets_are_masked_and_markup_stays_text_before_and_after_a_run(operator, world):
    parameters = {"key": {"type": "SecureString", "value": "hunter2"}, "note": "<b>bold</b>"}
    world.trigger("Load", parameters=parameters)
    world.tick(timedelta(hours=1))
    world.run_all()
    for index in (0, 1):
        page = panel(operator, world, "Load", index)
        assert "hunter2" not in page
        assert "&lt;b&gt;bold" in page
