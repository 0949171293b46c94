"""The one clock that every stored time is read from. It is the machine's, until it is set from PostgreSQL's."""

import time
from datetime import UTC, datetime, timedelta

# Clocks that are this close agree.
TOLERANCE = timedelta(seconds=5)

_zero: datetime | None = None  # the time at which `uptime` was 0


def uptime() -> timedelta:
    """Nobody can set it. On Linux it runs on while the machine is suspended."""
    return timedelta(seconds=time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)))


def machine_now() -> datetime:
    return datetime.now(UTC)


def now() -> datetime:
    return machine_now() if _zero is None else _zero + uptime()


def is_detached() -> bool:
    return _zero is not None


def detach() -> None:
    """From here it runs by `uptime`, so a step of the machine's clock does not move it."""
    global _zero
    _zero = machine_now() - uptime()


def shift(by: timedelta) -> None:
    global _zero
    _zero = _zero and _zero + by
