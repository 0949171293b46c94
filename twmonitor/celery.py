"""The Celery app. Its two messages say "tick" and "there is work", and nothing else, so any may be lost or repeated.

Both are broadcasts, which Redis does not keep: no backlog builds up while their consumers are down.
"""

import logging
from collections.abc import Callable
from threading import Thread
from typing import Any

from celery import Celery, beat
from celery.worker import WorkController, consumer
from kombu import Connection
from kombu.common import Broadcast

from twmonitor import environment

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
QUEUES = {name: Broadcast(f"twmonitor.{name}") for name in ("tick", "wake")}

# What this process does about each message. See `listen`.
_handlers: dict[str, Callable[[], None]] = {}


def _route(name: str) -> dict[str, Any]:
    # On Redis a broadcast is silently dropped unless its publisher has declared the exchange.
    return {"queue": QUEUES[name], "declare": [QUEUES[name].exchange]}


app = Celery("twmonitor", fixups=[], set_as_current=False)
app.conf.update(
    # These two win over CELERY_BROKER_URL, which may be meant for somebody's jobs.
    broker_read_url=environment.broker_url(),
    broker_write_url=environment.broker_url(),
    broker_transport_options={
        "polling_interval": 0.1,
        "ack_emulation": False,  # a lost message needs no redelivery, so Redis keeps no copy
        "max_retries": 0,
        "socket_timeout": 5,
        "socket_connect_timeout": 2,
    },
    task_queues=list(QUEUES.values()),
    task_ignore_result=True,
    task_publish_retry=False,
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_schedule={"tick": {"task": "tick", "schedule": TICK_SECONDS, "options": _route("tick")}},
)


@app.task(name="tick")
def tick() -> None:
    _handlers["tick"]()


@app.task(name="wake")
def wake() -> None:
    _handlers["wake"]()


def wake_workers() -> None:
    wake.apply_async(**_route("wake"))


def listen(handlers: dict[str, Callable[[], None]]) -> None:
    """Consume the messages named, on a thread that lasts as long as the process. A scheduler also starts beat."""

    def begin(_consumer: object) -> None:
        for handler in handlers.values():
            handler()

    _handlers.update(handlers)
    controller = WorkController(
        app=app,
        queues=[QUEUES[name].name for name in handlers],
        pool_cls="solo",
        consumer_cls=_Consumer,
        ready_callback=begin,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    Thread(target=controller.start, name="consumer", daemon=True).start()
    if "tick" in handlers:
        Thread(target=beat.Service(app, scheduler_cls=_Beat).start, name="beat", daemon=True).start()


class _Consumer(consumer.Consumer):
    def ensure_connected(self, conn: Connection) -> Connection:
        """Celery's own waits grow to 30 seconds, which would all be added to an outage."""
        was_away = False

        def report(error: Exception, _interval: float) -> None:
            nonlocal was_away
            if not was_away:
                log.warning("Redis cannot be reached, so no new work begins until it is back: %s", error)
            was_away = True

        conn.ensure_connection(report, interval_start=1, interval_step=0, interval_max=1)
        if was_away:
            log.warning("Redis is back.")
        return conn


class _Beat(beat.Scheduler):
    def _ensure_connected(self) -> Connection:
        """A tick that cannot be sent is dropped, and the next one tries again."""
        return self.connection

    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery wakes 10 ms early and spins until it is time, which at this rate is 2% of a core."""
        return n
