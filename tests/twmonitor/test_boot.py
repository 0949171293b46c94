"""Each test runs real processes, because Django starts only once in a process."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from tests.support.servers import free_port

MIGRATE = "from twmonitor import boot; boot.start_django(); boot.schema.migrate()"
KILLED_FIRST_USE = """
import os
from django.db import connection
from twmonitor import boot

def die_at_an_index(execute, sql, *rest):
    return os.kill(os.getpid(), 9) if sql.startswith("CREATE INDEX") else execute(sql, *rest)

boot.start_django()
with connection.execute_wrapper(die_at_an_index):
    boot.open_database()
"""
# Indexes are numbered, since SQLite chooses between equally good ones by their order. List them as migrations add them.
SQLITE_PARTS = """
SELECT tbl_name, sql FROM sqlite_master WHERE type != 'index' AND name != 'sqlite_sequence'
UNION ALL SELECT tbl_name, row_number() OVER (PARTITION BY tbl_name ORDER BY rowid) || ' ' || sql FROM sqlite_master
    WHERE type = 'index' AND sql IS NOT NULL
"""
POSTGRESQL_PARTS = """
SELECT table_name, concat_ws(' ', column_name, udt_name, character_maximum_length, is_nullable, column_default,
    collation_name, identity_generation) FROM information_schema.columns WHERE table_schema = 'public'
UNION ALL SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'
UNION ALL SELECT conrelid::regclass::text, conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace
UNION ALL SELECT event_object_table, action_statement FROM information_schema.triggers
"""


def launch(home, *arguments, url="", python=("-m", "twmonitor")):
    environment = os.environ | {"TWMONITOR_HOME": str(home), "TWMONITOR_DATABASE_URL": url}
    command = [sys.executable, *python, *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    output, errors = process.communicate(timeout=60)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def first_uses(home, url=""):
    results = map(finish, [launch(home, "runs", "--json", url=url) for _ in range(3)])
    return {(result.returncode, result.stdout, result.stderr) for result in results}


def contents(home, url):
    """Each table's columns, constraints, indexes and rows, in no order."""
    with closing(psycopg.connect(url) if url else sqlite3.connect(home / "twmonitor.sqlite3")) as database:
        tables = {}
        for table, sql in database.execute(POSTGRESQL_PARTS if url else SQLITE_PARTS).fetchall():
            is_table = sql.startswith("CREATE TABLE")
            tables.setdefault(table, set()).update(sql.partition("(")[2][:-1].split(", ") if is_table else [sql])
        for table, parts in tables.items():
            columns = "app, name" if table == "django_migrations" else "*"
            parts.update(database.execute(f"SELECT {columns} FROM {table}"))
        return tables


def test_first_uses_at_once_share_one_sqlite_file_and_refuse_it_once_it_is_newer(tmp_path):
    assert first_uses(tmp_path) == {(0, "[\n]\n", "")}
    with closing(sqlite3.connect(tmp_path / "twmonitor.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('windows', '9999_later', '')")
    refused = finish(launch(tmp_path, "migrate"))
    assert refused.returncode == 1
    assert "newer than this version" in refused.stderr


def test_an_empty_postgresql_is_set_up_on_first_use_but_only_migrate_upgrades_it(tmp_path, postgres):
    url = postgres.new_database()
    assert first_uses(tmp_path, url) == {(0, "[\n]\n", "")}
    with psycopg.connect(url) as database:
        database.execute("DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
    refused = finish(launch(tmp_path, "runs", url=url))
    assert refused.returncode == 1
    assert "twmonitor migrate" in refused.stderr
    assert finish(launch(tmp_path, "migrate", url=url)).stdout == "Applied 1 migration.\n"


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_first_use_makes_what_the_migrations_make_even_after_one_was_killed(tmp_path, request, kind):
    urls = [request.getfixturevalue("postgres").new_database() if kind == "postgresql" else "" for _ in range(2)]
    created, migrated = (tmp_path / "created", urls[0]), (tmp_path / "migrated", urls[1])
    migrating = launch(migrated[0], url=migrated[1], python=["-c", MIGRATE])
    assert finish(launch(created[0], url=created[1], python=["-c", KILLED_FIRST_USE])).returncode == -signal.SIGKILL
    assert contents(*created) == {}
    assert finish(launch(created[0], "runs", url=created[1])).returncode == finish(migrating).returncode == 0
    assert "windows_window" in contents(*created)
    assert contents(*created) == contents(*migrated)


def test_an_unreachable_database_is_one_line_without_the_password(tmp_path):
    result = finish(launch(tmp_path, "runs", url=f"postgres://me:hunter2@127.0.0.1:{free_port()}/windows"))
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "TWMONITOR_DATABASE_URL" in line
    assert "refused" in line
    assert "hunter2" not in line


def test_a_damaged_sqlite_file_is_one_line_that_says_where(tmp_path):
    (tmp_path / "twmonitor.sqlite3").write_text("not a database, " * 100)
    result = finish(launch(tmp_path, "runs"))
    assert result.stderr == f"Error: Cannot use the database in {tmp_path}: file is not a database\n"


def test_status_loads_neither_operations_nor_runners_nor_the_definition_checks(tmp_path):
    result = finish(launch(tmp_path, "status", python=["-X", "importtime", "-m", "twmonitor"]))
    loaded = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "monitoring.incidents.reconcile" in loaded
    assert not loaded & {"windows.operations", "windows.runners.job", "pydantic"}


@pytest.mark.parametrize("arguments", [["--help"], ["--version"]])
def test_help_loads_no_django_and_creates_nothing(tmp_path, arguments):
    result = finish(launch(tmp_path / "home", *arguments, python=["-X", "importtime", "-m", "twmonitor"]))
    assert result.returncode == 0
    assert "twmonitor" in result.stdout
    assert "django" not in result.stderr
    assert not (tmp_path / "home").exists()


def test_a_reader_that_leaves_early_ends_the_command_quietly(tmp_path):
    process = launch(tmp_path, "runs", "--json")
    process.stdout.close()
    with process.stderr:
        assert (process.stderr.read(), process.wait()) == ("", 1)


@pytest.mark.parametrize(
    ("pretence", "arguments", "cure"),
    [
        ("sqlite3.sqlite_version, sqlite3.sqlite_version_info = '3.26.0', (3, 26, 0)", "runs", "needs 3.35 or newer"),
        ("sqlite3.sqlite_version, sqlite3.sqlite_version_info = '3.34.1', (3, 34, 1)", "up", "has SQLite 3.34.1"),
        ("sys.platform, sys.modules['fcntl'] = 'win32', None", "--help", "Use WSL"),
    ],
)
def test_a_platform_that_will_not_do_is_refused_in_one_line(tmp_path, pretence, arguments, cure):
    program = f"import click, sqlite3, sys, tempfile; {pretence}; from twmonitor.cli import main; main()"
    command = [sys.executable, "-c", program, arguments, *(["--port", "0"] if arguments == "up" else [])]
    environment = os.environ | {"TWMONITOR_HOME": str(tmp_path), "TWMONITOR_DATABASE_URL": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    [line] = result.stderr.splitlines()
    assert (result.returncode, cure in line) == (1, True)
