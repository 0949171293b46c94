import pytest

from windows import operations
from windows.models import Event


def listed(client, query=""):
    entries = client.get(f"/audit/?{query}").context["entries"]
    return [(event.actor, event.kind, event.trigger_name) for event, *_ in entries]


def test_it_says_who_did_what_when_and_why(operator, blocked_day):
    blocked_day.waive("Load", 5, "The <source> is gone.")
    page = operator.get("/audit/").text
    for part in ("Mar 2, 06:00:00 UTC", "tester", "Waived", "Mar 1, 05:00 – 06:00 UTC", "The &lt;source&gt; is gone."):
        assert part in page


def test_filters_combine_in_any_letter_case_and_find_a_deleted_trigger(operator, blocked_day):
    operations.delete([blocked_day["Rollup"].pk], "Grace", blocked_day.now)
    assert listed(operator, "person=grace") == [("Grace", "deleted", "Rollup")]
    assert listed(operator, "trigger=+rollup&kind=Started") == [("tester", "started", "Rollup")]
    assert listed(operator, "kind=failed") == [("", "failed", "Load")]
    assert listed(operator, "trigger=load") == [("tester", "started", "Load")]


@pytest.mark.parametrize("query", ["kind=exploded", "person=%00", f"trigger={'x' * 400}"])
def test_a_bad_filter_is_explained(operator, query):
    assert "A filter needs mending" in operator.get(f"/audit/?{query}").text


def test_pages_hold_their_place_as_events_arrive(operator, world):
    def add(count):
        return Event.objects.bulk_create(Event(at=world.now, kind="noted", actor="ada") for _ in range(count))

    def page(before):
        return operator.get("/audit/", {"before": before}).context["page"]

    events, first = add(120)[::-1], page("nonsense")
    add(3)
    second = page(first.older)
    third = page(second.older)
    assert first.rows + second.rows + third.rows == events
    assert (first.is_first, third.older) == (True, None)
    assert page(third.newer).rows == second.rows
