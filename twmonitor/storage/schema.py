"""Which migrations a database lacks, and applying them while nothing else uses it."""

import pkgutil
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, router, transaction

from twmonitor.storage import sqlite_file
from twmonitor.storage.backup import save_copy
from windows.refusal import Refusal

Migrations = set[tuple[str, str]]
_OLDER = "The database is older than this version of twmonitor"


class OlderDatabase(Refusal):
    def __init__(self) -> None:
        super().__init__(f"{_OLDER}. Stop the processes that use it, then run `twmonitor migrate`.")


class SkipUnusedTables:
    """A database router. It keeps Django from making or filling the tables of the apps that have no migrations here."""

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return app_label not in settings.MIGRATION_MODULES


def _recorder() -> Any:
    # At the top, this would load most of Django before `start_django` has paused the garbage collector.
    from django.db.migrations.recorder import MigrationRecorder

    return MigrationRecorder(connection)


def applied_migrations() -> Migrations:
    return set(_recorder().applied_migrations())


def missing_migrations(applied: Migrations) -> Migrations:
    """Refuses a database that has a migration which this version lacks."""
    applied = {(app, name) for app, name in applied if app in apps.app_configs}
    # By file name: MigrationLoader imports every migration, which would add 15 ms to the 200 that each command takes.
    known = {
        (app.label, module.name)
        for app in apps.get_app_configs()
        if app.label not in settings.MIGRATION_MODULES
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    }
    if unknown := applied - known:
        raise Refusal(
            f"The database is newer than this version of twmonitor (it has migration {'.'.join(max(unknown))}). "
            "Upgrade twmonitor here, or go back to a backup from before the upgrade."
        )
    return known - applied


def create() -> None:
    """Give an empty database all its tables or none. They come from the models, as migrating takes 20 times as long."""
    recorder = _recorder()
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if router.allow_migrate_model(connection.alias, model):
                editor.create_model(model)
        for app, name in sorted(missing_migrations(set())):
            recorder.record_applied(app, name)


def migrate() -> None:
    """All the migrations or none, so that one that is killed leaves a database that its old version can use."""
    from django.core.management import call_command

    # SQLite cannot switch its foreign key checks off inside a transaction, and Django needs them off.
    with connection.constraint_checks_disabled(), transaction.atomic():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def upgrade_sqlite() -> Path:
    """Gives the copy that was made first."""
    refusal = f"{_OLDER}, and cannot be upgraded while it is in use. {sqlite_file.IN_USE} Stop it first."
    sqlite_file.take_sole_access(connection.connection, refusal)
    copy = sqlite_file.dated_name("before-upgrade")
    try:
        save_copy(connection.connection, copy)
        migrate()
    except Exception as error:
        # Nothing changed, and a service that is restarted again and again would fill the disk with copies.
        copy.unlink(missing_ok=True)
        raise Refusal(f"{_OLDER}, and its upgrade failed: {_first_cause(error)}. It is unchanged.") from error
    return copy


def _first_cause(error: BaseException) -> BaseException:
    """Django goes on using the transaction that failed, which hides why it did."""
    return _first_cause(error.__context__) if error.__context__ else error


def require_stopped_postgresql(*, asked: bool) -> None:
    """Other machines may be using the schema, so it is changed only when asked, and when none has been heard lately."""
    from windows.models.process import SILENCE

    if not asked:
        raise OlderDatabase
    with connection.cursor() as cursor:
        # Not through the models, which have columns that this database lacks.
        cursor.execute(
            "SELECT host, pid FROM (SELECT host, pid, seen_at FROM windows_scheduler UNION ALL "
            "SELECT host, pid, seen_at FROM windows_worker WHERE NOT ended) AS processes "
            "WHERE abs(extract(epoch FROM now() - seen_at)) < %s",
            [SILENCE.seconds],
        )
        if running := sorted({f"{host}:{pid}" for host, pid in cursor.fetchall()}):
            raise Refusal(
                f"An older twmonitor is running on this database, as {', '.join(running)}. Stop it, then try again. "
                f"One that was killed counts as running for {SILENCE.seconds} seconds."
            )
