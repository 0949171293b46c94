"""A child of the guardian that runs one job after another. While a job runs, every descendant of it is that job's.

On the control socket the worker sends a line of JSON, with the descriptor for the job's output, and shuts its side down
to have the job stopped. When every process of the job is gone, the subreaper answers with a line for how it ended.
An earlier line names any that SIGKILL does not end. Off Linux nothing adopts orphans, so a job is its process group,
and the first line gives that group's id.
"""

import fcntl
import json
import os
import select
import signal
import socket
import subprocess
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from windows.runners.processes import LINUX, adopt_orphans, children, groups_below, signal_groups

GRACE = 10.0  # seconds from SIGTERM to SIGKILL
LINGER = 0.5  # seconds that children get to finish writing after the job's own process has exited
DYING = 1.0  # seconds after SIGKILL from which a process is worth a mention


def say(control: socket.socket, **message: Any) -> None:
    with suppress(OSError):
        control.send(json.dumps(message).encode() + b"\n")


def wake_on_signals() -> int:
    """A descriptor that becomes readable whenever a signal is caught."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    return read_end


class Subreaper:
    def __init__(self, control: socket.socket, permit: socket.socket, environment: dict[str, str]) -> None:
        """Jobs may live until `permit` closes. A byte before that means a lost lease, and none a dead guardian."""
        adopt_orphans()
        self.control, self.permit, self.environment = control, permit, environment
        self.signals = wake_on_signals()
        self.poller = select.poll()
        for source in (control, permit, self.signals):
            self.poller.register(source, select.POLLIN)
        self.is_reusable = True
        self.result: dict[str, Any] = {}
        self.terminate_at = self.kill_at = inf

    def run(self) -> None:
        while self.is_reusable:
            self.result, self.terminate_at, self.kill_at = {}, inf, inf
            if request := self.read_request():
                self.run_job(*request)
            say(self.control, **self.result, started=request is not None, reusable=self.is_reusable)

    def read_request(self) -> tuple[dict[str, Any], int] | None:
        text, descriptors = b"", list[int]()
        while not text.endswith(b"\n"):
            data, received = self.listen(None)
            if self.result:
                return None
            text += data
            descriptors += received
        return json.loads(text), descriptors[0]

    def run_job(self, request: dict[str, Any], output: int) -> None:
        environment = {name: value for name, value in self.environment.items() if name not in request["unset"]}
        held, lifeline = os.pipe()
        try:
            process = subprocess.Popen(
                request["command"],
                cwd=request["workdir"],
                env=environment | request["environment"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[held],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self.result = {"error": getattr(error, "strerror", str(error)), "path": getattr(error, "filename", None)}
        else:
            if LINUX:
                # If this process is killed, its end of the pipe closes and the kernel itself kills the job's group.
                fcntl.fcntl(held, fcntl.F_SETOWN, -process.pid)
                fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(held, fcntl.F_SETFL, os.O_ASYNC)
            else:
                say(self.control, pid=process.pid)
            self.follow(process)
        finally:
            for descriptor in (output, lifeline, held):
                os.close(descriptor)

    def follow(self, process: subprocess.Popen[bytes]) -> None:
        self.listen(None)
        has_told = False
        while self.reap(process) or (not LINUX and _group_exists(process.pid)):
            if monotonic() >= min(self.terminate_at, self.kill_at):
                groups = groups_below(os.getpid()) if LINUX else [process.pid]
                signal_groups(groups, signal.SIGKILL if monotonic() >= self.kill_at else signal.SIGTERM)
                signal_groups(groups, signal.SIGCONT)  # one that is stopped could not act on SIGTERM
                self.terminate_at = inf
                self.result["left_running"] = "code" in self.result
            if monotonic() >= self.kill_at + DYING and not has_told:
                say(self.control, survivors=children(os.getpid()) or [process.pid])
                has_told = True
            self.listen(50 if self.result else None)

    def reap(self, process: subprocess.Popen[bytes]) -> bool:
        """Collect the children that have ended, and say whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == process.pid:
                    process.returncode = os.waitstatus_to_exitcode(ended[1])
                    if not self.result:
                        self.result = {"code": process.returncode}
                        self.terminate_at, self.kill_at = monotonic() + LINGER, monotonic() + LINGER + GRACE
        except ChildProcessError:
            return False
        return True

    def listen(self, milliseconds: int | None) -> tuple[bytes, list[int]]:
        """Wait for a signal, the worker or the guardian. Returns whatever the worker sent."""
        data, descriptors = b"", list[int]()
        ready = dict(self.poller.poll(milliseconds))
        if self.signals in ready:
            os.read(self.signals, 4096)
        if self.control.fileno() in ready:
            with suppress(ConnectionError):
                data, descriptors, _, _ = socket.recv_fds(self.control, 1 << 16, 1)
            if not data:
                self.stop(self.control, "stopped", GRACE)
        if self.permit.fileno() in ready:
            self.stop(self.permit, "lost" if self.permit.recv(1, socket.MSG_PEEK) else "guardian_died", 0)
        return data, descriptors

    def stop(self, source: socket.socket, verdict: str, grace: float) -> None:
        self.poller.unregister(source)
        self.is_reusable = False
        self.result = self.result or {verdict: True}
        self.kill_at = min(self.kill_at, monotonic() + grace)
        self.terminate_at = min(self.terminate_at, monotonic())


def _group_exists(group: int) -> bool:
    try:
        with suppress(PermissionError):
            os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True
