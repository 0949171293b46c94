"""Turning the ways in which a command can fail into one line and an exit code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from twmonitor import environment
from twmonitor.cli.terminal import printable
from windows.refusal import Refusal


@contextmanager
def report_errors() -> Iterator[None]:
    """Click itself ends quietly, with exit code 1, on Ctrl-C and on a closed pipe."""
    try:
        yield
        sys.stdout.flush()
    except Refusal as refusal:
        raise click.ClickException("\n".join(map(printable, str(refusal).split("\n")))) from None
    except BrokenPipeError:
        raise
    except (OSError, UnicodeError) as error:
        raise click.ClickException(printable(str(error))) from None
    except _database_errors() as error:
        source = "TWMONITOR_DATABASE_URL" if environment.text("DATABASE_URL") else environment.home()
        cause = str(error).partition("\n")[0]
        raise click.ClickException(printable(f"Cannot use the database in {source}: {cause}")) from None


def _database_errors() -> tuple[type[Exception], ...]:
    if "django.db" not in sys.modules:
        return ()
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    return Error, ImproperlyConfigured
