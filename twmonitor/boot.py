"""Starting Django on a database whose schema fits this code."""

import atexit
import gc
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.apps import apps
from django.conf import settings
from django.db import connection, transaction

from twmonitor.storage import marks, schema, sqlite_file
from windows import clock
from windows.engine.clock_sync import follow_database_clock
from windows.runners.processes import hide_process

log = logging.getLogger(__name__)

_ADVISORY_LOCK = int.from_bytes(b"twmonitr")


def boot(*, upgrade: bool = False, upgrade_sqlite: bool = True) -> int:
    """Start Django and open the database, once, and say how many migrations that took."""
    if apps.ready:
        return 0
    start_django()
    return open_database(upgrade=upgrade, upgrade_sqlite=upgrade_sqlite)


def start_django() -> None:
    hide_process()
    os.environ["DJANGO_SETTINGS_MODULE"] = "twmonitor.settings"
    # What starting up makes lives as long as the process. Searching it for garbage is a tenth of a short command.
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)  # or Python would free each cached trigger, only to exit


def start_django_without_database() -> None:
    """Enough for models that are never saved. Our settings stay unread, as reading them creates the home."""
    if not apps.ready:
        hide_process()
        os.environ["TZ"] = "UTC"  # as reading them does, so a worker's jobs inherit it
        settings.configure(INSTALLED_APPS=["windows"], SECRET_KEY=secrets.token_urlsafe())
        logging.disable(logging.ERROR)  # the warnings of urllib3 and Azure quote whole URLs, keys included
        django.setup()


def open_database(*, upgrade: bool = False, upgrade_sqlite: bool = True, actor: str = "") -> int:
    """It leaves no connection open, so forking is safe. A PostgreSQL schema that exists changes only with `upgrade`."""
    if connection.vendor == "sqlite":
        with sqlite_file.opening(), _direct_connection():
            marks.mark_copied_backup()
            return _open_sqlite(upgrade_sqlite, actor)
    with _direct_connection():
        count = _open_postgresql(upgrade)
        follow_database_clock()
        return count


def _open_sqlite(upgrade: bool, actor: str) -> int:
    applied = schema.applied_migrations()
    marks.refuse_transferred(connection.connection)
    missing, mark = schema.missing_migrations(applied), marks.read_mark(connection.connection)
    if missing and applied:
        if not upgrade:
            raise schema.OlderDatabase
        log.warning("Upgraded the database to this version. A copy of it as it was is %s.", schema.upgrade_sqlite())
    elif missing:
        schema.create()
    if mark:
        from twmonitor.storage.restoring import stop_after_restore

        with transaction.atomic():
            notice = stop_after_restore(actor, clock.now(), mark)
            marks.remove_mark(connection.connection)
        log.warning(notice)
    return len(missing)


def _open_postgresql(upgrade: bool) -> int:
    if not schema.missing_migrations(schema.applied_migrations()):
        return 0
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL lock_timeout = 0")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        applied = schema.applied_migrations()
        missing = schema.missing_migrations(applied)
        if missing and applied:
            schema.require_stopped_postgresql(asked=upgrade)
            # A table with deferred checks outstanding, from one migration's rows, cannot be altered by the next.
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            schema.migrate()
        elif missing:
            schema.create()
        return len(missing)


@contextmanager
def _direct_connection() -> Iterator[None]:
    """The pool would turn a refused connection or a wrong password into a time-out that names no cause."""
    pooled = connection.settings_dict["OPTIONS"]
    connection.settings_dict["OPTIONS"] = {name: value for name, value in pooled.items() if name != "pool"}
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["OPTIONS"] = pooled
