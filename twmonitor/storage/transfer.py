"""Moving everything from the embedded database into an empty PostgreSQL one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connection, connections, router, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from twmonitor import environment
from twmonitor.storage import sqlite_file
from twmonitor.storage.marks import MarkKind, read_mark, write_mark
from windows.refusal import Refusal, first_line

SOURCE = "embedded"


def transfer() -> dict[str, int]:
    """Copy all or nothing, and give each table's number of rows."""
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if router.allow_migrate_model(DEFAULT_DB_ALIAS, model) and not model._meta.proxy
    ]
    tables = ", ".join(_quoted(model._meta.db_table) for model in models)
    with _sole_source() as source:
        _check_source(source)
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute(f"LOCK TABLE {tables} IN EXCLUSIVE MODE")
            if used := [model._meta.db_table for model in models if model._base_manager.exists()]:
                raise Refusal(
                    f"The database in TWMONITOR_DATABASE_URL is not empty: {used[0]} has rows. "
                    "Name a new one, and start nothing on it until the transfer is done."
                )
            counts = {model._meta.db_table: _copy(model) for model in models}
            _continue_ids(set(counts))
            cursor.execute(f"ANALYZE {tables}")
            write_mark(source, MarkKind.TRANSFERRING)  # before the commit, so that at no moment can both be run
        write_mark(source, MarkKind.TRANSFERRED)
    return counts


@contextmanager
def _sole_source() -> Iterator[sqlite3.Connection]:
    """Nothing can be stored there that the copy would miss, and no process is left using the file afterwards."""
    config = environment.sqlite(sqlite_file.database_path(), lease_seconds=15)
    connections.settings[SOURCE] = connections.configure_settings({DEFAULT_DB_ALIAS: config})[DEFAULT_DB_ALIAS]
    with sqlite_file.opening(), closing(connections[SOURCE]) as source:
        source.ensure_connection()
        sqlite_file.take_sole_access(source.connection, f"{sqlite_file.IN_USE} Stop it, then try again.")
        yield source.connection


def _check_source(source: sqlite3.Connection) -> None:
    mark = read_mark(source)
    if mark and mark.kind == MarkKind.TRANSFERRED:
        raise Refusal("The embedded database has been transferred already, and a second copy would run windows twice.")
    theirs, ours = (MigrationRecorder(connections[alias]).applied_migrations() for alias in (SOURCE, DEFAULT_DB_ALIAS))
    if theirs.keys() != ours.keys() or (mark and mark.kind == MarkKind.BACKUP):
        raise Refusal(
            "The embedded database is of another version of twmonitor, or a backup that has yet to be opened. "
            "Run `twmonitor migrate` without TWMONITOR_DATABASE_URL, then try again."
        )


def _copy(model: type[Model]) -> int:
    table, fields, target = model._meta.db_table, model._meta.local_concrete_fields, connections[DEFAULT_DB_ALIAS]
    source = model._base_manager.using(SOURCE)
    columns = ", ".join(_quoted(str(field.column)) for field in fields)
    try:
        with target.cursor() as cursor, cursor.copy(f"COPY {_quoted(table)} ({columns}) FROM STDIN") as copy:
            # Few at a time, since a row may be a large piece of a log.
            for row in source.values_list(*(field.attname for field in fields)).iterator(chunk_size=50):
                pairs = zip(fields, row, strict=True)
                copy.write_row([field.get_db_prep_save(value, target) for field, value in pairs])
    except psycopg.Error as error:
        raise Refusal(f"PostgreSQL did not take {table}: {first_line(error)}. Nothing was copied.") from None
    expected, arrived = source.count(), model._base_manager.count()
    if arrived != expected:
        raise Refusal(f"{table} has {expected:,} rows, but {arrived:,} arrived. Nothing was copied.")
    return arrived


def _continue_ids(tables: set[str]) -> None:
    """From the last id ever given, not the highest that is left: links and alerts still name deleted rows."""
    with connections[SOURCE].cursor() as source, connection.cursor() as target:
        source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0")
        for table, last in source.fetchall():
            for sequence in connection.introspection.get_sequences(target, table) if table in tables else []:
                target.execute("SELECT setval(%s, %s)", [_quoted(sequence["name"]), last])


def _quoted(name: str) -> str:
    return connection.ops.quote_name(name)
