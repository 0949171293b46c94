"""Django's connection to a real server, directly and through PgBouncer, each behind a proxy that can go silent."""

from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psycopg
import pytest
from django.db import DatabaseError, IntegrityError, InternalError, OperationalError, connections, transaction
from psycopg.conninfo import conninfo_to_dict

from tests.support.pgbouncer import PgBouncer
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until
from twmonitor import environment
from windows.postgresql import base as module
from windows.postgresql import pipeline

ALIAS = "routed"
every_route = pytest.mark.parametrize("route", ["direct", "session", "transaction"], indirect=True)


@pytest.fixture
def route(request, postgres, monkeypatch, django_db_blocker):
    mode, _, query = getattr(request, "param", "direct").partition("?")
    monkeypatch.setattr(module, "QUIET_SECONDS", 0.5)
    monkeypatch.setattr(module, "GRACE_SECONDS", 0.3)
    with ExitStack() as stack:
        url = direct = postgres.new_database()
        admin = stack.enter_context(psycopg.connect(direct, autocommit=True))
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET timezone = 'Asia/Tokyo'")
        port = postgres.port
        if mode != "direct":
            if PgBouncer.missing:
                pytest.skip(PgBouncer.missing)
            bouncer = stack.enter_context(PgBouncer(postgres, mode))
            url, port = bouncer.url(url), bouncer.port
        proxy = stack.enter_context(Proxy(port))
        monkeypatch.setenv("TWMONITOR_DATABASE_URL", f"{proxy.url(url)}?{query}")
        config = connections.configure_settings({"default": environment.database(4)})["default"]
        monkeypatch.setitem(connections.settings, ALIAS, config)
        database = connections[ALIAS]
        stack.callback(connections.__delitem__, ALIAS)
        stack.enter_context(django_db_blocker.unblock())
        stack.callback(database.close_pool)
        stack.callback(database.close)

        def ask(sql):
            with database.cursor() as cursor:
                cursor.execute(sql)
                return cursor.fetchone()[0] if cursor.description else None

        def send(sql, *values):
            cursor = database.pipelined_cursor()
            cursor.execute(sql, list(values))
            return cursor

        yield SimpleNamespace(mode=mode, url=url, admin=admin, proxy=proxy, database=database, ask=ask, send=send)


@every_route
def test_a_slow_statement_is_waited_for_and_a_silent_one_is_not(route):
    assert route.ask("SELECT 'slow' FROM pg_sleep(1.6)") == "slow"
    route.proxy.silence()
    with pytest.raises(OperationalError, match="gone silent"):
        route.ask("SELECT 1")
    route.database.close()
    assert route.ask("SELECT 2") == 2


def test_one_silent_connection_is_enough_to_replace_the_whole_pool(route):
    route.ask("SELECT 1")
    pool = route.database.pool
    for each in [pool.getconn() for _ in range(8)]:
        pool.putconn(each)
    route.database.close()
    route.proxy.silence()
    assert route.ask("SELECT 2") == 2


def test_a_slow_statement_is_waited_for_while_the_server_takes_no_more_connections(route, postgres):
    route.ask("SELECT 1")
    with psycopg.connect(postgres.url(), autocommit=True) as other:
        other.execute(f"ALTER DATABASE {route.admin.info.dbname} ALLOW_CONNECTIONS false")
    assert route.ask("SELECT 'slow' FROM pg_sleep(1.6)") == "slow"


def test_connections_to_a_demoted_server_are_not_kept(route):
    name = route.admin.info.dbname
    route.admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    route.ask("SELECT 1")
    route.admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    with pytest.raises(InternalError, match="read-only"):
        route.ask("CREATE TABLE notes ()")

    def can_write():
        # One that the pool was still opening as it dropped the others costs one more error.
        route.database.close()
        with suppress(InternalError):
            route.ask("CREATE TABLE notes ()")
            return True

    wait_until(can_write)


@every_route
def test_a_frozen_transaction_loses_its_locks_and_no_setting_reaches_another_client(route):
    with transaction.atomic(ALIAS):
        assert route.ask("SHOW lock_timeout") == "1333ms"
        assert route.ask("SHOW timezone") == "UTC"
    with psycopg.connect(route.url) as other:
        assert other.execute("SHOW lock_timeout").fetchone() == ("0",)

    def freeze():
        route.ask("SELECT pg_advisory_xact_lock(1)")
        route.send("SELECT 'unanswered'")
        wait_until(lambda: route.admin.execute("SELECT pg_try_advisory_xact_lock(1)").fetchone()[0])
        route.ask("SELECT 1")

    with pytest.raises(DatabaseError):
        transaction.atomic(ALIAS)(freeze)()


@every_route
def test_statements_and_cursors_stay_on_the_server_only_in_a_session_of_its_own(route):
    with route.database.chunked_cursor() as cursor:
        cursor.execute("SELECT 1")
        for _ in range(3):
            route.send("SELECT %s::int", 1)
        kept = [route.ask(f"SELECT count(*) FROM {view}") for view in ("pg_cursors", "pg_prepared_statements")]
        assert kept == ([1, 1] if route.mode == "direct" else [0, 0])
        assert cursor.fetchall() == [(1,)]


@pytest.mark.parametrize("route", ["direct?options=-c%20lock_timeout%3D7s&application_name=ours"], indirect=True)
def test_options_in_the_address_are_kept(route):
    assert route.ask("SHOW lock_timeout") == "7s"
    assert route.ask("SHOW idle_in_transaction_session_timeout") == "1s"
    assert route.ask("SHOW application_name").startswith("ours ")


@pytest.mark.parametrize("route", ["direct?application_name=it's_монитор_окон_прод_eu"], indirect=True)
def test_any_name_leaves_room_for_the_time_out(route):
    assert route.ask("SHOW application_name").endswith(" idle_ms=1000")


@pytest.mark.skipif(bool(PgBouncer.missing), reason=str(PgBouncer.missing))
def test_the_next_client_of_a_pooled_session_is_not_taken_for_ours(postgres):
    with PgBouncer(postgres, default_pool_size=1) as pooler:
        address = conninfo_to_dict(pooler.url(postgres.url()))
        with module.Connection.connect(limits={"idle_in_transaction_session_timeout": 9000}, **address) as ours:
            with ours.transaction():
                ours.limit_transaction()
                assert ours.execute("SHOW application_name").fetchone()[0].endswith(" idle_ms=9000")
            with psycopg.connect(**address) as theirs:
                assert "idle_ms" not in theirs.execute("SHOW application_name").fetchone()[0]


@pytest.mark.parametrize("route", ["direct?options=-c%20role%3Dpg_signal_backend"], indirect=True)
def test_a_slow_statement_is_waited_for_by_a_role_that_may_not_see_sessions(route):
    route.admin.execute("REVOKE SELECT ON pg_stat_activity FROM PUBLIC")
    assert route.ask("SELECT 1 FROM pg_sleep(1.2)") == 1


@every_route
def test_a_write_that_was_not_waited_for_still_fails_its_transaction_or_its_savepoint(route):
    route.ask("CREATE TABLE notes (id int PRIMARY KEY)")

    def add(*ids):
        with transaction.atomic(ALIAS):
            for pk in ids:
                route.send("INSERT INTO notes VALUES (%s)", pk)

    with pytest.raises(IntegrityError):
        add(1, 1, 2)
    with transaction.atomic(ALIAS):
        add(3)
        with pytest.raises(IntegrityError):
            add(4, 3)
        add(5)
    assert route.send("SELECT id FROM notes ORDER BY id").fetchall() == [(3,), (5,)]


@every_route
def test_a_commit_does_not_wait_for_ever_for_a_write_that_went_into_silence(route):
    def write():
        route.ask("SELECT 1")
        route.proxy.silence()
        route.send("CREATE TABLE notes ()")

    with pytest.raises(OperationalError, match="gone silent"):
        transaction.atomic(ALIAS)(write)()
    route.database.close()
    assert route.send("SELECT to_regclass('notes')").fetchall() == [(None,)]


def test_a_session_keeps_only_so_many_prepared_statements(route, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_PREPARED", 4)
    for number in 2 * [*range(10)]:
        assert route.send(f"SELECT {number} + %s", 1).fetchall() == [(number + 1,)]
    assert route.ask("SELECT count(*) FROM pg_prepared_statements") <= 4
