import json
import re
from datetime import timedelta

import pytest
from django.urls import reverse

from tests.support.product import hour, trigger
from windows.models import Trigger, Version
from windows.operations.apply import apply
from windows.operations.deleting import delete
from windows.operations.renaming import rename

SECRET = {"token": {"type": "SecureString", "value": "hunter2"}}


@pytest.fixture
def send(client, world, sign_in):
    """Posts a draft as an admin. The hourly trigger Load and its pipeline are stored."""
    sign_in("ada", "admin")
    world.trigger("Load")

    def post(action, document, **fields):
        text = document if isinstance(document, str) else json.dumps(document)
        response = client.post(reverse(f"draft-{action}"), {"document": text, **fields})
        assert response.status_code == 200
        return response.json()

    return post


def draft(*needs, name="Report", **options):
    document = trigger(name, *needs, **{"endTime": None} | options)
    document["properties"]["pipeline"]["pipelineReference"]["referenceName"] = "Load"
    return document


def errors(answer):
    return [each["field"].split(".")[-1] for each in answer["findings"] if each["kind"] == "error"]


def test_nothing_is_stored_until_the_review_is_confirmed(send, world):
    world.tick(timedelta(hours=5))
    assert "5 windows will come due when it is started" in send("publish", draft())["dialog"]
    assert not Version.objects.exists()
    send("publish", draft(), confirmed=True)
    assert Version.objects.values_list("actor", "origin").get() == ("ada", "console")
    assert not world["Report"].is_started


def test_the_editor_gives_the_steps_to_change_a_period_and_previews_both_sides_of_until(send, world):
    send("publish", draft(name="Old", endTime=hour(36)), confirmed=True, start=True)
    send("publish", draft(name="New", startTime=hour(36), frequency="Minute", interval=15), confirmed=True)
    world.tick(timedelta(hours=1))
    [frozen] = send("check", draft(name="Old", interval=2), trigger=world["Old"].pk, version=1)["findings"]
    assert f'"name": "OldV2", "startTime": "{hour(2)}"' in frozen["snippet"]

    document = draft("Old", "New", frequency="Day")
    document["properties"]["typeProperties"]["dependsOn"][0]["until"] = hour(36)
    waits = [[wait["text"] for wait in send("check", document, sample=day)["preview"]["waits"]] for day in range(3)]
    assert [[text.split()[2] for text in day] for day in waits] == [["24", "no"], ["12", "48"], ["no", "96"]]
    assert "which takes over at" in waits[0][1]
    assert "only until" in waits[2][0]


def test_an_applied_version_records_its_project(world, tmp_path):
    (tmp_path / "report.json").write_text(json.dumps(draft()))
    apply([tmp_path], "ada", world.now)
    assert Version.objects.get().origin == str(tmp_path)


def test_a_start_needs_each_consent_and_a_refused_one_stores_nothing(send, world):
    document = draft("Load", startTime=hour(-2000))
    assert "2,000 windows due" in send("publish", document, confirmed=True, start=True, partial_input=True)["problem"]
    assert "partial input" in send("publish", document, confirmed=True, start=True, backfill=True)["problem"]
    assert not Version.objects.exists()
    send("publish", document, confirmed=True, start=True, backfill=True, partial_input=True)
    assert world["Report"].is_started


def test_no_draft_overwrites_what_its_author_has_not_seen(send, world):
    send("publish", draft(), confirmed=True)
    base = {"trigger": world["Report"].pk, "version": 1, "confirmed": True}
    assert errors(send("publish", draft(name="REPORT"), confirmed=True)) == ["name"]
    assert errors(send("publish", draft(name="Load"), **base)) == ["name"]
    send("publish", draft(maxConcurrency=2), **base)
    late = send("publish", draft(maxConcurrency=3), **base)
    assert "maxConcurrency" in late["dialog"]
    assert world["Report"].max_concurrency == 2
    assert "was deleted" in send("publish", draft(), **base | {"trigger": 999})["dialog"]


def test_a_secure_value_never_reaches_the_page_and_outlives_an_edit(send, world, client):
    assert "hunter2" not in str(send("publish", draft(parameters=SECRET)))
    send("publish", draft(parameters=SECRET), confirmed=True)
    base = {"trigger": world["Report"].pk, "version": 1}
    page = client.get(reverse("trigger-edit", args=[base["trigger"]]))
    document = page.context["state"]["document"]
    document["properties"]["description"] = "Edited"
    answers = [send("check", document, **base), send("publish", document, **base)]
    send("publish", document, confirmed=True, **base)
    assert "hunter2" not in page.text + str([*answers, send("publish", document, **base)])
    assert Trigger.objects.values_list("version", "parameters").get(name="Report") == (2, SECRET)


def test_a_conflict_hides_the_old_value_of_a_parameter_that_became_secure(send, world):
    send("publish", draft(parameters={"token": "hunter2"}), confirmed=True)
    base = {"trigger": world["Report"].pk, "version": 1}
    send("publish", draft(parameters=SECRET), confirmed=True, **base)
    conflict = send("publish", draft(), **base)
    assert "parameters.token" in conflict["dialog"]
    assert "hunter2" not in str(conflict)


def test_an_edit_can_start_from_an_earlier_version(send, world, client):
    send("publish", draft(), confirmed=True)
    send("publish", draft(maxConcurrency=2), trigger=world["Report"].pk, version=1, confirmed=True)
    url = reverse("trigger-edit", args=[world["Report"].pk])
    state = client.get(url, {"version": 1}).context["state"]
    assert (state["version"], state["document"]["properties"]["typeProperties"]["maxConcurrency"]) == (2, 50)
    assert {client.get(url, {"version": each}).status_code for each in ("3", "x", "9" * 30)} == {404}


@pytest.mark.parametrize(
    ("need", "sample", "sentence"),
    [
        (("Load", "-06:00:00", "07:00:00"), "", "Waits for 7 windows of Load: Mar 1, 00:00 – 07:00 UTC."),
        (("Load", "-06:00:00", "07:00:00"), 1, "The rest of the range is before its first window"),
        (("Load", "02:00:00"), 0, "That ends 2h after this window does."),
        (("self", "-01:00:00"), 3, "Waits for 1 earlier window of this trigger: Mar 1, 02:00 – 03:00 UTC."),
        (("self", "-01:00:00"), -5, "Waits for no window of this trigger"),
    ],
)
def test_the_preview_says_what_the_sample_waits_for(send, need, sample, sentence):
    [wait] = send("check", draft(need), sample=sample)["preview"]["waits"]
    assert sentence in wait["text"]


def test_a_broken_parameter_hides_neither_the_preview_nor_the_other_values(send):
    answer = send("check", draft(parameters={"bad": "@nope(", "end": "@trigger().outputs.windowEndTime"}), sample=2)
    assert (errors(answer), answer["preview"]["values"]) == (["bad"], {"end": hour(3)})


def test_the_preview_gives_the_local_date_and_says_why_a_value_fails_on_the_sample_alone(send):
    day = "trigger().outputs.windowDate"
    tokyo = {"frequency": "Day", "timeZone": "Asia/Tokyo", "startTime": "2026-03-07"}
    answer = send(
        "check", draft(parameters={"day": f"@{day}", "share": f"@div(6, dayOfWeek({day}))"}, **tokyo), sample=1
    )
    assert (errors(answer), answer["preview"]["values"]["day"]) == ([], "2026-03-08")
    assert "div divides by zero" in answer["preview"]["values"]["share"]


@pytest.mark.parametrize(
    "document", ["", "{", "[]", "null", "[" * 100_000, "9" * 5000, draft("Gone"), draft(name="\ud800")], ids=range(8)
)
def test_a_bad_draft_is_an_error_to_show(send, document):
    assert errors(send("check", document))
    assert errors(send("publish", document, confirmed=True))


@pytest.mark.parametrize("start", ["0001-01-01", "9999-12-01"])
def test_the_ends_of_time_can_be_previewed(send, start):
    document = draft(("Load", "-P99Y"), ("self", "-P1M"), startTime=start, frequency="Month")
    assert len(send("check", document, sample=10**30)["preview"]["waits"]) == 2


def test_the_review_of_an_edit_asks_for_a_backfill_and_counts_lost_lineage(send, world):
    send("publish", draft("Load", frequency="Minute", endTime="2026-03-01T00:02Z"), confirmed=True, start=True)
    world.tick(timedelta(minutes=1003))
    world.run_all()
    endless = draft(frequency="Minute")
    base = {"trigger": world["Report"].pk, "version": 1}
    dialog = send("publish", endless, **base)["dialog"]
    assert "Backfill 1,001 windows" in dialog
    assert "2 windows will lose that lineage" in dialog
    assert "makes 1,001 windows of Report due" in send("publish", endless, confirmed=True, **base)["problem"]
    send("publish", endless, confirmed=True, backfill=True, **base)
    assert (world["Report"].version, world["Report"].is_started) == (2, True)


def test_the_azure_clis_output_can_be_pasted_with_comments(send, world):
    document = draft(interval=3) | {"resourceGroup": "shop"}
    document["properties"] |= document["properties"].pop("typeProperties")
    send("publish", f"// from the factory\n{json.dumps(document)}", confirmed=True)
    assert world["Report"].interval == 3


def test_the_review_names_the_field_of_each_warning(send):
    document = draft()
    del document["properties"]["pipeline"]
    assert "<span><code>pipeline</code> " in send("publish", document)["dialog"]


def opened(client, world, name, **query):
    return client.get(reverse("trigger-edit", args=[world[name].pk]), query)


def upstreams(world, name):
    return [(edge.upstream.name, edge.offset) for edge in world[name].upstreams]


def test_a_merge_follows_renames_and_takes_the_chosen_side_of_each_clash(send, world):
    send("publish", draft(name="Raw"), confirmed=True)
    send("publish", draft("Raw", "Load", parameters=SECRET), confirmed=True)
    base = {"trigger": world["Report"].pk, "version": 1}
    changed = {"token": {"type": "SecureString", "value": "swordfish"}}
    send("publish", draft("Raw", maxConcurrency=2, delay="00:02:00", parameters=changed), confirmed=True, **base)
    world.tick(timedelta(minutes=1))
    rename(world["Raw"].pk, "Source", "bob", world.now)
    rename(world["Report"].pk, "Summary", "bob", world.now)

    kept = {"token": {"type": "SecureString", "value": "********"}}
    mine = draft(("Source", "-01:00:00"), "Load", maxConcurrency=3, delay="00:03:00", parameters=kept)
    assert errors(send("check", mine, **base)) == []
    dialog = send("publish", mine, **base)["dialog"]
    assert re.findall("<legend>(.*)</legend>", dialog) == ["delay", "maxConcurrency"]
    merged = send("merge", mine, latest=4, **base, **{"clash:0": "theirs", "clash:1": "mine"})["merged"]
    assert not re.search("hunter2|swordfish", dialog + str(merged))
    shown_before_renames = send("merge", mine, latest=2, **base)["merged"]["document"]
    assert re.findall("Raw|Source|Report|Summary", str(shown_before_renames)) == ["Summary", "Source"]
    send("publish", merged["document"], confirmed=True, **base | {"version": merged["version"]})
    stored = world["Summary"]
    assert (stored.delay, stored.max_concurrency, stored.parameters) == (timedelta(minutes=2), 3, changed)
    assert upstreams(world, "Summary") == [("Source", "-01:00:00")]


def test_a_merge_takes_only_the_version_that_was_shown(send, world):
    send("publish", draft(), confirmed=True)
    pk = world["Report"].pk
    for version in (1, 2):
        send("publish", draft(maxConcurrency=version), trigger=pk, version=version, confirmed=True)
    merged = send("merge", draft(), trigger=pk, version=1, latest=2)["merged"]
    assert "published version 3" in send("publish", merged["document"], trigger=pk, version=merged["version"])["dialog"]
    assert errors(send("merge", draft(maxConcurrency=0), trigger=pk, version=1, latest=2)) == ["maxConcurrency"]
    assert "has been deleted" in send("merge", draft(), trigger=999, version=1, latest=2)["problem"]


def test_an_earlier_version_keeps_its_triggers_though_others_have_taken_their_names(send, world, client):
    for document in (draft(name="Raw"), draft(name="Gone"), draft("Raw", "Gone")):
        send("publish", document, confirmed=True)
    send("publish", draft(), trigger=world["Report"].pk, version=1, confirmed=True)
    world.tick(timedelta(minutes=1))
    rename(world["Raw"].pk, "Source", "bob", world.now)
    rename(world["Report"].pk, "Summary", "bob", world.now)
    delete([world["Gone"].pk], "bob", world.now)
    for name in ("Raw", "Report", "Gone"):
        send("publish", draft(name=name), confirmed=True)

    page = opened(client, world, "Summary", version=1)
    assert "Raw is now called Source." in page.text
    assert "The Gone that version 1 waited for has been deleted." in page.text
    state = page.context["state"]
    send("publish", state["document"], trigger=state["trigger"], version=state["version"], confirmed=True)
    assert [name for name, _ in upstreams(world, "Summary")] == ["Source", "Gone"]


@pytest.mark.parametrize(
    ("start", "shown"),
    [("2026-03-01T05:00:00Z", "2026-03-01T00:00:00"), ("2026-11-01T06:30:00Z", "2026-11-01T01:30:00-05:00")],
)
def test_a_stored_start_is_shown_in_its_zone_and_publishes_unchanged(send, world, client, start, shown):
    send("publish", draft(frequency="Day", timeZone="America/New_York", startTime=start), confirmed=True)
    document = opened(client, world, "Report").context["state"]["document"]
    assert document["properties"]["typeProperties"]["startTime"] == shown
    assert "Nothing to publish" in send("publish", document, trigger=world["Report"].pk, version=1)["dialog"]


def test_the_review_names_what_a_start_would_wait_for(send, world):
    world.trigger("Paused", start=False)
    world.trigger("Middle", "Paused")
    assert "It will wait for Paused, which is stopped." in send("publish", draft("Paused"))["dialog"]
    world.tick(timedelta(hours=1))
    world.run_all(failing=[("Load", 0)])
    dialog = send("publish", draft("Middle", "Load"))["dialog"]
    assert "wait for Paused Mar 1, 00:00 UTC, whose trigger is stopped." in dialog
    assert "wait for Load Mar 1, 00:00 UTC, which failed." in dialog
    assert "can raise an incident" in dialog
    assert "It will wait" not in send("publish", draft(("self", "-01:00:00")))["dialog"]


def test_the_review_counts_the_windows_that_an_edit_releases_or_holds_back(send, world):
    send("publish", draft("Load"), confirmed=True, start=True)
    world.tick(timedelta(hours=3))
    world.run_all(failing=[("Load", 1)])
    base = {"trigger": world["Report"].pk, "version": 1}
    assert "releases" not in send("publish", draft("Load", maxConcurrency=2), **base)["dialog"]
    assert "This releases 1 blocked window, to run now." in send("publish", draft(), **base)["dialog"]
    send("publish", draft(), confirmed=True, **base)
    assert "This holds back 1 window" in send("publish", draft("Load"), **base | {"version": 2})["dialog"]
    assert world.run_all() == [("Report", 1)]


@pytest.mark.parametrize(("field", "cure"), [("maxConcurrency", "from 1 to 50."), ("interval", "from 1 to 876,")])
def test_a_count_of_zero_is_told_the_range_that_is_allowed(send, field, cure):
    [finding] = send("check", draft(**{field: 0}))["findings"]
    assert cure in finding["message"]


def test_wait_for_offers_names_as_text_and_bars_those_that_would_make_a_circle(send, world):
    world.trigger('A "b" <i>', "Load", interval=2)
    options = send("check", draft(), names="outdated", trigger=world["Load"].pk, version=1)["upstreams"]["options"]
    name = "A &quot;b&quot; &lt;i&gt;"
    assert options.splitlines() == [
        f'<option value="{name}" disabled>{name} · every 2 hours (waits for this trigger)</option>',
        '<option value="">itself</option>',
    ]
