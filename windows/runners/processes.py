"""Linux's processes: who descends from whom, whose job each came from, and hiding one. Standard library only."""

import ctypes
import os
import re
import resource
import signal
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress

LINUX = sys.platform == "linux"
_KERNEL_LISTS_CHILDREN = os.access("/proc/thread-self/children", os.F_OK)

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_RLIMIT_LOCKS = 10
_MARK_BITS = (1 << 63) - 1

_ENVIRONMENT_BOUNDS = slice(47, 49)  # env_start and env_end in /proc/PID/stat, counted from after the program's name


def adopt_orphans(*, enabled: bool = True) -> None:
    """Be a subreaper: a descendant whose parent ends becomes this process's child, and not init's."""
    if LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(enabled), 0, 0, 0)


def children(parent: int) -> list[int]:
    """Zombies included. Empty off Linux."""
    try:
        lists = [_read(parent, f"task/{thread}/children") for thread in os.listdir(f"/proc/{parent}/task")]  # noqa: PTH208
    except OSError:
        return []
    if _KERNEL_LISTS_CHILDREN:
        return [int(pid) for listing in lists for pid in listing.split()]
    return [pid for pid in _all_pids() if _stat(pid)[1:2] == [b"%d" % parent]]


def groups_of(roots: Iterable[int]) -> set[int]:
    """The process groups of these processes and all their descendants. No fork outruns a signal to a group."""
    groups, unvisited = set(), list(roots)
    while unvisited:
        pid = unvisited.pop()
        with suppress(OSError):
            groups.add(os.getpgid(pid))
        unvisited += children(pid)
    return groups - {os.getpgrp()}


def groups_below(subreaper: int) -> set[int]:
    """The groups of all its descendants. A walk misses one whose parent ends meanwhile, and the next finds it."""
    groups = groups_of(children(subreaper))
    for _ in range(5):  # a job may make new groups without end
        if not (missed := groups_of(children(subreaper)) - groups):
            break
        groups |= missed
    return groups


def signal_groups(groups: Iterable[int], number: int) -> None:
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


def mark_with_lease(lease: int) -> None:
    """Mark this process, and all that descend from it from now on.

    The mark is the soft limit on file locks, which Linux has not enforced since 2.4. Unlike a variable it survives
    `env -i` and a new process title, and it can be read on the processes of every user.
    """
    if LINUX:
        with suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (lease & _MARK_BITS, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def is_marked(pid: int, lease: int, run_ids: Collection[str]) -> bool:
    """Whether it bears the lease's mark, or has one of these runs as its TW_RUN_ID."""
    if re.search(rb"^Max file locks +%d " % (lease & _MARK_BITS), _read(pid, "limits"), re.MULTILINE):
        return True
    variables = _read(pid, "environ").split(b"\0")
    return any(f"TW_RUN_ID={run_id}".encode() in variables for run_id in run_ids)


def sees_every_process() -> bool:
    """Of this PID namespace. Not so off Linux or under `hidepid`, which hides even the same user's workers."""
    return bool(_read(1, "limits"))


def any_process_remains(lease: int, run_ids: Collection[str]) -> bool:
    """Whether the guardian or any process of the jobs of a dead worker may still be running.

    It sees this PID namespace alone. Where it cannot see all of that, the answer is yes.
    """
    if not sees_every_process():
        return True
    # Twice, as a process may fork and end between the listing and its turn.
    return any(is_marked(pid, lease, run_ids) and not is_zombie(pid) for _ in range(2) for pid in _all_pids())


def kill_marked(lease: int) -> bool:
    """Kill every process that bears the lease's mark, and say whether there was any."""
    marked = [pid for pid in _all_pids() if is_marked(pid, lease, []) and not is_zombie(pid)]
    signal_groups(groups_of(marked), signal.SIGKILL)
    return bool(marked)


def start_time(pid: int) -> int | None:
    """In clock ticks since the boot, which tells it from a later process with its pid. None if it has ended."""
    fields = _stat(pid)
    return int(fields[19]) if fields and not is_zombie(pid) else None


def is_stopped(pid: int) -> bool:
    return _stat(pid)[:1] == [b"T"]


def is_zombie(pid: int) -> bool:
    # A process whose first thread has ended shows Z while its other threads run on, so count those too.
    fields = _stat(pid)
    return bool(fields) and fields[0] == b"Z" and int(fields[17]) <= 1


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]  # noqa: PTH208


def _stat(pid: int) -> list[bytes]:
    """The fields after the program's name: state, parent and so on."""
    return _read(pid, "stat").rpartition(b")")[2].split()


def _read(pid: int, name: str) -> bytes:
    # Not pathlib, whose imports every subreaper would carry.
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:  # noqa: PTH123
        return file.read()
    return b""


def hide_process() -> None:
    """Keep jobs, which run as the same user, out of this process's /proc entry.

    Call it before any thread starts. It holds for forks of this process, and not for the programs that it runs.
    """
    if not LINUX:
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
