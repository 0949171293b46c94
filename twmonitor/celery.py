"""The Celery app: beat sends a tick, and the same process consumes it, through a broker in memory."""

from collections.abc import Callable
from datetime import UTC, datetime
from time import monotonic

from celery import Celery, beat, schedules
from celery.worker import WorkController

TICK_SECONDS = 0.5

_handlers: dict[str, Callable[[], None]] = {}


def _monotonic_now() -> datetime:
    """By the wall clock, a step back would stop the ticks for as long as the step."""
    return datetime.fromtimestamp(monotonic(), UTC)


app = Celery("twmonitor", fixups=[], set_as_current=False)
app.conf.update(
    # These two win over CELERY_BROKER_URL, which may be meant for somebody's jobs.
    broker_read_url="memory://",
    broker_write_url="memory://",
    broker_transport_options={"polling_interval": 0.1},
    task_ignore_result=True,
    result_expires=None,  # or beat schedules a clean-up, by the wall clock
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    beat_schedule={"tick": {"task": "tick", "schedule": schedules.schedule(TICK_SECONDS, nowfun=_monotonic_now)}},
)


@app.task(name="tick")
def tick() -> None:
    _handlers["tick"]()


def send_ticks() -> None:
    """Runs for as long as the process."""
    beat.Service(app, scheduler_cls=_Beat).start()


def consume_ticks(on_tick: Callable[[], None]) -> None:
    """Runs for as long as the process. The first tick is at once."""
    _handlers["tick"] = on_tick
    WorkController(
        app=app,
        pool_cls="solo",
        ready_callback=lambda _consumer: on_tick(),
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    ).start()


class _Beat(beat.Scheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery wakes 10 ms early and spins until it is time, which at this rate is 2% of a core."""
        return n
