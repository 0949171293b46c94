from tests.support.product import hour, trigger
from tests.support.world import HOUR


def report(*needs, **properties):
    document = trigger("Report", *needs, **properties)
    document["properties"]["pipeline"]["pipelineReference"]["referenceName"] = "Load"
    return document


def test_an_update_needs_consent_to_a_backfill_and_tells_of_lost_lineage(api, world):
    world.trigger("Load", windows=2)
    api.post("triggers?start=true", report("Load", windows=2), 201)
    world.tick(1003 * HOUR)
    world.run_all()
    address, endless = "triggers/Report?version=1", report(endTime=None)
    planned = api.call("PUT", f"{address}&dry_run=true", endless)
    assert planned["needs_backfill"]
    assert any("2 windows will lose that lineage" in warning["message"] for warning in planned["warnings"])
    assert "backfill=true" in api.call("PUT", address, endless, 409)["message"]
    assert api.call("PUT", f"{address}&backfill=true", endless)["version"] == 2


def test_a_take_over_needs_consent_to_a_backfill(api, world):
    world.trigger("Load", start=False, start_time=world.now - 9000 * HOUR)
    assert "1,001 windows due" in api.post("triggers/Load/start", {"from": hour(-1001)}, 409)["message"]
    assert api.post("triggers/Load/start", {"from": hour(-1001), "backfill": True})["due"] == 1001
