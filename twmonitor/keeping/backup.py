"""Copying the embedded database. Django is not started, as that would upgrade what is about to be saved."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from twmonitor import environment
from windows.refusal import Refusal


def embedded_database() -> Path:
    path = environment.home() / environment.DATABASE_FILE
    if not path.exists():
        raise Refusal(f"There is no database in {path.parent}. Set TWMONITOR_HOME to the folder that holds it.")
    return path


def back_up(target: Path) -> None:
    if environment.text("DATABASE_URL"):
        raise Refusal('The data is in PostgreSQL. Use pg_dump --format=custom --file=FILE "$TWMONITOR_DATABASE_URL".')
    source = embedded_database()
    if os.path.lexists(target):
        raise Refusal(f"{target} exists, and a backup never overwrites. Name a new file.")
    try:
        with TemporaryDirectory(prefix=".twmonitor-unfinished-", dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            draft.touch(mode=0o600)
            _copy(source, draft)
            target.hardlink_to(draft)  # unlike a rename, it fails if the name was taken meanwhile
    except OSError as error:
        raise Refusal(f"Cannot write {target}: {error.strerror}. No backup was made.") from None
    except sqlite3.Error as error:
        raise Refusal(f"Cannot copy {source} to {target}: {error}. No backup was made.") from None


def _copy(source: Path, draft: Path) -> None:
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(draft)) as copy:
        # In one step, which reads one snapshot. A copy made in several starts again whenever the engine writes.
        live.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")  # so that reading the backup leaves no -wal file beside it
