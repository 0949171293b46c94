from datetime import timedelta

import pytest


@pytest.fixture
def sign_in(client, db):
    from monitoring.accounts.users import add_user  # pytest may load this file before Django is set up

    def as_user(name, role):
        user = add_user(name, role)
        client.force_login(user)
        return user

    return as_user


@pytest.fixture
def operator(client, world, sign_in):
    """A client signed in as the operator "ada"."""
    sign_in("ada", "operator")
    return client


@pytest.fixture
def viewer(sign_in):
    return sign_in("vic", "viewer")


@pytest.fixture
def blocked_day(world):
    """Thirty hours of Load, of which hour 5 failed, and the day of Rollup that waits for it."""
    world.trigger("Load", annotations=["raw"])
    world.trigger("Rollup", "Load", interval=24)
    world.tick(timedelta(hours=30))
    world.run_all(failing=[("Load", 5)])
    return world


@pytest.fixture
def quick_hashing(settings):
    """The real hasher takes a third of a second for each password."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
