"""Moving everything from the embedded database into an empty PostgreSQL one."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connection, connections, router, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from twmonitor import environment
from windows.models import Scheduler, Worker
from windows.models.process import SILENCE
from windows.refusal import Refusal

SOURCE = "embedded"


def transfer() -> dict[str, int]:
    """Copy all or nothing, and give each table's number of rows."""
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if router.allow_migrate_model(DEFAULT_DB_ALIAS, model) and not model._meta.proxy
    ]
    tables = ", ".join(_quoted(model._meta.db_table) for model in models)
    with _frozen_source(), transaction.atomic(), connection.cursor() as cursor:
        _check_source()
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
    return counts


@contextmanager
def _frozen_source() -> Iterator[None]:
    """Holds SQLite's write lock, so that nothing is stored there that the copy would miss."""
    config = environment.sqlite(environment.home() / environment.DATABASE_FILE, lease_seconds=15)
    connections.settings[SOURCE] = connections.configure_settings({DEFAULT_DB_ALIAS: config})[DEFAULT_DB_ALIAS]
    try:
        with transaction.atomic(SOURCE):
            yield
    finally:
        connections[SOURCE].close()


def _check_source() -> None:
    theirs, ours = (MigrationRecorder(connections[each]).applied_migrations() for each in (SOURCE, DEFAULT_DB_ALIAS))
    if theirs.keys() != ours.keys():
        raise Refusal(
            "The embedded database is of another version of twmonitor. "
            "Run `twmonitor migrate` without TWMONITOR_DATABASE_URL, then try again."
        )
    if process := Scheduler.live().using(SOURCE).first() or Worker.live().using(SOURCE).first():
        raise Refusal(
            f"twmonitor is running on the embedded database, as {process}. "
            f"Stop it, then try again. One that was killed counts as running for {SILENCE.seconds} seconds."
        )


def _copy(model: type[Model]) -> int:
    table, fields, target = model._meta.db_table, model._meta.local_concrete_fields, connections[DEFAULT_DB_ALIAS]
    source = model._base_manager.using(SOURCE)
    columns = ", ".join(_quoted(str(field.column)) for field in fields)
    try:
        with target.cursor() as cursor, cursor.copy(f"COPY {_quoted(table)} ({columns}) FROM STDIN") as copy:
            # Few at a time, since a row may be a large piece of a log.
            for row in source.values_list(*(field.attname for field in fields)).iterator(chunk_size=50):
                copy.write_row([field.get_db_prep_save(each, target) for field, each in zip(fields, row, strict=True)])
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise Refusal(f"PostgreSQL did not take {table}: {cause}. Nothing was copied.") from None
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
