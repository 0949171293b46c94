"""Telling other processes' workers, through Redis, that runs are queued.

Each worker also looks for itself once a second, so a wake-up that is lost, late or repeated harms nothing.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from time import sleep
from uuid import uuid4

from redis import Redis, RedisError

log = logging.getLogger(__name__)

ANSWER_SECONDS = 2
RETRY_SECONDS = 1


class WakeUps:
    """Publishing stores nothing, so it works on a Redis that is read-only or full."""

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(
            url, socket_timeout=ANSWER_SECONDS, socket_connect_timeout=ANSWER_SECONDS, retry=None
        )
        # All the databases of a server share its channels.
        self._channel = f"twmonitor.wake.{self._redis.get_connection_kwargs().get('db', 0)}"
        self._sender = uuid4().hex.encode()
        self._wanted = Event()
        self.is_away = False

    def send(self) -> None:
        """It never waits for Redis."""
        self._wanted.set()

    def publish_forever(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            if not self.is_away:
                with suppress(RedisError):  # the listener reports an outage
                    self._redis.publish(self._channel, self._sender)

    def listen_forever(self, on_wake: Callable[[], None]) -> None:
        while True:
            try:
                self._listen(on_wake)
            except Exception as error:  # an option in the URL that the client does not know is a TypeError
                if not self.is_away:
                    log.warning("Redis cannot be reached, so jobs may start a second later until it is back: %s", error)
                self.is_away = True
                self._redis.connection_pool.disconnect(inuse_connections=False)  # the publisher's is as dead
                sleep(RETRY_SECONDS)

    def _listen(self, on_wake: Callable[[], None]) -> None:
        with self._redis.pubsub() as subscription:
            subscription.subscribe(self._channel)
            is_answer_due = True
            while True:
                if message := subscription.get_message(timeout=ANSWER_SECONDS):
                    if self.is_away:
                        log.warning("Redis is back.")
                    self.is_away = is_answer_due = False
                    if message["type"] == "message" and message["data"] != self._sender:
                        on_wake()
                elif is_answer_due:
                    raise RedisError(f"No answer in {ANSWER_SECONDS} seconds.")
                else:
                    subscription.ping()
                    is_answer_due = True
