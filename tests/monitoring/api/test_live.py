"""A plain HTTP client and a token, against the real `up`."""

import requests

from tests.support.product import hour, trigger
from tests.support.waiting import wait_until

LOAD, REPORT = "Stündliche Last", "日次 report"


def test_a_script_takes_dependent_triggers_from_creation_to_deletion(product):
    product.define(
        trigger("Seed"),
        **{LOAD: f'echo loading; [ "$TW_WINDOW_START" != {hour(2)} ] || [ -e fixed ]'},
        **{REPORT: "true"},
    )
    product.run("user", "add", "robot", "--role", "admin")
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {product.run('token', 'add', 'robot').stdout.strip()}"
    root = product.spawn("up", "--port", 0).wait_for(r"http://127.0.0.1:\d+")[0] + "/api/v1/"

    def call(method, path, body=None, status=200):
        response = session.request(method, path if path.startswith("http") else root + path, json=body, timeout=30)
        assert response.status_code == status, response.text
        return response.content and response.json()

    def statuses(name):
        found, address = [], f"runs?trigger={name}&limit=2"
        while address:
            page = call("GET", address)
            found, address = found + [run["status"] for run in page["items"]], page["next"]
        return found[::-1]

    for definition in (trigger(LOAD, windows=5), trigger(REPORT, LOAD, windows=5)):
        call("POST", "triggers", definition, 201)
        assert call("POST", f"triggers/{definition['name']}/start")["due"] == 5
    done = ["succeeded"] * 2
    wait_until(lambda: (statuses(LOAD), statuses(REPORT)) == ([*done, "failed", *done], [*done, "waiting", *done]))

    load, report = (f"triggers/{name}/windows/2026-03-01T02:30:00Z" for name in (LOAD, REPORT))
    cause = {"trigger": LOAD, "window_start": hour(2), "reason": "failed"}
    assert call("GET", f"{report}/explain")["root_causes"] == [cause]
    assert call("GET", f"{load}/logs")["text"] == "loading\n"
    assert call("POST", f"{report}/cancel")["status"] == "cancelled"

    (product.folder / "fixed").touch()
    call("POST", f"{load}/rerun")
    call("POST", f"{report}/rerun")
    wait_until(lambda: statuses(REPORT) == ["succeeded"] * 5)

    assert REPORT in call("DELETE", f"triggers/{LOAD}", status=409)["message"]
    for name in (REPORT, LOAD):
        assert call("POST", f"triggers/{name}/stop")["state"] == "Stopped"
        call("DELETE", f"triggers/{name}", status=204)
    assert [each["name"] for each in call("GET", "triggers")["items"]] == ["Seed"]
