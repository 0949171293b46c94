import pytest

from tests.support.product import PYTHON, Spawned
from tests.support.waiting import wait_until


class Gate:
    """A job that says it has begun, with its own process id and a child's, then waits until the test lets it end."""

    command = (
        'sleep 600 & echo $$ $! > "began.tmp$$"; mv "began.tmp$$" "began-$TW_ATTEMPT"; '
        "until [ -e open ]; do sleep 0.02; done; kill $!; echo finished"
    )

    def __init__(self, folder):
        self.folder = folder

    def pids(self, attempt=1):
        path = self.folder / f"began-{attempt}"
        wait_until(path.exists, what=f"attempt {attempt} to begin")
        return [int(pid) for pid in path.read_text().split()]

    def open(self):
        (self.folder / "open").touch()


@pytest.fixture
def gate(product):
    return Gate(product.folder)


_ALTERED = """
import itertools, os, sys, time
import twmonitor.boot, twmonitor.cli.shutdown
twmonitor.boot.boot()
import twmonitor.services.engine, windows.engine.worker_pool
exec(sys.argv.pop(1))
twmonitor.cli.main(prog_name="twmonitor")
"""


@pytest.fixture
def altered(product):
    """Like `product.spawn`, but some Python runs first, to put a fault in or to shorten a long wait."""

    def spawn(change, *arguments):
        command = [PYTHON, "-c", _ALTERED, change, *map(str, arguments)]
        log = product.folder / f"altered-{len(product.spawned)}.log"
        product.spawned.append(Spawned(command, log, env=product.environment, cwd=product.folder))
        return product.spawned[-1]

    return spawn
