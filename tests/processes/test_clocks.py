"""One party's wall clock is wrong, or steps."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DivisionByZero

from tests.support.clocks import MISSING, FakeClock, PostgresWithClock
from tests.support.pgbouncer import PgBouncer
from tests.support.product import is_gone, trigger
from tests.support.waiting import wait_until
from windows.postgresql.base import Connection

pytestmark = pytest.mark.skipif(bool(MISSING), reason=str(MISSING))

HOURS = 3600


def current(name):
    """A trigger whose first window began a minute ago."""
    start = (datetime.now(UTC) - timedelta(minutes=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    return trigger(name, startTime=start, endTime="2099-01-01T00:00:00Z")


def value(product, sql):
    return product.query(sql)[0][0]


def wait_for_renewals(product, count):
    query = "SELECT max(renewals) FROM windows_worker"
    goal = value(product, query) + count
    wait_until(lambda: value(product, query) >= goal)


def test_machines_with_wrong_clocks_go_by_the_databases(product, postgres, redis):
    product.use(postgres, redis)
    fast, slow = FakeClock(product.folder / "fast", 3 * HOURS), FakeClock(product.folder / "slow", -3 * HOURS)
    retried = trigger("Retried", retryPolicy={"count": 1, "intervalInSeconds": 600})
    product.define(current("Hourly"), current("Moved"), retried, start=False, Retried="false")
    with fast.given_to(product):
        scheduler = product.spawn("scheduler")
        product.run("start", "Hourly", "Retried", "--yes")
        product.run("start", "Moved", "--from", "now", "--yes")
        product.run("waive", "Hourly", "now", "--to", "2098-01-01", "--reason", "-", "--yes", code=None)
        product.run("stop", "Moved", "--for", "1h")
    scheduler.wait_for("This machine's clock is 3 hours ahead of the database's")
    wait_until(lambda: value(product, "SELECT count(*) FROM windows_window"))
    with slow.given_to(product):
        product.spawn("worker")
    retry_at = wait_until(lambda: value(product, "SELECT max(wake_at) FROM windows_window WHERE status = 'retrying'"))

    def minutes_until(moment):
        return round((moment - datetime.now(UTC)) / timedelta(minutes=10)) * 10

    assert minutes_until(retry_at) == 10
    assert minutes_until(value(product, "SELECT max(resume_at) FROM windows_trigger")) == 60
    assert value(product, "SELECT max(first_index) FROM windows_trigger") == 0
    assert value(product, "SELECT count(*) FROM windows_trigger WHERE waived_ahead <> '[]'") == 0
    assert [run["trigger"] for run in product.runs()] == ["Retried"]


def test_a_jump_of_the_databases_clock_opens_nothing_early_and_revokes_no_lease(product, gate, redis):
    with PostgresWithClock() as postgres:
        product.use(postgres, redis)
        product.define(current("Hourly"), trigger("Load"), Load=gate.command)
        up = product.spawn("up", "--port", 0)
        pids = gate.pids()
        postgres.clock.set(3 * HOURS)
        up.wait_for("This machine's clock is 3 hours behind the database's")
        product.spawn("scheduler").wait_for("3 hours behind")  # it never saw the clock before its jump
        wait_for_renewals(product, 2)
        assert not any(map(is_gone, pids))
        wait_until(
            lambda: product.query("SELECT kind FROM monitoring_incident WHERE closed_at IS NULL") == [("clock",)]
        )
        postgres.clock.set(0)
        up.wait_for("agrees with the database's again")
        gate.open()
        wait_until(lambda: [(run["status"], run["attempts"]) for run in product.runs()] == [("succeeded", 1)])
        assert value(product, "SELECT count(*) FROM windows_worker") == 1


def test_ticks_go_on_after_a_step_back(product, gate):
    clock = FakeClock(product.folder / "clock", HOURS)
    retry = {"count": 1, "intervalInSeconds": 2}
    product.define(trigger("Load", retryPolicy=retry), Load=f"[ $TW_ATTEMPT = 2 ] || {{ {gate.command}; false; }}")
    with clock.given_to(product):
        drain = product.spawn("drain")
    gate.pids()
    clock.set(0)
    gate.open()
    assert drain.wait(30) == 0


@pytest.mark.parametrize(
    "is_pooled", [False, pytest.param(True, marks=pytest.mark.skipif(bool(PgBouncer.missing), reason="No PgBouncer."))]
)
def test_a_cut_off_process_loses_its_locks_although_the_databases_clock_steps_back(product, redis, is_pooled):
    with PostgresWithClock() as postgres, ExitStack() as stack:
        product.use(postgres, redis)
        product.define(trigger("Load"), trigger("Other"))
        url = product.environment["TWMONITOR_DATABASE_URL"]
        if is_pooled:
            url = product.environment["TWMONITOR_DATABASE_URL"] = stack.enter_context(PgBouncer(postgres)).url(url)
        address = conninfo_to_dict(url)

        def begin(sql, **limits):
            session = stack.enter_context(closing(Connection.connect(limits=limits, **address)))
            session.execute("BEGIN")
            session.limit_transaction()
            session.execute(sql)
            return session

        lock = "SELECT FROM windows_trigger WHERE name = '{}' FOR NO KEY UPDATE"
        spared = [begin("SELECT 1"), begin("SELECT 1", idle_in_transaction_session_timeout=600_000)]
        begin(lock.format("Load"), idle_in_transaction_session_timeout=3000)
        aborted = begin(lock.format("Other") + "; SAVEPOINT part", idle_in_transaction_session_timeout=3000)
        with pytest.raises(DivisionByZero):
            aborted.execute("SELECT 1 / 0")
        postgres.clock.set(-HOURS)
        drain = product.spawn("drain")
        assert drain.wait(60) == 0
        assert "was left idle in a transaction, and is ended." in drain.output
        assert [run["status"] for run in product.runs()] == ["succeeded", "succeeded"]
        assert [session.execute("SELECT 1").fetchone() for session in spared] == [(1,), (1,)]
