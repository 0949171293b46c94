"""Finding who holds SQLite's one write lock."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from django.db import connection

from windows.engine.liveness import is_embedded

_WRITE_LOCK_BYTE = 120  # of the -shm file, in SQLite's WAL format


def write_lock_holder() -> str:
    """The subject of a sentence, such as "Process 4711 (sqlite3)". Blank if the lock is free."""
    if not is_embedded():
        return ""
    path = Path(connection.settings_dict["NAME"]).resolve()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=0.2)) as probe:
            probe.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            return _describe_holder(path)
    return ""


def _describe_holder(path: Path) -> str:
    with suppress(OSError):
        # Never open the -shm file to ask: closing it would drop every lock that this process has on it.
        inode = path.with_name(f"{path.name}-shm").stat().st_ino
        pattern = rf"^\d+: POSIX +ADVISORY +WRITE +(\d+) \w+:\w+:{inode} {_WRITE_LOCK_BYTE} "
        if found := re.search(pattern, Path("/proc/locks").read_text(), re.MULTILINE):
            # Its name alone, since arguments may hold secrets.
            process, _, rest = Path(f"/proc/{found[1]}/stat").read_text(errors="replace").rpartition(") ")
            return f"Process {process}{', suspended' if rest[0] in 'tT' else ''})"
    return "Another process"
