import click

from twmonitor.cli.terminal import actor, confirm, connect, note, say
from windows import clock
from windows.timing import format_time
from windows.wording import counted


@click.command("give-up")
@click.argument("worker", metavar="HOST:PID")
@click.option("--machine-is-off", is_flag=True, help="State that its machine is off, in place of being asked.")
def give_up(worker: str, machine_is_off: bool) -> None:
    """End a silent worker's lease now, so that its jobs can be retried.

    If its machine is in fact on, a job may then run twice at once. `twmonitor status` names the silent workers.
    """
    connect()
    from windows.operations import giving_up

    for attempt in giving_up.plan_give_up(worker):
        note(f"It was running {attempt.window.trigger.name} {format_time(attempt.window.start)}.")
    question = f"Is the machine of {worker} off? If it is not, a job may run twice at once."
    confirm(question, yes=machine_is_off, flag="--machine-is-off")
    lost = giving_up.give_up(worker, actor(), clock.now())
    say(f"Gave up worker {worker}, with {counted(lost, 'running job')}.")
