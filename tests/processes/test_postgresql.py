"""The whole product on PostgreSQL as a managed service offers it: behind a pooler, or a proxy that can go silent."""

from uuid import uuid4

import pytest

from tests.support.pgbouncer import PgBouncer
from tests.support.product import trigger
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


@pytest.mark.skipif(bool(PgBouncer.missing), reason=str(PgBouncer.missing))
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_each_window_runs_once_through_pgbouncer_as_installed(product, postgres, mode):
    with PgBouncer(postgres, mode) as bouncer:
        product.environment["TWMONITOR_DATABASE_URL"] = bouncer.url(postgres.new_database())
        note = 'echo "$TW_TRIGGER $TW_WINDOW_START" >> trace'
        product.define(trigger("Load", windows=60), trigger("Report", "Load", windows=60), Load=note, Report=note)
        drains = [product.spawn("drain") for _ in range(2)]
        assert [drain.wait(90) for drain in drains] == [0, 0]
    assert not any("ERROR" in drain.output for drain in drains)
    lines = (product.folder / "trace").read_text().splitlines()
    assert len(lines) == len(set(lines)) == 120


def test_up_outlives_silent_connections_and_still_stops_when_all_are_silent(product, gate, postgres, altered):
    with Proxy(postgres.port) as proxy:
        product.environment["TWMONITOR_DATABASE_URL"] = proxy.url(postgres.new_database())
        product.define(trigger("Load"), trigger("Report", "Load"), Load=gate.command)
        up = altered("twmonitor.cli.shutdown.CLOSING_SECONDS = 1", "up", "--port", 0)
        gate.pids()
        proxy.silence()
        gate.open()
        up.wait_for("Report .*: attempt 1 succeeded")
        wait_until(lambda: [(run["status"], run["attempts"]) for run in product.runs()] == [("succeeded", 1)] * 2)
        proxy.silence(new_too=True)
        up.terminate()
        assert up.wait(30) == 0
    assert "Traceback" not in up.output


def test_a_role_that_may_not_see_sessions_still_runs_its_windows(product, postgres, redis):
    product.use(postgres, redis)
    role, url = f"role_{uuid4().hex}", product.environment["TWMONITOR_DATABASE_URL"]
    product.query(
        f"SELECT 1; CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}; "
        "REVOKE SELECT ON pg_stat_activity FROM PUBLIC"
    )
    product.environment["TWMONITOR_DATABASE_URL"] = url.replace("postgres@", f"{role}@")
    product.define(trigger("Load"))
    assert "left to PostgreSQL's own time-out" in product.run("drain").stderr
