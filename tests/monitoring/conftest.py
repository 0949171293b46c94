from datetime import timedelta

import pytest


@pytest.fixture
def operator(client, world):
    """A client signed in as the operator "ada"."""
    from monitoring.accounts import add_user  # pytest may load this file before Django is set up

    client.force_login(add_user("ada", "operator"))
    return client


@pytest.fixture
def blocked_day(world):
    """Thirty hours of Load, of which hour 5 failed, and the day of Rollup that waits for it."""
    world.trigger("Load", annotations=["raw"])
    world.trigger("Rollup", "Load", interval=24)
    world.tick(timedelta(hours=30))
    world.run_all(failing=[("Load", 5)])
    return world
