import pytest
from click.testing import CliRunner

from monitoring.alerts.destinations import read_destinations
from tests.support.receiver import Receiver
from tests.support.world import HOUR
from twmonitor.cli import main
from windows.refusal import Refusal


@pytest.fixture
def finance(receiver):
    receiver.listen()
    with Receiver() as other:
        yield other.listen()


@pytest.mark.parametrize(
    ("annotations", "is_routed"),
    [(["nightly", "Team: Finance"], True), (["team:fianance"], False), (["", {"a": 1}], False), ([], False)],
)
def test_an_incident_goes_to_its_team_or_else_to_the_default(
    world, scheduler, receiver, finance, annotations, is_routed
):
    scheduler.destinations = read_destinations(receiver.url, {"TEAM_FINANCE": finance.url})
    world.trigger("Load", annotations=annotations)
    world.trigger("Report", "Load", annotations=["team:finance"])
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    scheduler.settle()
    world.waive("Load", 0)
    scheduler.settle()
    told, spared = (finance, receiver) if is_routed else (receiver, finance)
    assert (told.titles, spared.titles) == (["Load failed", "Cleared: Load failed"], [])


def test_a_route_without_a_default_is_refused(receiver):
    with pytest.raises(Refusal, match="TWMONITOR_ALERT_URLS is not"):
        read_destinations("", {"FINANCE": receiver.url})


def test_alert_test_tries_every_route_once_and_points_out_one_that_serves_nobody(world, receiver, finance, monkeypatch):
    world.trigger("Load", annotations=["finance"])
    monkeypatch.setenv("TWMONITOR_ALERT_URLS", receiver.url)
    monkeypatch.setenv("TWMONITOR_ALERT_URLS_FINANCE", f"{finance.url} {receiver.url}")
    monkeypatch.setenv("TWMONITOR_ALERT_URLS_SLAES", finance.url)
    result = CliRunner().invoke(main, ["alert", "test"], catch_exceptions=False)
    assert (len(receiver.messages), len(finance.messages)) == (1, 1)
    assert "serves Load." in result.stdout
    assert "fits TWMONITOR_ALERT_URLS_SLAES" in result.stderr
    assert "s3cret" not in result.output
