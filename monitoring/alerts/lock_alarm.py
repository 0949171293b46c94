"""Alerting that SQLite's write lock is stuck. No incident or alert can be stored then, so it is sent directly."""

import fcntl
import logging
import socket
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.db import connection

from monitoring.alerts.destinations import DEFAULT_ROUTE, DeliveryError, Destination
from monitoring.alerts.messages import Message
from monitoring.models import AlertKind
from windows import clock
from windows.engine.write_lock import write_lock_holder
from windows.wording import roughly

log = logging.getLogger(__name__)

TITLE = "The database is locked"


class LockAlarm:
    """Call `look` once a second. Looks are counted, and not time, so that a paused machine raises no alarm."""

    def __init__(self, destinations: Sequence[Destination], console: Callable[[], str], patience_seconds: int) -> None:
        self._destinations = [destination for destination in destinations if DEFAULT_ROUTE in destination.routes]
        self._console, self._patience = console, patience_seconds
        self._looks_held = 0
        self._opening: Message | None = None
        self._unsent: list[tuple[Destination, Message]] = []
        self._turn: IO[str] | None = None

    def look(self, *, has_ticked: bool) -> None:
        """A tick writes, so one since the last look shows that the lock is not stuck."""
        holder = "" if has_ticked else write_lock_holder()
        self._looks_held = self._looks_held + 1 if holder else 0
        if self._looks_held >= self._patience and not self._opening:
            if not self._destinations or self._take_turn():
                self._raise(holder)
        elif self._opening and not holder:
            self._clear(self._opening)
        self._send()
        if self._turn and not self._opening:
            self._turn.close()
            self._turn = None

    def _take_turn(self) -> bool:
        """Of two schedulers side by side, the one that locks this file alerts."""
        file = (Path(connection.settings_dict["NAME"]).resolve().parent / "alarm.lock").open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return False
        self._turn = file
        return True

    def _raise(self, holder: str) -> None:
        length = roughly(timedelta(seconds=self._patience))
        lines = [
            f"{holder} on {socket.gethostname()} has held its write lock for {length}.",
            "Running jobs go on, but nothing starts and no result is recorded.",
            "It needs that process resumed or ended.",
        ]
        log.warning("%s. %s", TITLE, " ".join(lines))
        page = f"twmonitor-locked-{clock.now().timestamp():.0f}"
        self._opening = Message(AlertKind.OPENED, TITLE, lines, f"{self._console()}/", page)
        self._unsent += [(destination, self._opening) for destination in self._destinations]

    def _clear(self, opening: Message) -> None:
        log.warning("The database's write lock is free again.")
        clearing = opening._replace(
            news=AlertKind.CLEARED, title=f"Cleared: {TITLE}", lines=["Its write lock is free."]
        )
        self._unsent += [(destination, clearing) for destination in self._destinations if destination.takes_clearings]
        self._opening = None

    def _send(self) -> None:
        """In order for each destination. What fails is tried again at the next look."""
        waiting, self._unsent = self._unsent, []
        for destination, message in waiting:
            if any(destination is failed for failed, _ in self._unsent) or not _is_sent(destination, message):
                self._unsent.append((destination, message))


def _is_sent(destination: Destination, message: Message) -> bool:
    try:
        destination.send(message)
    except DeliveryError:
        return False
    return True
