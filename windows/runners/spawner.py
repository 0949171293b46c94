import socket
import subprocess
import sys
from collections.abc import Mapping
from math import inf
from threading import Lock

from windows.runners import guardian
from windows.runners.guardian import MESSAGE, PULSE, RENEW, SPAWN


class Spawner:
    """The worker's end of the line to its guardian. It starts the guardian, and another if that one dies."""

    def __init__(self, environment: Mapping[str, str], frozen_after: float = inf) -> None:
        """Jobs inherit `environment`. The guardian kills this process if it is silent for `frozen_after` seconds."""
        self._environment = environment
        self._frozen_after = frozen_after
        self._lock = Lock()
        self._renewal = MESSAGE.pack(RENEW, 0, -inf)
        self._start()

    def renew(self, lease: int, deadline: float) -> None:
        """Let the jobs of this lease, and no others, live until `deadline` on the monotonic clock."""
        self._renewal = MESSAGE.pack(RENEW, lease, deadline)
        self._send(self._renewal)

    def pulse(self) -> None:
        self._send(MESSAGE.pack(PULSE, 0, 0))

    def spawn(self, lease: int, control: int, output: int) -> None:
        self._send(MESSAGE.pack(SPAWN, lease, 0), control, output)

    def close(self) -> None:
        with self._lock:
            self._channel.close()
            self._process.wait()

    def _start(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", guardian.__file__, str(self._frozen_after)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=self._environment,
                start_new_session=True,
            )
        self._channel.sendall(self._renewal)

    def _send(self, message: bytes, *descriptors: int) -> None:
        with self._lock:
            try:
                socket.send_fds(self._channel, [message], descriptors)
            except ConnectionError:
                self._channel.close()
                self._process.wait()
                self._start()
                socket.send_fds(self._channel, [message], descriptors)
