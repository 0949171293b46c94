import pytest
from click.testing import CliRunner

from monitoring.alerts.destinations import read_destinations
from monitoring.models import Alert
from tests.support.receiver import Receiver
from tests.support.world import FAILURE, HOUR, PREVIOUS_HOUR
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
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    scheduler.settle()
    world.waive("Load", 0)
    scheduler.settle()
    told, spared = (finance, receiver) if is_routed else (receiver, finance)
    assert (told.titles, spared.titles) == (["Load failed", "Cleared: Load failed"], [])


def test_a_blocked_team_is_told_once_where_it_does_not_page_and_on_call_keeps_the_alert(world, scheduler, any_service):
    routed = {"TEAM_FINANCE": "json://finance/ pagerduty://finance@key opsgenie://key", "TEAM_HR": "json://hr/"}
    scheduler.destinations = read_destinations("json://on-call/", routed)
    world.trigger("Load", PREVIOUS_HOUR)
    world.trigger("Report", "Load", annotations=["team:finance"])
    world.trigger("Other", "Load")
    world.trigger("Payroll", "Load", interval=24, annotations=["team:hr"])
    world.tick(HOUR)
    job = world.claim()
    world.tick(HOUR)
    scheduler.settle()
    world.finish(job, FAILURE)
    for _ in range(3):
        scheduler.step(3600)
    world.waive("Load", 0)
    world.run_all()
    scheduler.settle()
    finance, _, _, _, on_call = (each.name for each in scheduler.destinations)
    sent = Alert.objects.exclude(sent_at=None).order_by("pk")
    assert set(Alert.objects.values_list("destination", flat=True)) == {finance, on_call}
    assert [each.title for each in sent.filter(destination=on_call, news="opened")] == ["Load is late", "Load failed"]
    notice, clearing = sent.filter(destination=finance)
    assert (notice.title, clearing.news) == ("Load is late, and blocks your triggers", "cleared")
    assert "Blocks 2 windows of Report." in notice.text
    assert [each["type"] for each in any_service.messages if each["title"] == notice.title] == ["warning"]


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
