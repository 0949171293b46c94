"""The `twmonitor` command.

Starting Django reads the settings, which refuses a bad one and creates the home. `--help`, usage errors and `init`
must do neither, `validate` must create nothing, and `up --demo` has to choose its home first. So a command's module
imports nothing that needs Django at the top. The command checks its arguments, calls `terminal.connect()`, and only
then imports what it needs.
"""

import sys
from importlib import import_module
from keyword import iskeyword

import click

from twmonitor import environment
from twmonitor.cli.terminal import printable
from windows.refusal import Refusal, first_line

# Each heading of the help, its commands, and the module that holds each command.
SECTIONS = {
    "Run it": {
        "up": "serve",
        "web": "serve",
        "scheduler": "serve",
        "worker": "serve",
        "drain": "serve",
        "migrate": "storage",
        "alert": "alerts",
    },
    "Define triggers": {
        "init": "init",
        "validate": "definitions",
        "try": "trial",
        "apply": "definitions",
        "check": "definitions",
        "export": "stored",
        "start": "lifecycle",
        "stop": "lifecycle",
        "rename": "stored",
        "delete": "stored",
    },
    "Look": {"status": "status", "triggers": "listing", "runs": "listing", "explain": "window", "logs": "window"},
    "Repair": {
        "rerun": "repair",
        "cancel": "repair",
        "waive": "repair",
        "unwaive": "repair",
        "invalidate": "repair",
        "accept": "repair",
        "check-now": "repair",
        "give-up": "repair",
    },
    "Keep track": {
        "incidents": "incidents",
        "incident": "incidents",
        "report": "report",
        "history": "history",
        "batches": "batches",
        "batch": "batches",
        "audit": "audit",
    },
    "Keep data": {"backup": "storage", "restore": "storage", "transfer": "storage", "prune": "storage"},
    "Let people in": {"user": "users", "token": "tokens"},
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Before any command's module is loaded: even the help would import what only Unix has.
        if sys.platform == "win32":
            raise click.ClickException(
                "twmonitor does not run on Windows. Use WSL: https://learn.microsoft.com/windows/wsl/"
            )
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in MODULES:
            return _load(cmd_name)
        if ctx.resilient_parsing:
            return None
        raise click.NoSuchCommand(cmd_name, possibilities=MODULES, ctx=ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), _load(name).get_short_help_str(100)) for name in names])

    def invoke(self, ctx: click.Context) -> None:
        """Turn a failure into a message and exit code 1. Click itself ends quietly on Ctrl-C and on a closed pipe."""
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except Refusal as refusal:
            raise click.ClickException("\n".join(map(printable, str(refusal).split("\n")))) from None
        except BrokenPipeError:
            raise
        except (OSError, UnicodeError) as error:
            raise click.ClickException(printable(str(error))) from None
        except _database_errors() as error:
            source = "TWMONITOR_DATABASE_URL" if environment.text("DATABASE_URL") else environment.home()
            raise click.ClickException(printable(f"Cannot use the database in {source}: {first_line(error)}")) from None


def _database_errors() -> tuple[type[Exception], ...]:
    if "django.db" not in sys.modules:
        return ()
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    return Error, ImproperlyConfigured


def _load(name: str) -> click.Command:
    attribute = f"{name}_" if iskeyword(name) else name.replace("-", "_")
    command: click.Command = getattr(import_module(f"{__name__}.{MODULES[name]}"), attribute)
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="twmonitor", message="twmonitor %(version)s")
def main() -> None:
    """Tumbling window triggers, with an on-call console.

    TIME is an ISO 8601 time or date inside the window meant, in the trigger's time zone unless it has an offset.
    """
