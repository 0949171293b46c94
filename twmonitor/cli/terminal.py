"""Talking to the person at the command line. Results go to standard output, and all else to standard error."""

import getpass
import os
import re
import sys
from collections.abc import Sequence
from unicodedata import combining, east_asian_width

import click

from windows.refusal import Refusal

# Control characters, lone surrogates, and the marks that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    "succeeded": "green",
    "failed": "red",
    "cancelled": "red",
    "running": "blue",
    "pending": "blue",
    "retrying": "yellow",
    "Started": "green",
    "Stopped": "yellow",
    "Disabled": "red",
}

yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes to any question.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def connect() -> None:
    """Start Django and check the database. Call it before importing a model."""
    from twmonitor.boot import boot

    boot()


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey spelled out instead."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(line: str = "") -> None:
    click.echo(printable(line))


def note(line: str) -> None:
    click.echo(printable(line), err=True)


def warn(line: str) -> None:
    click.echo(f"{click.style('Warning:', fg='yellow')} {printable(line)}", err=True)


def confirm(question: str, *, yes: bool) -> None:
    """Return only if the answer is yes."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refusal(f"{question} There is no terminal to ask on, so nothing was done. Add --yes to go ahead.")
    if not click.confirm(printable(question), err=True):
        raise Refusal("Nothing was done.")


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, a line for each row, never wrapped or cut. A STATUS or STATE is coloured on a terminal."""
    lines = [list(headings), *([printable(str(cell)) or "-" for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    coloured = not os.environ.get("NO_COLOR")
    for line in lines:
        cells = []
        for heading, cell, width in zip(headings, line, widths, strict=True):
            colour = coloured and heading in ("STATUS", "STATE") and _COLOURS.get(cell)
            cells.append((click.style(cell, fg=colour) if colour else cell) + " " * (width - _width(cell)))
        click.echo("  ".join(cells).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(each) in "WF" else 1 for each in text if not combining(each))


def actor() -> str:
    """Who to name in the audit log: the account on this host, or the person behind sudo."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"
