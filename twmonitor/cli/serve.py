"""The commands that run the product: `up`, `web`, `scheduler`, `worker` and `drain`."""

import sys

import click

from twmonitor import environment, links
from twmonitor.cli.shutdown import Shutdown
from twmonitor.cli.terminal import connect, note, say
from windows import clock
from windows.names import DEFAULT_QUEUE, name_key
from windows.refusal import Refusal
from windows.wording import counted

ALERTS_OFF = "Alerts are off, so nobody is told of an incident. Set TWMONITOR_ALERT_URLS where the scheduler runs."

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
port_option = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
slots_option = click.option(
    "--slots", type=click.IntRange(1, 1000), default=8, show_default=True, help="How many jobs to run at once."
)
queues_option = click.option(
    "--queue",
    "queues",
    multiple=True,
    default=[DEFAULT_QUEUE],
    show_default=True,
    callback=lambda _context, _option, names: sorted({name_key(part) for name in names for part in name.split(",")}),
    help="Run only the pipelines of this queue. May be repeated.",
)
stop_timeout_option = click.option(
    "--stop-timeout",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="When told to stop, end the jobs that are still running after this long.  [default: wait for them]",
)


@click.command()
@click.option("--demo", is_flag=True, help="Run a sample project, in a home of its own.")
@host_option
@port_option
@slots_option
@queues_option
@stop_timeout_option
def up(demo: bool, host: str, port: int, slots: int, queues: list[str], stop_timeout: float | None) -> None:
    """Run the console, the scheduler and a worker together."""
    from twmonitor import demo as sample
    from twmonitor.services import web

    listener = web.listen(host, port)
    url = web.address(listener)
    shell_line = sample.use_demo_home() if demo else None
    connect()
    console = web.ConsoleProcess(listener)
    shutdown = Shutdown()
    try:
        from monitoring.accounts.users import has_users
        from twmonitor.services.engine import Engine

        if demo:
            sample.set_up_demo()
        # A line for each job would scroll the first sign-in link off the screen.
        engine = Engine(scheduler=True, slots=slots, queues=queues, quiet=sys.stderr.isatty() and not has_users())
        _announce(url, first_user="demo" if demo else "admin")
        if shell_line:
            say("To use the command line on the demo, paste this into another terminal:")
            say(f"  {shell_line}")
        elif engine.ticker and not engine.ticker.sends_alerts:
            note(ALERTS_OFF)
        note("Ctrl-C stops it.")
        shutdown.wait(lambda: console.has_ended or bool(engine.failure()), 1)
        console_ended = console.has_ended
        console.stop()  # so that the next `up` can have the port while this one waits for its jobs
        shutdown.stop(engine, stop_timeout)
    finally:
        console.close()
    if console_ended:
        raise Refusal("The console's process ended, so the rest has stopped too.")


@click.command()
@host_option
@port_option
@click.option("--processes", type=click.IntRange(1, 64), default=2, show_default=True)
def web(host: str, port: int, processes: int) -> None:
    """Run the console alone."""
    from twmonitor.services import web

    listener = web.listen(host, port)
    connect()
    links.remember_console(web.address(listener))
    note(f"The console is at {environment.text('BASE_URL') or web.address(listener)}")
    web.Console(listener, processes).run()


@click.command()
def scheduler() -> None:
    """Run the scheduler alone."""
    _run_part("The scheduler is running.", scheduler=True, slots=0, queues=[], stop_timeout=None)


@click.command()
@slots_option
@queues_option
@stop_timeout_option
def worker(slots: int, queues: list[str], stop_timeout: float | None) -> None:
    """Run a worker alone."""
    greeting = f"The worker is running, with {counted(slots, 'slot')} for the queue {' and '.join(queues)}."
    _run_part(greeting, scheduler=False, slots=slots, queues=queues, stop_timeout=stop_timeout)


@click.command()
@slots_option
@queues_option
@stop_timeout_option
def drain(slots: int, queues: list[str], stop_timeout: float | None) -> None:
    """Run all that can run now, then exit: 0 only if every due window succeeded."""
    connect()
    from twmonitor.cli.progress import DrainProgress
    from twmonitor.services.engine import Engine
    from windows.engine.consistency import check_consistency

    check_consistency(clock.now())  # a drain may be over before its scheduler's first check
    shutdown = Shutdown()
    with DrainProgress() as backlog:
        engine = Engine(scheduler=True, slots=slots, queues=queues, quiet=True, is_drain=True)
        drained = shutdown.wait(lambda: backlog.is_drained(engine) or bool(engine.failure()), 0.05)
    shutdown.stop(engine, stop_timeout)
    if not drained:
        raise Refusal("Stopped before all had run.")
    if left := backlog.unsucceeded():
        summary = ", ".join(f"{count:,} {status}" for status, count in left.items())
        raise Refusal(f"Nothing more can run, and not every due window succeeded: {summary}. See `twmonitor status`.")
    say("Every due window has succeeded.")


def _run_part(greeting: str, *, scheduler: bool, slots: int, queues: list[str], stop_timeout: float | None) -> None:
    # On a machine that lacks its settings, it would make a database of its own and look well.
    if not (environment.has_database() or environment.broker_url()):
        raise Refusal(
            "There is no database here to share with the other parts. "
            "Set TWMONITOR_DATABASE_URL, or run them together with `twmonitor up`."
        )
    connect()
    from twmonitor.services.engine import Engine

    shutdown = Shutdown()
    engine = Engine(scheduler=scheduler, slots=slots, queues=queues)
    note(greeting)
    if engine.ticker and not engine.ticker.sends_alerts:
        note(ALERTS_OFF)
    shutdown.wait(lambda: bool(engine.failure()), 1)
    shutdown.stop(engine, stop_timeout)


def _announce(url: str, first_user: str) -> None:
    from monitoring.accounts import users
    from monitoring.models import Role

    links.remember_console(url)
    if users.has_users():
        say(f"The console is at {environment.text('BASE_URL', url)}")
        return
    users.add_user(first_user, Role.ADMIN)
    say(f"Open this link to sign in. It works once, and `twmonitor user link {first_user}` makes another:")
    say(f"  {links.sign_in_link(first_user)}")
