from django.test import Client

from monitoring.accounts.users import add_user


def poll(client, **headers):
    return client.get("/runs/?trigger=Rollup", headers={"HX-Request": "true", **headers})


def signed_in(name, role):
    client = Client()
    client.force_login(add_user(name, role))
    return client


def test_a_second_watcher_shares_an_answer_once_and_only_within_its_role(blocked_day, monkeypatch):
    monkeypatch.setattr("monitoring.views.polling.SHARED_SECONDS", 600)
    first, second, viewer = signed_in("one", "admin"), signed_in("two", "admin"), signed_in("three", "viewer")
    digest = poll(first)["X-Digest"]
    blocked_day.cancel("Rollup", 0)
    assert poll(second, **{"X-Digest": digest}).status_code == 204
    assert "Cancelled by tester" in poll(second).text
    assert "Rerun all" in poll(first).text
    assert "Rerun all" not in poll(viewer).text
