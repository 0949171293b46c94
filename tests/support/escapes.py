"""A job whose processes leave its process group in each of the usual ways."""

import psutil

from tests.support.waiting import wait_until

HIDDEN = "setsid env -i"
WRAPPERS = {"plain": "", "timeout": "timeout 600", "daemon": "setsid -f", "hidden": f"setsid -f {HIDDEN}"}
_SCRIPT = 'trap "echo $0 >> termed; exit" TERM; sleep 600 & echo $$ > $0.pid; wait'
ESCAPES = "".join(f"{wrapper} sh -c '{_SCRIPT}' {name} & " for name, wrapper in WRAPPERS.items()) + "wait"


def escaped(folder):
    """The pid under each wrapper, once all are running."""
    paths = [folder / f"{name}.pid" for name in WRAPPERS]
    return [int(wait_until(lambda path=path: path.exists() and path.read_text())) for path in paths]


def kill_together(processes):
    """Name parents first. They are killed last, since the kernel may wake the stopped children of one that dies."""
    for process in processes:
        process.suspend()
    wait_until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes))
    for process in reversed(processes):
        process.kill()
