from monitoring.incidents.reconcile import reconcile
from tests.support.failures import fail_next
from tests.support.world import HOUR


def test_each_cause_of_an_incident_has_its_own_plans(api, world):
    world.trigger("Load", windows=3, late_after=None)
    world.tick(9 * HOUR)
    for line in ("No file 1", "Bad checksum", "No file 3"):
        fail_next(world, line)
    reconcile(world.now)
    [incident] = api.every("incidents")
    assert [(each["number"], each["windows"]) for each in incident["causes"]] == [(2, 1), (1, 2)]
    path = f"incidents/{incident['id']}/causes"
    for plan in (api.post(f"{path}/1/plans/waive", {"reason": "A holiday."}), api.post(f"{path}/2/plans/rerun", {})):
        api.post("plans/carry-out", {"plan": plan["plan"]})
    assert world.statuses("Load") == ["succeeded", "queued", "succeeded"]
    assert "has no cause 3" in api.post(f"{path}/3/plans/rerun", {}, status=404)["message"]
