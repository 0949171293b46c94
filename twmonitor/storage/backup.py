"""Copying the embedded database. Django is not started, as that would upgrade what is about to be saved."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from twmonitor import environment
from twmonitor.storage import sqlite_file
from twmonitor.storage.marks import MarkKind, has_table, read_mark, refuse_transferred, write_mark
from windows.refusal import Refusal


def back_up(target: Path) -> None:
    if environment.text("DATABASE_URL"):
        raise Refusal('The data is in PostgreSQL. Use pg_dump --format=custom --file=FILE "$TWMONITOR_DATABASE_URL".')
    source = sqlite_file.existing_database()
    if os.path.lexists(target):
        raise Refusal(f"{target} exists, and a backup never overwrites. Name a new file.")
    with sqlite_file.opening():
        pass  # a long copy must not keep other commands waiting
    try:
        with closing(sqlite3.connect(source)) as live:
            # Or a nightly backup that was never told of the move would go on succeeding.
            refuse_transferred(live)
            save_copy(live, target)
    except OSError as error:
        raise Refusal(f"Cannot write {target}: {error.strerror}. No backup was made.") from None
    except sqlite3.Error as error:
        raise Refusal(f"Cannot copy {source} to {target}: {error}. No backup was made.") from None


def save_copy(database: sqlite3.Connection, target: Path) -> None:
    with marked_copy(database, target.parent) as draft:
        target.hardlink_to(draft)  # unlike a rename, it fails if the name was taken meanwhile


@contextmanager
def marked_copy(database: sqlite3.Connection, folder: Path, *, is_current: bool = True) -> Iterator[Path]:
    """A private file that is marked as a backup, and goes unless it is given another name."""
    with TemporaryDirectory(prefix=".twmonitor-unfinished-", dir=folder) as scratch:
        draft = Path(scratch) / "draft"
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as copy:
            # In one step, which reads one snapshot. A copy made in several starts again whenever the engine writes.
            database.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")  # so that reading the backup leaves no -wal file beside it
            if not has_table(copy, "windows_attempt"):
                raise sqlite3.DatabaseError("it is not a twmonitor database")
            if not (mark := read_mark(copy)) or mark.kind != MarkKind.BACKUP:
                write_mark(copy, MarkKind.BACKUP, dated=is_current)
        yield draft
