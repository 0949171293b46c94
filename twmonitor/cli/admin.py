
import click

from twmonitor.cli.terminal import counted, say


@click.command()
def migrate() -> None:
    """Bring the database's schema up to this version."""
    from twmonitor.boot import boot

    count = boot(upgrade=True)
    say(f"Applied {counted(count, 'migration')}." if count else "The database is up to date.")
