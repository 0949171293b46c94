import pytest

from monitoring.incidents.actions import acknowledge, add_note, mute
from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import open_incidents, reports
from monitoring.models import Incident
from monitoring.schemas.incidents import incident_json
from tests.support.world import DAY, HOUR
from windows.diagnosis import StatusSnapshot
from windows.models import Event
from windows.refusal import Refusal


@pytest.fixture
def incident(blocked_day):
    reconcile(blocked_day.now)
    return Incident.objects.get().pk


def test_acknowledging_muting_and_noting_are_reported_and_audited(world, incident):
    acknowledge(incident, "ada", world.now)
    mute(incident, world.now + HOUR, "ada", world.now)
    add_note(incident, " The vendor knows. ", "ada", world.now)
    shown = incident_json(reports(StatusSnapshot(world.now), open_incidents())[0], world.now)
    assert (shown["acknowledged_by"], shown["muted_until"]) == ("ada", "2026-03-02T07:00:00Z")
    assert [note["text"] for note in shown["notes"]] == ["The vendor knows."]
    assert Event.objects.filter(actor="ada", trigger_name="Load").count() == 3


def test_what_makes_no_sense_is_refused(world, incident):
    for until in (world.now, world.now + 91 * DAY):
        with pytest.raises(Refusal, match="must end in the future"):
            mute(incident, until, "ada", world.now)
    with pytest.raises(Refusal, match="empty"):
        add_note(incident, " ", "ada", world.now)
    with pytest.raises(Refusal, match="no incident"):
        acknowledge(incident + 1, "ada", world.now)
    world.waive("Load", 5)
    reconcile(world.now)
    with pytest.raises(Refusal, match="already cleared"):
        acknowledge(incident, "ada", world.now)
    assert not Event.objects.filter(actor="ada").exists()
