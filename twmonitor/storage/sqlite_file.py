"""The SQLite file, and who else has it open. Nothing here needs Django."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from twmonitor import environment
from windows import clock
from windows.refusal import Refusal

_WAL_FORMAT_OFFSET = 18  # of the header's byte that is 2 in WAL mode, and 1 otherwise
IN_USE = "twmonitor is running on the embedded database, or another program has it open."


def database_path() -> Path:
    return environment.home() / environment.DATABASE_FILE


def existing_database() -> Path:
    path = database_path()
    if not path.exists():
        raise Refusal(f"There is no database in {path.parent}. Set TWMONITOR_HOME to the folder that holds it.")
    return path


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def dated_name(purpose: str) -> Path:
    """A new name in the home, for a database that is kept."""
    return environment.home() / f"{purpose}-{clock.now():%Y%m%dT%H%M%S.%fZ}.sqlite3"


@contextmanager
def opening() -> Iterator[None]:
    """While this lasts no other twmonitor, of any version, begins to use the file. Close connections before it ends."""
    if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
        raise Refusal(
            f"This Python has SQLite {sqlite3.sqlite_version}, and twmonitor needs 3.35 or newer. "
            "Use a Python with a newer one, or set TWMONITOR_DATABASE_URL to use PostgreSQL."
        )
    # Also because switching a new file to WAL ignores the busy time-out, so of two first uses one would fail at once.
    with (environment.home() / "schema.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            _drop_foreign_wal()
            yield
        finally:
            # For the rest of this process's life, as an idle console has no connection to show that it is there.
            fcntl.flock(_home_lock(environment.home()), fcntl.LOCK_SH)


def take_sole_access(database: sqlite3.Connection, refusal: str) -> None:
    """Call it while `opening`. It lasts until the connection closes. `refusal` is the message if the file is in use.

    Each WAL connection keeps a shared lock on the file, so this also sees 0.1.0 and other programs.
    """
    _exclude_our_processes(refusal)
    database.execute("PRAGMA busy_timeout = 2000")  # long enough for a passing command
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    try:
        database.executescript("BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise Refusal(refusal) from None
        raise


def _exclude_our_processes(refusal: str) -> None:
    try:
        fcntl.flock(_home_lock(environment.home()), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal(refusal) from None


@cache
def _home_lock(home: Path) -> int:
    return os.open(home, os.O_RDONLY)


def is_unopened_backup() -> bool:
    """A database that twmonitor has opened is in WAL mode, and a backup, of any version, is not.

    Ask before connecting: closing a file drops all of this process's locks on it.
    """
    if not (path := database_path()).exists():
        return False
    with path.open("rb") as file:
        return file.read(_WAL_FORMAT_OFFSET + 1)[_WAL_FORMAT_OFFSET:] == b"\x01"


def _drop_foreign_wal() -> None:
    """If a backup was copied over the database, SQLite would apply the old WAL to it."""
    path = database_path()
    if beside(path, "-wal").exists() and is_unopened_backup():
        refusal = f"{path} was overwritten while twmonitor was running. Stop it, then use `twmonitor restore FILE`."
        _exclude_our_processes(refusal)
        for ending in ("-wal", "-shm"):
            beside(path, ending).unlink(missing_ok=True)
