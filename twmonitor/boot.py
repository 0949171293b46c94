"""Starting Django on a database whose schema fits this code."""

import fcntl
import gc
import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.db import connection, transaction

from twmonitor import environment
from windows.engine.timekeeping import follow_database_clock
from windows.refusal import Refusal
from windows.runners.privacy import hide_process

_ADVISORY_LOCK = int.from_bytes(b"twmonitr")


def boot(*, upgrade: bool = False) -> int:
    """Start Django, once, and say how many migrations that took. It leaves no connection open, so forking is safe.

    Other machines may be using a PostgreSQL schema, so one that exists is changed only with `upgrade`.
    """
    if apps.ready:
        return 0
    hide_process()
    os.environ["DJANGO_SETTINGS_MODULE"] = "twmonitor.settings"
    with _without_collecting():
        django.setup()
        with _direct_connection():
            count = 0
            if _missing(_applied()):
                with _schema_lock():
                    count = _migrate(upgrade)
            follow_database_clock()
            return count


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What starting up makes lives as long as the process. Searching it for garbage is a tenth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def _migrate(upgrade: bool) -> int:
    from django.core.management import call_command

    applied = _applied()
    missing = _missing(applied)
    if missing and applied and connection.vendor == "postgresql" and not upgrade:
        raise Refusal(
            "The database is older than this version of twmonitor. "
            "Stop the processes that use it, then run `twmonitor migrate`."
        )
    if missing:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    return len(missing)


def _applied() -> set[tuple[str, str]]:
    with connection.cursor() as cursor:
        if "django_migrations" not in connection.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return {(app, name) for app, name in cursor.fetchall() if app in apps.app_configs}


def _missing(applied: set[tuple[str, str]]) -> set[tuple[str, str]]:
    # File names are enough: Django's own check imports every migration, which each command would pay for.
    known = {
        (app.label, module.name)
        for app in apps.get_app_configs()
        if app.label not in settings.MIGRATION_MODULES
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    }
    if unknown := applied - known:
        raise Refusal(
            f"The database is newer than this version of twmonitor (it has migration {'.'.join(max(unknown))}). "
            "Upgrade twmonitor here."
        )
    return known - applied


@contextmanager
def _direct_connection() -> Iterator[None]:
    """The pool would turn a refused connection or a wrong password into a time-out that names no cause."""
    pooled = connection.settings_dict["OPTIONS"]
    connection.settings_dict["OPTIONS"] = {name: value for name, value in pooled.items() if name != "pool"}
    try:
        if connection.vendor == "sqlite":
            # Switching a new file to WAL ignores the busy time-out, so of two first uses one would fail at once.
            with _schema_lock():
                connection.ensure_connection()
        yield
    finally:
        connection.close()
        connection.settings_dict["OPTIONS"] = pooled


@contextmanager
def _schema_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (environment.home() / "schema.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    # One transaction, so that a first use that is killed leaves the database empty, not older than the code.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL lock_timeout = 0")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        yield
