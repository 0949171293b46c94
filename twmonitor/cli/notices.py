"""Notes after a command that has yet to take effect, as when no scheduler is running."""

from twmonitor.cli.terminal import note
from windows.wording import counted


def note_if_idle() -> None:
    from windows.models import Scheduler

    if not Scheduler.live().exists():
        note("No scheduler is running. `twmonitor up` or `twmonitor drain` runs what is due.")


def note_ending_jobs() -> None:
    from windows.models import Status, Window

    if ending := Window.objects.with_status(Status.RUNNING).filter(cancelling=True).count():
        note(f"Ending {counted(ending, 'job')}. A window stays running until its job is gone.")
