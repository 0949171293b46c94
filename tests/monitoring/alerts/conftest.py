from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def any_service(receiver, monkeypatch):
    """The receiver, given every request that Apprise addresses to a service."""
    from requests.adapters import HTTPAdapter

    send = HTTPAdapter.send

    def to_loopback(adapter, request, **options):
        request.url = f"http://{receiver.address}{urlsplit(request.url).path}"
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", to_loopback)
    return receiver.listen()


class Scheduler:
    """What a scheduler's threads do, step by step."""

    def __init__(self, world, url):
        self.world, self.remind_after = world, None
        self.use(url)

    def use(self, *urls):
        from monitoring.alerts.destinations import read_destinations

        self.destinations = read_destinations(" ".join(urls))

    def step(self, seconds=0):
        from monitoring.alerts.delivery import deliver
        from monitoring.alerts.destinations import DeliveryError
        from monitoring.incidents.reconcile import reconcile

        self.world.tick(timedelta(seconds=seconds))
        reconcile(self.world.now, self.destinations, self.remind_after)
        for destination in self.destinations:
            with suppress(DeliveryError):
                while deliver(destination, "http://console", self.world.now):
                    pass

    def settle(self):
        self.step()
        self.step(60)


@pytest.fixture
def scheduler(world, receiver, monkeypatch):
    # The test's transaction lives on this connection.
    monkeypatch.setattr("monitoring.alerts.delivery.release_connection", lambda: None)
    return Scheduler(world, receiver.url)
