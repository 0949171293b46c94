"""What a SQLite file says of itself when it is not the database in use.

The mark has a table of its own, outside the migrations, so that a file of any version can be given one.
"""

import sqlite3
from contextlib import closing
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from twmonitor.storage.sqlite_file import database_path, is_unopened_backup
from windows import clock
from windows.refusal import Refusal
from windows.timing import format_time, parse_time

TABLE = "twmonitor_mark"
_LAST_ATTEMPT = "SELECT coalesce(max(id), 0) FROM windows_attempt"


class MarkKind(StrEnum):
    BACKUP = "backup"
    TRANSFERRING = "transferring"  # PostgreSQL may or may not have committed
    TRANSFERRED = "transferred"


class Mark(NamedTuple):
    kind: MarkKind
    at: datetime | None  # unknown for a backup that something else made


def read_mark(database: sqlite3.Connection) -> Mark | None:
    if not has_table(database, TABLE):
        return None
    kind, at, last_attempt = database.execute(f"SELECT kind, at, last_attempt FROM {TABLE}").fetchone()
    # 0.1.0 knows no marks. A backup that it has run jobs on since is the database in use.
    if kind == MarkKind.BACKUP and database.execute(_LAST_ATTEMPT).fetchone()[0] > last_attempt:
        return None
    return Mark(MarkKind(kind), parse_time(at) if at else None)


def write_mark(database: sqlite3.Connection, kind: MarkKind, *, dated: bool = True) -> None:
    at = format_time(clock.now()) if dated else ""
    database.execute("SAVEPOINT mark")
    remove_mark(database)
    database.execute(
        f"CREATE TABLE {TABLE} AS SELECT ? AS kind, ? AS at, ({_LAST_ATTEMPT}) AS last_attempt", (kind, at)
    )
    database.execute("RELEASE mark")


def mark_copied_backup() -> None:
    """One that 0.1.0 made has no mark, and opening it would remove the only other sign of what it is."""
    if not is_unopened_backup():
        return
    try:
        with closing(sqlite3.connect(database_path())) as database:
            if has_table(database, "windows_attempt") and not read_mark(database):
                write_mark(database, MarkKind.BACKUP, dated=False)
    except sqlite3.Error as error:
        raise Refusal(f"Cannot open the backup that was copied to {database_path()}: {error}.") from None


def remove_mark(database: sqlite3.Connection) -> None:
    database.execute(f"DROP TABLE IF EXISTS {TABLE}")


def refuse_transferred(database: sqlite3.Connection) -> None:
    if (mark := read_mark(database)) and mark.kind != MarkKind.BACKUP and mark.at:
        unsure = " That was cut short: if PostgreSQL is empty, run `twmonitor transfer` again."
        raise Refusal(
            f"{database_path()} was transferred to PostgreSQL at {format_time(mark.at)}, and using it would run "
            f"windows twice. Set TWMONITOR_DATABASE_URL.{unsure if mark.kind == MarkKind.TRANSFERRING else ''}"
        )


def has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())
