"""The `twmonitor` command.

A command's module imports nothing of Django's at the top. The command calls `terminal.connect()` and then imports what
it needs, so that `--help` and `validate` are instant and create no database.
"""

import sys
from importlib import import_module
from typing import Any

import click

from twmonitor.cli.errors import report_errors

# Each heading of the help, its commands, and the module that holds each command.
SECTIONS = {
    "Run it": {
        "up": "serve",
        "web": "serve",
        "scheduler": "serve",
        "worker": "serve",
        "drain": "drain",
        "migrate": "storage",
        "alert": "alerts",
    },
    "Define triggers": {
        "init": "init",
        "validate": "definitions",
        "apply": "definitions",
        "check": "check",
        "export": "stored",
        "start": "lifecycle",
        "stop": "lifecycle",
        "rename": "stored",
        "delete": "stored",
    },
    "Look": {"status": "status", "triggers": "listing", "runs": "listing", "explain": "window", "logs": "window"},
    "Repair": {"rerun": "repair", "cancel": "repair", "waive": "repair", "accept": "repair", "give-up": "giving_up"},
    "Keep track": {
        "incidents": "incidents",
        "incident": "incidents",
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

    def invoke(self, ctx: click.Context) -> Any:
        with report_errors():
            return super().invoke(ctx)


def _load(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"{__name__}.{MODULES[name]}"), name.replace("-", "_"))
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="twmonitor", message="twmonitor %(version)s")
def main() -> None:
    """Tumbling window triggers, with an on-call console.

    TIME is an ISO 8601 time or date inside the window meant, in the trigger's time zone unless it has an offset.
    """
