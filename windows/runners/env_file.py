"""Reading a pipeline's `env_file` on the worker, without hanging on a pipe or a mount."""

import os
import select
import socket
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from io import StringIO
from pathlib import Path
from threading import Thread
from time import monotonic

from windows.models import Reason
from windows.runners.job import Job, Outcome
from windows.runners.processes import LINUX

MAX_BYTES = 1_000_000
_POLL_SECONDS = 0.1


class EnvFileBlocked(ValueError):
    """The caller gave up before the file had been read."""


def job_secrets(job: Job, deadline: float) -> dict[str, str] | Outcome:
    """The values of the job's env_file, or how the job ended without them. It times out at `deadline`."""
    if not job.pipeline.env_file:
        return {}
    try:
        return read_env_file(job.pipeline.env_file, lambda: bool(job.interruption.outcome) or monotonic() >= deadline)
    except EnvFileBlocked as error:
        job.output.write(f"{error}\n".encode(), final=True)
        return job.interruption.outcome or Outcome.failure(Reason.TIMEOUT, f"{job.timed_out().detail} {error}")
    except ValueError as error:
        return Outcome.failure(Reason.CANNOT_START, str(error))


def read_env_file(path: str, give_up: Callable[[], bool] = lambda: False) -> dict[str, str]:
    """Raises ValueError with the host and the path, and never with the file's contents.

    A named pipe or a hung mount can block the read for good, so `give_up` is asked ten times a second.
    """
    from dotenv.parser import parse_stream

    where = f"Could not start on {socket.gethostname()}: the env_file {path}"
    content: Future[bytes] = Future()
    Thread(target=_read, args=[path, content], name="env_file", daemon=True).start()
    while not wait([content], _POLL_SECONDS).done:
        if give_up() and content.cancel():
            raise EnvFileBlocked(f"{where} was still being read. Check its mount, or what writes to it.")
    try:
        if len(content.result()) > MAX_BYTES:
            raise ValueError(f"{where} is over {MAX_BYTES:,} bytes.")
        text = content.result().decode("utf-8-sig")
    except OSError as error:
        raise ValueError(f"{where} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{where} is not UTF-8. Save it as UTF-8.") from None
    values = {}
    for key, value, original, has_error in parse_stream(StringIO(text, newline=None)):
        if has_error or (key and (value is None or "\0" in key + value)):
            line = original.line + original.string[: -len(original.string.lstrip())].count("\n")
            raise ValueError(f"{where} has a mistake on line {line}. Write NAME=value, and close any quotes.")
        if key and value is not None and not key.startswith("TWMONITOR_"):
            values[key] = value
    return values


def _read(path: str, content: Future[bytes]) -> None:
    try:
        data = _read_unless(content.cancelled, path)
    except (OSError, ValueError) as error:
        if content.set_running_or_notify_cancel():
            content.set_exception(error)
    else:
        if content.set_running_or_notify_cancel():
            content.set_result(data)


def _read_unless(is_abandoned: Callable[[], bool], path: str) -> bytes:
    if not LINUX:  # where polling a named pipe does not tell one that has no writer yet from one that has ended
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    # Without blocking, or a reader that was given up on would take what a pipe's writer meant for the next attempt.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        data = b""
        while len(data) <= MAX_BYTES:
            is_ready = poller.poll(1000 * _POLL_SECONDS)
            if is_abandoned():
                break
            if is_ready:
                with suppress(BlockingIOError):
                    if not (chunk := os.read(descriptor, 1 << 16)):
                        break
                    data += chunk
        return data
    finally:
        os.close(descriptor)
