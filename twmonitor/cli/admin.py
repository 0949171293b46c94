"""The database's schema, and the console's users."""

import sys

import click

from twmonitor.cli.terminal import connect, note, say
from twmonitor.links import sign_in_link
from windows.wording import counted


@click.command()
def migrate() -> None:
    """Bring the database's schema up to this version."""
    from twmonitor.boot import boot

    count = boot(upgrade=True)
    say(f"Applied {counted(count, 'migration')}." if count else "The database is up to date.")


@click.group()
def user() -> None:
    """Add a user of the console, or print a link that signs one in."""


@user.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "operator", "admin"], case_sensitive=False),
    required=True,
    help="A viewer only looks; an operator also reruns and cancels.",
)
@click.option("--password-stdin", is_flag=True, help="Read a password from the first line of standard input.")
def add(name: str, role: str, password_stdin: bool) -> None:
    """Add a user. One without a password signs in by links."""
    password = _read_password() if password_stdin else None
    connect()
    from monitoring.accounts import add_user

    added = add_user(name, role, password)
    say(f"Added {added.name} as {role}.")
    if password is None:
        note("They have no password: `twmonitor user link` prints a link that signs them in.")


@user.command()
@click.argument("name")
def link(name: str) -> None:
    """Print a link that signs the user in, once."""
    connect()
    say(sign_in_link(name))


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
