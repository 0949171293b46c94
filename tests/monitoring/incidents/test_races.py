import pytest

from monitoring.incidents import actions, reconcile
from monitoring.models import Incident
from tests.support.world import HOUR
from tests.windows.engine.test_races import both_orders, race
from windows import operations
from windows.models import Trigger

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def delete(world):
    pk = world.trigger("Load").pk
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    return lambda: operations.delete([pk], "ada", world.now)


@both_orders
def test_a_trigger_can_be_deleted_as_its_incident_opens(world, delete, order):
    race(*[delete, lambda: reconcile.reconcile(world.now)][::order])
    reconcile.reconcile(world.now)
    assert not Trigger.objects.exists()
    assert not Incident.objects.filter(closed_at=None).exists()


@both_orders
def test_a_trigger_can_be_deleted_as_its_incident_is_acknowledged(world, delete, order):
    reconcile.reconcile(world.now)
    pk = Incident.objects.get().pk
    race(*[delete, lambda: actions.acknowledge(pk, "ada", world.now)][::order])
    assert (Trigger.objects.count(), Incident.objects.get().acknowledged_by) == (0, "ada")
