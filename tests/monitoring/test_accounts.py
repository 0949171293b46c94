from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client

from monitoring.accounts.users import LINK_LIFETIME, add_user, remove_user, sign_in_path
from monitoring.models import SignInLink, User
from windows.models import Scheduler
from windows.refusal import Refusal

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("quick_hashing")]


def signed_in(client):
    return client.get("/runs/").status_code == 200


def together(*actions):
    gate = Barrier(len(actions))

    def act(action):
        with closing(connection):
            gate.wait()
            return action()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))


def test_a_link_survives_a_preview_and_signs_in_once(client):
    add_user("ada", "viewer")
    path = sign_in_path("ADA")
    assert client.get(path).status_code == 200
    assert not signed_in(client)
    client.post(path)
    assert signed_in(client)
    late = Client()
    assert late.post(path).status_code == 410
    assert not signed_in(late)


def test_a_new_link_ends_the_earlier_one_of_that_user_only(client):
    add_user("ada", "viewer")
    add_user("bob", "viewer")
    links = [sign_in_path(name) for name in ("ada", "bob", "ada")]
    assert [client.get(link).status_code for link in links] == [410, 200, 200]
    client.post(links[1])
    assert "no longer works. You are still signed in as bob." in client.get(links[0], follow=True).text


@pytest.mark.parametrize(
    ("asked", "opened"), [("/runs/?name=é&status=failed", "/runs/?name=%C3%A9&status=failed"), ("//x.example", "/")]
)
def test_a_link_opens_the_page_that_was_asked_for_once(client, asked, opened):
    add_user("ada", "viewer")
    client.get("/sign-in/", {"next": asked}, HTTP_ACCEPT="text/html")
    client.get("/banners/", follow=True, HTTP_ACCEPT="*/*")
    assert client.post(sign_in_path("ada")).url == opened
    assert client.post(sign_in_path("ada")).url == "/"


def test_a_link_is_stored_hashed_and_expires(client, world):
    add_user("ada", "viewer")
    path = sign_in_path("ada")
    assert path.split("/")[2] not in str(SignInLink.objects.values().get())
    world.traveller.shift(LINK_LIFETIME + timedelta(seconds=1))
    assert client.post(path).status_code == 410


def test_a_password_signs_in_whatever_the_case_of_the_name(client):
    add_user("Ada", "viewer", "correct horse")
    assert "do not match" in client.post("/sign-in/", {"username": "ada", "password": "wrong"}).text
    response = client.post("/sign-in/", {"username": "ada", "password": "correct horse", "next": "/timeline/"})
    assert response.url == "/timeline/"
    client.post("/sign-out/")
    assert not signed_in(client)


@pytest.mark.parametrize(
    ("name", "role", "password", "message"),
    [
        ("ADA", "admin", None, "already a user"),
        (" ", "admin", None, "printable"),
        ("bob", "root", None, "viewer, operator, admin"),
        ("bob", "admin", "short", "at least 8"),
    ],
)
def test_a_bad_user_is_refused(name, role, password, message):
    add_user("ada", "viewer")
    with pytest.raises(Refusal, match=message):
        add_user(name, role, password)


def guess(client, password="wrong", name="ada", **headers):
    return client.post("/sign-in/", {"username": name, "password": password}, **headers)


def test_guessing_cools_off_for_that_name_and_address_only(client, world):
    add_user("ada", "viewer", "correct horse")
    for attempt, name in enumerate(["ada", "ADA", " ada", "Ada ", "ada"]):
        assert guess(client, name=name, HTTP_X_FORWARDED_FOR=f"192.0.2.{attempt}").status_code == 200
    world.traveller.shift(timedelta(minutes=5))
    refused = guess(client, "correct horse")
    assert (refused.status_code, refused["Retry-After"]) == (429, "600")
    assert "Try again in 10 minutes" in refused.text
    assert not signed_in(client)
    assert guess(client, name="bob").status_code == 200
    assert guess(Client(), "correct horse", REMOTE_ADDR="192.0.2.9").status_code == 302
    world.traveller.shift(timedelta(minutes=10))
    assert guess(client, "correct horse").status_code == 302


def test_signing_in_is_never_counted_against_a_user():
    add_user("ada", "viewer", "correct horse")
    assert [guess(Client(), "correct horse").status_code for _ in range(7)] == [302] * 7


def test_behind_a_proxy_only_the_address_that_it_added_counts(client, settings):
    settings.PROXIES = 1
    forwarded = [f"198.51.100.{each}, 192.0.2.1:5000{each}" for each in range(6)] + ["192.0.2.2", ""]
    assert [guess(client, HTTP_X_FORWARDED_FOR=each).status_code for each in forwarded] == [*[200] * 5, 429, 200, 200]


@pytest.mark.django_db(transaction=True)
def test_guesses_sent_all_at_once_get_no_more_tries():
    answers = together(*[lambda: guess(Client()).status_code] * 8)
    assert answers.count(429) >= 3
    assert set(answers) <= {200, 429}


@pytest.mark.django_db(transaction=True)
def test_two_admins_who_remove_each_other_leave_one():
    def remove(name):
        with suppress(Refusal):
            remove_user(name, actor="tester")

    add_user("ada", "admin")
    add_user("bob", "admin")
    together(lambda: remove("ada"), lambda: remove("bob"))
    assert User.objects.count() == 1


def test_a_zone_is_matched_loosely_and_a_wrong_one_changes_nothing(operator):
    assert operator.post("/zone/", {"zone": "america/new york", "next": "//elsewhere.example"}).url == "/"
    page = operator.post("/zone/", {"zone": "Europe/Pariss"}, follow=True).text
    assert "Did you mean &quot;Europe/Paris&quot;" in page
    assert "Time zone: America/New_York" in page


def test_health_and_banners_follow_the_scheduler(operator):
    assert Client().get("/healthz").status_code == 503
    assert "scheduler is silent" in operator.get("/banners/").text
    Scheduler.objects.create(host="here", pid=1)
    assert Client().get("/healthz").status_code == 200
    assert "scheduler is silent" not in operator.get("/banners/").text
