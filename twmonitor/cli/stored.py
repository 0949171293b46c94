"""Renaming, exporting and deleting stored triggers."""

from collections.abc import Sequence

import click

from twmonitor.cli.selecting import named
from twmonitor.cli.terminal import actor, confirm, note, print_json, say, yes_option
from windows import clock


@click.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Rename a trigger, keeping its history, its state and its dependencies.

    Then make the same change in the files, and the next apply changes nothing.
    """
    [trigger] = named([old])
    from windows.operations import renaming

    dependents = renaming.rename(trigger.pk, new, actor(), clock.now())
    say(f"Renamed trigger {trigger.name} to {new.strip()}.")
    note(f"Use the new name in its file{', and in those of ' + ', '.join(dependents) if dependents else ''}.")


@click.command()
@click.argument("names", metavar="[TRIGGER]...", nargs=-1)
def export(names: Sequence[str]) -> None:
    """Print stored triggers as JSON that apply reads back.

    Secure parameters are masked, and applying a masked value keeps the stored one.
    """
    triggers = named(names)
    from windows.models import Graph
    from windows.operations.export import exported

    triggers = triggers or [trigger for trigger in Graph.load().values() if not trigger.archived_at]
    print_json(exported(trigger.pk for trigger in triggers))


@click.command()
@click.argument("names", metavar="TRIGGER...", nargs=-1, required=True)
@yes_option
def delete(names: Sequence[str], yes: bool) -> None:
    """Delete triggers, with all their runs and logs."""
    triggers = named(names)
    from windows import operations

    if with_history := [trigger for trigger in triggers if trigger.has_windows]:
        confirm(f"Delete all runs and logs of {', '.join(map(str, with_history))}, for good?", yes=yes)
    operations.delete([trigger.pk for trigger in triggers], actor(), clock.now())
    for trigger in triggers:
        say(f"Deleted {trigger.name}.")
