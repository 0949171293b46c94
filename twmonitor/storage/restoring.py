"""Going back to a backup. The database then knows nothing of what ran since, so nothing runs until a person says."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from twmonitor.storage import schema, sqlite_file
from twmonitor.storage.backup import marked_copy
from twmonitor.storage.marks import Mark, MarkKind, read_mark, write_mark
from windows.diagnosis import StatusSnapshot
from windows.engine.locks import lock_triggers
from windows.engine.stopping import stop_trigger
from windows.models import Event, EventKind, Scheduler, State, Trigger, Worker
from windows.refusal import Refusal
from windows.stop_wording import describe_stop_state
from windows.timing import IndexSet, format_time
from windows.wording import counted

# Whom the stops are put down to. A start that only sweeps such a trigger up asks first, as for any other person's stop.
RESTORE = "restore"
_EARLIER = " Before that it was "


@contextmanager
def checked_copy(file: Path) -> Iterator[Path]:
    """The backup, copied beside the database. The file itself is only read."""
    path = sqlite_file.database_path()
    with ExitStack() as stack:
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as backup:
                draft = stack.enter_context(marked_copy(backup, path.parent, is_current=False))
            with closing(sqlite3.connect(draft)) as copy:
                if copy.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError("it is damaged")
                applied = set(copy.execute("SELECT app, name FROM django_migrations"))
                schema.missing_migrations(applied)  # which refuses a newer one
        except sqlite3.Error as error:
            raise Refusal(f"Cannot restore {file}: {error}. Nothing was changed.") from None
        yield draft


def has_data() -> bool:
    path = sqlite_file.database_path()
    return path.exists() and path.stat().st_size > 0


def put_in_place(copy: Path) -> Path | None:
    """Gives the new name of the database that was there, if one was."""
    path, kept = sqlite_file.database_path(), None
    with sqlite_file.opening():
        if has_data():
            _retire(path)
            kept = sqlite_file.dated_name("replaced")
            kept.hardlink_to(path)
            with suppress(FileNotFoundError):
                sqlite_file.beside(path, "-wal").rename(sqlite_file.beside(kept, "-wal"))
        for ending in ("-wal", "-shm", "-journal"):
            sqlite_file.beside(path, ending).unlink(missing_ok=True)
        copy.replace(path)
    return kept


def _retire(path: Path) -> None:
    """Make sure that nothing uses it, and mark it, as from now on it is a backup too. It may well be damaged."""
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.DatabaseError):
        sqlite_file.take_sole_access(database, f"{sqlite_file.IN_USE} Stop it, then try again. Nothing was changed.")
        if not read_mark(database):
            write_mark(database, MarkKind.BACKUP)


def stop_after_restore(actor: str, now: datetime, mark: Mark | None = None) -> str:
    """Stop every trigger, with the windows that may have run since the backup as its reason. Gives what to tell."""
    source = f"a backup of {format_time(mark.at)}" if mark and mark.at else "a backup"
    with lock_triggers(Trigger.objects.filter(archived_at=None).values_list("pk", flat=True), now) as held:
        snapshot, triggers = StatusSnapshot(now), list(held.graph.values())
        snapshot.prefetch(held.graph)
        for trigger in triggers:
            doubtful = snapshot.unmet(trigger) & IndexSet.between(0, trigger.due_stop(now))
            reason = f"Restored from {source}. {_may_have_run(trigger, doubtful)}{_earlier_state(trigger)}"
            stop_trigger(
                held, trigger, State.DISABLED if trigger.state == State.DISABLED else State.STOPPED, reason, RESTORE
            )
            Event.record(EventKind.STOPPED, trigger, now, actor=actor or RESTORE, detail=reason)
        # The backup's workers are not this database's. Until their jobs count as lost, those windows cannot be waived.
        # With no mark the database may be in use already, by workers that are live.
        Worker.objects.filter(ended=False).exclude(pk__in=[] if mark else Worker.live()).update(ended=True)
        if mark:
            Scheduler.objects.all().delete()
    return (
        f"This database is {source}, so nothing runs: it has {counted(len(triggers), 'stopped trigger')}. "
        "`twmonitor status` says which windows may already have run. Waive those that did, then start the triggers."
    )


def is_held_by_restore(trigger: Trigger) -> bool:
    """It would be running, had the database not been restored."""
    return trigger.stopped_by == RESTORE and _EARLIER not in trigger.state_reason


def _may_have_run(trigger: Trigger, windows: IndexSet) -> str:
    if not windows:
        return "Every window that was due by the restore had succeeded."
    start, end = map(format_time, trigger.grid.span(windows.bounds))
    return f"{counted(len(windows), 'window')} from {start} to {end} may already have run: waive those that did."


def _earlier_state(trigger: Trigger) -> str:
    """So that starting everything again does not undo a stop unseen."""
    if trigger.is_started or is_held_by_restore(trigger):
        return ""
    if trigger.stopped_by == RESTORE:
        return _EARLIER + trigger.state_reason.partition(_EARLIER)[2]
    return f"{_EARLIER}{describe_stop_state(trigger) if trigger.started_at or trigger.resume_at else 'not started'}."
