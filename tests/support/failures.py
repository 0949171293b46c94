"""Windows that fail with a log, for the `world` fixture."""

from windows.engine.attempts import save_output
from windows.models import Reason
from windows.runners.job import Outcome


def fail_next(world, *writes, code=1):
    """The next job writes these, each stored by itself, and exits with `code`."""
    job = world.claim()
    for text in writes:
        job.output.write(text.encode())
        job.output.mark_saved(save_output(job))
    world.finish(job, Outcome.failure(Reason.EXIT_CODE, f"The job exited with code {code}."))
