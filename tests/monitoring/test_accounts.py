from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse

from monitoring import urls
from monitoring.accounts import LINK_LIFETIME, add_user, sign_in_path
from monitoring.models import SignInLink
from windows.models import Scheduler
from windows.refusal import Refusal

pytestmark = pytest.mark.django_db


def signed_in(client):
    return client.get("/runs/").status_code == 200


def path_of(route):
    return reverse(route.name, kwargs=dict.fromkeys(route.pattern.converters, 1))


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


def test_every_route_states_its_role_and_holds_to_it(client):
    viewer = Client()
    viewer.force_login(add_user("vic", "viewer"))
    public = {route.name for route in urls.urlpatterns if route.callback.role is None}
    assert public == {"sign-in", "sign-in-link", "sign-out", "healthz"}
    for route in urls.urlpatterns:
        if route.name not in public:
            assert client.get(path_of(route)).url.startswith("/sign-in/?next=")
    for route in urls.urlpatterns:
        if route.name in ("rerun", "cancel", "plan", "confirm"):
            assert viewer.post(path_of(route)).status_code == 403


def test_an_action_needs_a_csrf_token():
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(add_user("ada", "operator"))
    assert "Reload the page" in strict.post(reverse("rerun", args=[1, 0])).text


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
