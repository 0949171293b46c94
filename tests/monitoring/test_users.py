from datetime import timedelta

import pytest
from django.test import Client

from monitoring.accounts.tokens import MAX_TOKENS, USE_NOTED_EVERY, add_token, user_of_token
from monitoring.accounts.users import add_user, sign_in_path
from monitoring.models import Token, User
from monitoring.models.rights import Right
from windows.models import Event

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("quick_hashing")]


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def audited():
    return list(Event.objects.filter(kind="access").exclude(actor="").order_by("id").values_list("actor", "detail"))


def change_password(client, new, current="", again=None):
    return client.post("/account/password/", {"current": current, "new": new, "again": again or new})


def test_an_added_user_comes_in_by_link_and_sets_a_password(client, sign_in):
    sign_in("ada", "admin")
    page = client.post("/users/", {"name": " <bob> ", "role": "operator"}, headers={"Origin": "http://testserver"})
    assert "<bob>" not in page.text
    assert page.context["secret"].startswith("http://testserver/sign-in/")
    Client().post(page.context["secret"])
    bob = browser_of(User.objects.get(name="<bob>", last_login__isnull=False))
    change_password(bob, "correct horse")
    assert bob.get("/runs/").status_code == 200
    assert Client().login(username="<bob>", password="correct horse")
    assert audited() == [
        ("ada", "Added <bob> as operator"),
        ("ada", "Made a sign-in link for <bob>"),
        ("<bob>", "Set the password of <bob>"),
    ]


@pytest.mark.parametrize("form", [{"name": "ADA", "role": "admin"}, {"name": "b\0b", "role": "admin"}, {"name": "b"}])
def test_a_bad_user_is_explained_and_not_added(client, sign_in, form):
    sign_in("ada", "admin")
    assert client.post("/users/", form).context["problem"]
    assert (User.objects.count(), audited()) == (1, [])


def test_the_only_admin_stays(client, sign_in):
    ada = sign_in("ada", "admin")
    for action in ("role", "remove"):
        assert (
            "ada is the only admin" in client.post(f"/users/{ada.pk}/{action}/", {"role": "viewer"}, follow=True).text
        )
    assert User.objects.get().role == "admin"


def test_demotion_and_removal_reach_sessions_tokens_and_links_at_once(client, sign_in):
    ada, bob = sign_in("ada", "admin"), add_user("bob", "admin")
    session, token = browser_of(bob), add_token("bob")
    way_back = session.post(f"/users/{ada.pk}/link/").context["secret"]
    client.post(f"/users/{bob.pk}/role/", {"role": "viewer"})
    assert session.get("/users/").status_code == 403
    assert not user_of_token(token).may(Right.OPERATE)
    assert Client().post(way_back).status_code == 410
    client.post(f"/users/{bob.pk}/remove/")
    add_user("bob", "admin")
    assert session.get("/runs/").status_code == 302
    assert user_of_token(token) is None
    assert audited()[-2:] == [("ada", "Changed bob from admin to viewer"), ("ada", "Removed bob")]


def test_changing_a_password_takes_the_current_one_and_signs_out_other_browsers():
    ada = add_user("ada", "viewer", "correct horse")
    here, there = browser_of(ada), browser_of(ada)
    assert "not your current" in change_password(here, "battery staple", "wrong").text
    assert "differ" in change_password(here, "battery staple", "correct horse", again="battery").text
    assert "too short" in change_password(here, "short", "correct horse").text
    assert there.get("/runs/").status_code == 200
    change_password(here, "battery staple", "correct horse")
    assert [each.get("/runs/").status_code for each in (here, there)] == [200, 302]
    assert "Too many" in [change_password(here, "another one", "wrong") for _ in range(6)][-1].text


def test_a_fresh_link_stands_in_for_a_forgotten_password(client, world):
    add_user("ada", "viewer", "forgotten")
    client.post(sign_in_path("ada"))
    assert change_password(client, "battery staple").status_code == 302
    world.traveller.shift(timedelta(minutes=16))
    assert change_password(client, "another one").status_code == 400


def test_a_token_is_shown_once_stored_hashed_and_revoked_only_by_its_user(client, viewer):
    text = client.post("/account/", {"label": "CI"}).context["secret"]
    assert text not in client.get("/account/").text + str([*Token.objects.values(), *Event.objects.values()])
    revoke = f"/account/tokens/{Token.objects.get().pk}/revoke/"
    browser_of(add_user("bob", "operator")).post(revoke)
    assert user_of_token(text) == viewer
    client.post(revoke)
    assert user_of_token(text) is None
    assert [detail.split()[0] for _, detail in audited()] == ["Made", "Revoked"]


def test_tokens_are_limited_in_label_and_number(client, viewer):
    assert "at most 100 printable" in client.post("/account/", {"label": "a\0"}).text
    for _ in range(MAX_TOKENS):
        add_token("vic")
    assert "Revoke one first" in client.post("/account/", {"label": "CI"}).text


def test_using_a_token_seldom_writes(viewer, world, django_assert_num_queries):
    text = add_token("vic")
    user_of_token(text)
    with django_assert_num_queries(1):
        user_of_token(text)
    world.traveller.shift(USE_NOTED_EVERY)
    user_of_token(text)
    assert Token.objects.get().used_at == world.now
