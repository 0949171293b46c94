import click

from twmonitor.cli.terminal import connect, say
from windows.refusal import Refusal
from windows.wording import counted


@click.command()
@click.argument("pipelines", nargs=-1, metavar="[PIPELINE]...")
def check(pipelines: tuple[str, ...]) -> None:
    """Check the connection to Data Factory, and that it has each pipeline. Starts nothing."""
    connect()
    from windows.operations.factory_check import check_factories

    problems = 0
    for factory, pipeline, problem in check_factories(pipelines):
        if pipeline:
            say(f"  {pipeline}: {problem or 'found'}")
        else:
            say(f"Factory {factory}: {problem or 'signed in, and found'}")
        problems += bool(problem)
    if problems:
        raise Refusal(f"Found {counted(problems, 'problem')}.")
