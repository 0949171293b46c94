"""Local days from end to end: what jobs are told, and what the upgrade does about a stored wrong date."""

import pytest
from django.apps import apps
from django.db.migrations.loader import MigrationLoader

from monitoring.incidents.reconcile import reconcile
from monitoring.incidents.reports import open_incidents, reports
from tests.support.job_service import JobService
from tests.support.product import trigger
from tests.support.world import DAY, HOUR
from windows import operations
from windows.diagnosis import StatusSnapshot
from windows.refusal import Refusal
from windows.timing import parse_time

WRONG = {"day": "@formatDateTime(trigger().outputs.windowStartTime, 'yyyy-MM-dd')"}
RIGHT = {"day": "@trigger().outputs.windowDate"}
BERLIN = {"frequency": "Day", "time_zone": "Europe/Berlin", "start_time": parse_time("2026-02-28T23:00:00Z")}


def test_jobs_are_told_each_local_day_once_across_a_clock_change(product):
    days = {"frequency": "Day", "timeZone": "Europe/Lisbon", "startTime": "2025-03-30", "endTime": "2025-04-01"}
    names = ("PARAM_day", "WINDOW_DATE", "WINDOW_START", "WINDOW_START_LOCAL", "WINDOW_END_LOCAL", "TIME_ZONE")
    with JobService(POST=[(204,), (204,)]) as service:
        product.define(
            *(trigger(name, parameters=RIGHT, **days) for name in ("Command", "Http")),
            Command=f"echo {' '.join(f'$TW_{name}' for name in names)} >> days",
            Http={"url": service.url},
        )
        product.run("drain")
    told = [
        "2025-03-30 2025-03-30 2025-03-30T00:00:00Z 2025-03-30T00:00:00+00:00 2025-03-31T00:00:00+01:00 Europe/Lisbon",
        "2025-03-31 2025-03-31 2025-03-30T23:00:00Z 2025-03-31T00:00:00+01:00 2025-04-01T00:00:00+01:00 Europe/Lisbon",
    ]
    assert sorted((product.folder / "days").read_text().splitlines()) == told
    bodies = [request.body | {"param_day": request.body["parameters"]["day"]} for request in service.requests]
    assert sorted(" ".join(body[name.lower()] for name in names) for body in bodies) == told


def upgrade():
    steps = (step for migration in MigrationLoader(None).disk_migrations.values() for step in migration.operations)
    [code] = {step.code for step in steps if hasattr(step, "code") and step.code.__name__ == "disable_wrong_dates"}
    code(apps, None)


@pytest.fixture
def upgraded(world):
    """Shop had a wrong date and two runs queued. So had Paused, under maintenance, and Retired, stopped."""
    for name in ("Shop", "Paused", "Retired", "Right"):
        world.trigger(name, parameters=RIGHT, **BERLIN)
    world.trigger("Utc", frequency="Day", parameters=WRONG)
    world.tick(2 * DAY)
    operations.stop([world["Paused"].pk], "tester", world.now, until=world.now + HOUR)
    world.stop("Retired")
    for name in ("Shop", "Paused", "Retired"):
        world.edit(name, parameters=WRONG)
    assert world.statuses("Shop") == ["queued", "queued"]
    upgrade()
    return world


def test_the_upgrade_disables_wrong_dates_with_the_cure_and_pages(upgraded):
    upgraded.tick(DAY)
    assert {name for name, _ in upgraded.run_all()} == {"Right", "Utc"}
    shop = upgraded["Shop"]
    assert (shop.state, shop.parameters, upgraded.statuses("Shop")) == ("Disabled", WRONG, ["ready", "ready"])
    reconcile(upgraded.now, [])
    told = reports(StatusSnapshot(upgraded.now), open_incidents())
    with_cure = [report.title for report in told if "trigger().outputs.windowDate" in report.cause]
    assert sorted(with_cure) == ["Paused is disabled", "Shop is disabled"]
    assert (upgraded["Retired"].state, upgraded["Retired"].stopped_by) == ("Stopped", "tester")


def test_it_starts_again_only_once_its_expression_is_mended(upgraded):
    for name in ("Shop", "Retired"):
        with pytest.raises(Refusal, match="windowDate"):
            upgraded.start(name)
    operations.stop([upgraded["Retired"].pk], "tester", upgraded.now, until=upgraded.now + HOUR)
    upgraded.tick(2 * HOUR)
    assert upgraded["Retired"].state == "Disabled"
    upgraded.run_all()

    upgraded.edit("Shop", parameters=RIGHT)
    upgraded.start("Shop")
    assert upgraded.claim().parameters["day"].value == "2026-03-01"
