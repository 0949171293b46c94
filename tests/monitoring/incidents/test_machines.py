from datetime import timedelta

import pytest

from monitoring.incidents.endings import clearing_texts
from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import open_incidents, reports
from monitoring.models import Incident
from tests.support.world import HOUR
from windows.diagnosis import StatusSnapshot
from windows.engine.leases import end_lease, renew_lease
from windows.models import Scheduler, Worker


def look(world):
    reconcile(world.now)
    return reports(StatusSnapshot(world.now), open_incidents())


@pytest.mark.parametrize(("what", "ending"), [(renew_lease, "is live again"), (end_lease, "recorded as lost")])
def test_a_silent_worker_is_an_incident_until_it_renews_or_its_lease_ends(world, operator, what, ending):
    world.trigger("Load")
    world.tick(HOUR)
    job = world.claim()
    assert look(world) == []
    Worker.objects.update(silent=True, host="etl-2", pid=7)
    [report] = look(world)
    assert (report.title, report.impact_sentence) == ("Worker etl-2:7 is silent", "It holds 1 running job.")
    what(job.worker_id)
    assert look(world) == []
    incident = Incident.objects.get()
    assert ending in clearing_texts(StatusSnapshot(world.now), [incident])[incident.pk]
    assert "Worker etl-2:7 was silent" in operator.get(f"/incidents/{incident.pk}/").text


@pytest.mark.parametrize(("skew", "words"), [(2 * HOUR, "2 hours behind"), (-2 * HOUR, "2 hours ahead of")])
def test_a_schedulers_clock_that_is_apart_from_the_databases_is_an_incident(world, skew, words):
    Scheduler.objects.create(host="right", pid=1)
    Scheduler.objects.create(host="wrong", pid=1, skew=skew)
    assert [each.cause for each in look(world)] == [f"The database's clock is {words} that of the scheduler on wrong."]
    Scheduler.objects.update(skew=timedelta(0))
    assert look(world) == []
