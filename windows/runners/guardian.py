"""The process that spawns a worker's jobs, and sees to it that none outlives the worker or its lease.

It runs as a script on the standard library alone, in a session of its own, and never waits on the worker. Standard
input is a socket of fixed-size MESSAGEs. A spawn message carries two descriptors: the job's output, and a control
socket. There the worker sends one line of JSON, and shuts its side down to have the job stopped; the guardian answers
with a line for the process id and, when every process of the job is gone, a line for how it ended.
"""

import ctypes
import fcntl
import json
import os
import selectors
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

MESSAGE = struct.Struct("=cqd")  # kind, lease, monotonic deadline
SPAWN, RENEW, PULSE = b"s", b"r", b"p"

GRACE = 10.0  # seconds from SIGTERM to SIGKILL
LINGER = 0.5  # seconds that children get to finish writing after the job's own process has exited
PR_SET_CHILD_SUBREAPER = 36
LINUX = sys.platform == "linux"


class Job:
    def __init__(self, lease: int, control: socket.socket, output: int) -> None:
        self.lease, self.control, self.output = lease, control, output
        self.request = b""
        self.process: subprocess.Popen[bytes] | None = None
        self.marker = b""
        self.lifeline = -1
        self.result: dict[str, Any] = {}
        self.terminate_at = self.kill_at = inf

    def spawn(self) -> None:
        request = json.loads(self.request)
        environment = {name: value for name, value in BASE_ENVIRONMENT.items() if name not in request["unset"]}
        self.marker = f"TW_RUN_ID={request['environment']['TW_RUN_ID']}".encode()
        held, self.lifeline = os.pipe()
        try:
            self.process = subprocess.Popen(
                request["command"],
                cwd=request["workdir"],
                env=environment | request["environment"],
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                pass_fds=[held],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self.result = {"error": getattr(error, "strerror", str(error)), "path": getattr(error, "filename", None)}
        else:
            if LINUX:
                # If this process is killed too, its end of the pipe closes and the kernel itself kills the job's group.
                fcntl.fcntl(held, fcntl.F_SETOWN, -self.process.pid)
                fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(held, fcntl.F_SETFL, os.O_ASYNC)
            self.say({"pid": self.process.pid})
        finally:
            os.close(held)

    def stop(self, verdict: str, grace: float) -> None:
        self.result = self.result or {verdict: True}
        self.kill_at = min(self.kill_at, monotonic() + grace)
        self.terminate_at = min(self.terminate_at, monotonic())

    def send(self, number: int, adopted: list[int]) -> bool:
        """Signal every process of the job, and say whether there is any."""
        if self.process is None:
            return False
        found = False
        for target in (-self.process.pid, *(pid for pid in adopted if self.owns(pid, self.process.pid))):
            try:
                os.kill(target, number)
                found = True
            except PermissionError:
                found = True
            except ProcessLookupError:
                pass
        return found

    def owns(self, pid: int, session: int) -> bool:
        """Whether an orphan that has left the job's process group, as a daemon does, came from this job."""
        try:
            return os.getsid(pid) == session or self.marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            return False

    def say(self, message: dict[str, Any]) -> None:
        with suppress(OSError):
            self.control.send(json.dumps(message).encode() + b"\n")


class Guardian:
    def __init__(self, frozen_after: float) -> None:
        self.frozen_after = frozen_after
        self.worker_pid = os.getppid()
        self.worker_is_gone = False
        self.heard_at = monotonic()
        self.lease, self.deadline = 0, -inf
        self.jobs: list[Job] = []
        self.channel = socket.socket(fileno=0)
        self.signals, self.signals_in = socket.socketpair()
        self.selector = selectors.DefaultSelector()

    def run(self) -> None:
        if LINUX:
            # Orphans become this process's children, so that it can find them, and no zombie keeps a group alive.
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.signals_in.setblocking(False)
        signal.set_wakeup_fd(self.signals_in.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)  # not SIG_IGN, which jobs would inherit
        self.selector.register(self.channel, selectors.EVENT_READ)
        self.selector.register(self.signals, selectors.EVENT_READ)
        while self.jobs or not self.worker_is_gone:
            self.step()

    def step(self) -> None:
        began = monotonic()
        for key, _ in self.selector.select(0.05 if self.jobs else 0.5):
            if key.fileobj is self.channel:
                self.read_channel()
            elif key.fileobj is self.signals:
                self.signals.recv(4096)
            else:
                self.read_control(key.data)
        if monotonic() - began > 1:
            self.heard_at = monotonic()  # this process was paused as well, so the silence proves nothing
        if monotonic() - self.heard_at > self.frozen_after and os.getppid() == self.worker_pid:
            os.kill(self.worker_pid, signal.SIGKILL)
        self.reap()
        for job in list(self.jobs):
            if self.has_lost_lease(job):
                job.stop("lost", 0)
            if job.result:
                self.wind_down(job)

    def has_lost_lease(self, job: Job) -> bool:
        return self.worker_is_gone or job.lease != self.lease or monotonic() > self.deadline

    def read_channel(self) -> None:
        data, descriptors, _, _ = socket.recv_fds(self.channel, MESSAGE.size, 2)
        if not data:
            self.worker_is_gone = True
            self.selector.unregister(self.channel)
            return
        self.heard_at = monotonic()
        kind, lease, deadline = MESSAGE.unpack(data)
        if kind == RENEW:
            self.lease, self.deadline = lease, deadline
        elif kind == SPAWN:
            job = Job(lease, socket.socket(fileno=descriptors[0]), descriptors[1])
            job.control.setblocking(False)
            self.jobs.append(job)
            self.selector.register(job.control, selectors.EVENT_READ, job)

    def read_control(self, job: Job) -> None:
        data = b""
        with suppress(ConnectionError):
            data = job.control.recv(1 << 16)
        job.request += data
        if not data:
            self.selector.unregister(job.control)
            job.stop("stopped", GRACE)
        elif data.endswith(b"\n") and not self.has_lost_lease(job):
            job.spawn()

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for job in self.jobs:
                    if job.process and job.process.pid == ended[0]:
                        job.process.returncode = code = os.waitstatus_to_exitcode(ended[1])
                        if not job.result:
                            job.result = {"code": code}
                            job.terminate_at, job.kill_at = monotonic() + LINGER, monotonic() + LINGER + GRACE

    def wind_down(self, job: Job) -> None:
        number = 0
        if monotonic() >= job.kill_at:
            number = signal.SIGKILL
        elif monotonic() >= job.terminate_at:
            number, job.terminate_at = signal.SIGTERM, inf
        if job.send(number, self.adopted()):
            return
        job.say(job.result | {"started": job.process is not None})
        self.jobs.remove(job)
        with suppress(KeyError):
            self.selector.unregister(job.control)
        job.control.close()
        os.close(job.output)
        if job.lifeline >= 0:
            os.close(job.lifeline)

    def adopted(self) -> list[int]:
        leaders = {job.process.pid for job in self.jobs if job.process}
        try:
            return [pid for pid in map(int, CHILDREN.read_bytes().split()) if pid not in leaders]
        except FileNotFoundError:
            return []


BASE_ENVIRONMENT = dict(os.environ)
CHILDREN = Path(f"/proc/self/task/{os.getpid()}/children")

if __name__ == "__main__":
    Guardian(frozen_after=float(sys.argv[1])).run()
