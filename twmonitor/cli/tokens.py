"""The `token` commands: making, listing and revoking API tokens."""

import click

from twmonitor.cli.terminal import actor, connect, json_option, note, print_list, say, table
from windows.timing import format_time


@click.group()
def token() -> None:
    """Make, list or revoke tokens for the API and /metrics."""


@token.command()
@click.argument("user")
@click.option("--label", default="", help="What will use it.")
def add(user: str, label: str) -> None:
    """Print a new token that acts as USER. It is never shown again."""
    connect()
    from monitoring.accounts.tokens import add_token

    say(add_token(user, label, actor=actor()))


@token.command("list")
@click.argument("user", required=False)
@json_option
def list_tokens(user: str | None, as_json: bool) -> None:
    """List everyone's tokens, or one user's."""
    connect()
    from monitoring.accounts.tokens import tokens_of
    from monitoring.accounts.users import user_named

    items = [
        {
            "id": stored.pk,
            "user": stored.user.name,
            "label": stored.label,
            "created_at": format_time(stored.created_at),
            "used_at": stored.used_at and format_time(stored.used_at),
        }
        for stored in tokens_of(None if user is None else user_named(user))
    ]
    if as_json:
        print_list(items)
    elif items:
        table(["ID", "USER", "LABEL", "MADE", "LAST USED"], [[str(v or "") for v in item.values()] for item in items])
    else:
        note("There are no tokens. `twmonitor token add USER` makes one.")


@token.command()
@click.argument("number", metavar="ID", type=click.IntRange(1, 10**15))
def revoke(number: int) -> None:
    """Make a token stop working, at once."""
    connect()
    from monitoring.accounts.tokens import revoke_token

    say(f"Revoked {revoke_token(number, actor=actor())}.")
