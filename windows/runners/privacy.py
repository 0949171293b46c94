"""Keeping jobs, which run as the same user, out of a process's /proc entry. Standard library only."""

import ctypes
import os
import sys
from contextlib import suppress

_PR_SET_DUMPABLE = 4
_ENVIRONMENT_BOUNDS = slice(47, 49)  # env_start and env_end in /proc/PID/stat, counted from after the program's name


def hide_process() -> None:
    """Call it before any thread starts. It holds for forks of this process, and not for the programs that it runs."""
    if sys.platform != "linux":
        return
    _erase_first_environment()
    # The kernel then refuses environ, mem, fd and ptrace to all but root.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def _erase_first_environment() -> None:
    """/proc shows the block that the process was started with, to a job that runs as root too."""
    with suppress(OSError, ValueError), open("/proc/self/stat", "rb") as file:  # noqa: PTH123
        start, end = map(int, file.read().rpartition(b")")[2].split()[_ENVIRONMENT_BOUNDS])
        for name, value in os.environb.items():
            os.putenv(name, value)  # a copy elsewhere, for libpq and for child processes
        ctypes.memset(start, 0, end - start)
