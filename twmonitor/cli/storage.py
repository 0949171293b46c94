"""Migrating, backing up, restoring, moving and pruning the stored data."""

from datetime import UTC, datetime
from pathlib import Path

import click

from twmonitor import environment
from twmonitor.cli.terminal import actor, confirm, connect, dry_run_option, note, say, table, yes_option
from twmonitor.cli.times import TIME, Length
from twmonitor.storage.backup import back_up
from twmonitor.storage.sqlite_file import existing_database
from windows import clock
from windows.refusal import Refusal
from windows.timing import Timespan, format_time, parse_time
from windows.wording import counted


@click.command()
def migrate() -> None:
    """Bring the database's schema up to this version."""
    from twmonitor.boot import boot

    count = boot(upgrade=True)
    say(f"Applied {counted(count, 'migration')}." if count else "The database is up to date.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Copy the embedded database to a new file, even while it is in use."""
    back_up(file)
    say(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--mark", is_flag=True, help="The database was put back some other way, as by pg_restore or a snapshot.")
@yes_option
def restore(file: Path | None, mark: bool, yes: bool) -> None:
    """Put a backup in place, with its triggers stopped.

    Each says which of its windows may already have run, so that you can waive them before you start it.
    """
    if mark == bool(file):
        raise click.UsageError("Give either FILE or --mark.")
    if file and environment.text("DATABASE_URL"):
        raise Refusal("The data is in PostgreSQL. Use pg_restore into a new database, then `twmonitor restore --mark`.")
    if mark and not environment.has_database():
        existing_database()
    from twmonitor.boot import open_database, start_django

    start_django()
    from twmonitor.storage import restoring

    if file:
        with restoring.checked_copy(file) as copy:
            if restoring.has_data():
                confirm(f"Replace the database in {environment.home()} with {file}? The present one is kept.", yes=yes)
            if kept := restoring.put_in_place(copy):
                note(f"The database that was here is now {kept}.")
        open_database(actor=actor())
        say(f"Restored {file}.")
    else:
        open_database(actor=actor())
        say(restoring.stop_after_restore(actor(), clock.now()))


@click.command()
def transfer() -> None:
    """Copy the embedded database into an empty PostgreSQL one.

    It reads from TWMONITOR_HOME and writes to TWMONITOR_DATABASE_URL.
    """
    if not environment.text("DATABASE_URL"):
        raise Refusal("Set TWMONITOR_DATABASE_URL to the empty PostgreSQL database that is to take the data.")
    source = existing_database()
    connect()
    from twmonitor.storage.transfer import transfer

    counts = transfer()
    table(["TABLE", "ROWS"], sorted(counts.items()))
    say(f"Copied {counted(sum(counts.values()), 'row')} to PostgreSQL.")
    note(f"{source} is marked as transferred, and twmonitor refuses it from now on.")


@click.command()
@click.option("--before", "time", type=TIME, help="Drop what ended before this, in UTC unless it has an offset.")
@click.option("--older-than", "age", type=Length(), help="Drop what ended longer ago than this, such as 90d.")
@click.option("--include-failed", is_flag=True, help="Keep only the last log of a failed or cancelled window.")
@dry_run_option
@yes_option
def prune(time: str | None, age: Timespan | None, include_failed: bool, dry_run: bool, yes: bool) -> None:
    """Drop old attempts and logs of windows that have succeeded."""
    now = clock.now()
    before = _cutoff(time, age, now)
    connect()
    from twmonitor.storage import pruning

    counts = pruning.prunable(before, now, include_failed=include_failed)
    when = f"from before {format_time(before)}"
    if not any(counts.values()):
        say(f"There is nothing to drop {when}.")
    elif dry_run:
        say(f"Would drop {pruning.listed(counts)}, {when}. An attempt's log goes with it.")
    else:
        confirm(f"Drop {pruning.listed(counts)}, {when}? An attempt's log goes with it, for good.", yes=yes)
        dropped = pruning.prune(before, actor(), now, include_failed=include_failed)
        say(f"Dropped {pruning.listed(dropped)}, {when}.")


def _cutoff(time: str | None, age: Timespan | None, now: datetime) -> datetime:
    if time is not None and age is None:
        before = parse_time(time, UTC)
    elif age is not None and time is None:
        before = (age * -1).after(now)
    else:
        raise click.UsageError("Give either --before TIME or --older-than LENGTH.")
    if before > now:
        raise Refusal(f"{format_time(before)} is in the future. To drop all that can go, use --before now.")
    return before
