"""A database that 0.1.0 left in the middle of its work opens whole, and runs on."""

import json

import pytest
import requests

from monitoring.alerts.destinations import read_destinations
from tests.support.job_service import JobService
from tests.support.product import hour
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until
from tests.upgrade import released
from tests.upgrade.record import PASSWORD

# Sentences that are worked out at each reading, and so are free to be reworded.
PROSE = {"cause", "impact", "forecast"}


def destination(url):
    return read_destinations(url, {})[0].name


def assert_all_is_found(product, said):
    """All that 0.1.0 printed is printed still. A newer version may add keys, and entries to the audit log."""
    printed = product.run_in_one_process(*(command.split() for command in said))
    for (command, before), text in zip(said.items(), printed, strict=True):
        if command.startswith("logs"):
            assert text == before
            continue
        after = json.loads(text)
        if command.startswith("audit"):
            after = after[-len(before) :]
        if command.startswith(("incidents", "alert")):
            before, after = before[:1], after[:1]  # reading the incidents opens one for the stopped trigger
        for old, new in zip(before, after, strict=True):
            assert {key: new[key] for key in old.keys() - PROSE} == {key: old[key] for key in old.keys() - PROSE}


def assert_people_get_in(url, token):
    api = requests.get(f"{url}/api/v1/triggers/Load", headers={"Authorization": f"Bearer {token}"})
    assert api.json()["windows"]["failed"] == 1
    assert "hunter2" not in api.text
    with requests.Session() as browser:
        browser.get(f"{url}/sign-in/")
        form = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies.values()[0]}
        assert "Load failed" in browser.post(f"{url}/sign-in/", form).text
        pages = {"incidents/1/": "Asked the vendor.", "batches/2/": "New rates.", "audit/": "The source is gone."}
        for page, text in pages.items():
            assert text in browser.get(f"{url}/{page}").text


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_all_is_found_after_the_migrations_and_the_work_goes_on(product, request, kind):
    facts = released.facts(kind)
    if kind == "postgresql":
        product.environment["TWMONITOR_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with JobService(GET=[(200, {}, '{"status": "succeeded"}')]) as service, Receiver().listen() as pager:
        product.environment |= {
            "JOBS": str(product.folder),
            "TWMONITOR_LEASE_SECONDS": "3",
            "TWMONITOR_ALERT_URLS": pager.url,
        }
        old_name, new_name = destination(facts["alert_url"]), destination(pager.url)
        released.load(product, kind, [(facts["job_service"], service.url), (old_name, new_name)])
        assert "Applied" in product.run("migrate").stdout
        assert_all_is_found(product, json.loads(json.dumps(facts["said"]).replace(old_name, new_name)))

        up, trace = product.spawn("up", "--port", "0"), product.folder / "trace"
        assert_people_get_in(up.wait_for(r"console is at (http://[\d.:]+)")[1], facts["token"])
        wait_until(lambda: any("Load failed" in json.dumps(message) for message in pager.messages), what="the alert")
        wait_until(lambda: trace.exists() and hour(2) in trace.read_text(), what="the batch to go on")
        wait_until(lambda: service.count("GET"), what="the remote job to be followed")
        up.terminate()
        assert up.wait(60) == 0
        product.run_in_one_process(["rerun", "Load", hour(2), "--yes"], ["start", "Parked"])
        product.run("drain")

    assert {(each.method, each.path) for each in service.requests} == {("GET", "/jobs/1")}
    ran = [("Balance", 1), ("Balance", 2), ("Load", 2), ("Parked", 1101), ("Report", 2)]
    assert sorted(trace.read_text().splitlines()) == [f"{name} {hour(index)}" for name, index in ran]
    printed = product.run_in_one_process(*([name, "--json"] for name in ("runs", "batches", "triggers")))
    runs, batches, triggers = map(json.loads, printed)
    # Its parameter takes a local day's date from a UTC time, which 0.1.0 allowed.
    assert {each["name"]: each["state"] for each in triggers if each["state"] != "Started"} == {"Close": "Disabled"}
    by_window = {(run["trigger"], run["window_start"]): run for run in runs}
    assert [window for window, run in by_window.items() if run["stale"]] == [("Report", hour(0))]
    assert sum(run["waived"] for run in runs) == 1101
    assert (by_window["Balance", hour(1)]["attempts"], by_window["Remote", hour(0)]["attempts"]) == (2, 1)
    assert [batch["state"] for batch in batches] == ["finished"] * 3
