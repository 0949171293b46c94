import click

from twmonitor.cli.serve import queues_option, slots_option, stop_timeout_option
from twmonitor.cli.shutdown import Shutdown
from twmonitor.cli.terminal import connect, say
from windows import clock
from windows.refusal import Refusal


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
