import pytest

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
