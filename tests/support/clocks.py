"""Wall clocks that a test can step, each for the processes that it starts with it. The machine's is never touched."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import Postgres

MISSING = None if sys.platform == "linux" and shutil.which("gcc") else "Moving a process's clock needs Linux and gcc."


class FakeClock:
    def __init__(self, path, ahead=0):
        self.path = path
        self.set(ahead)
        library, source = path.with_suffix(".so"), Path(__file__).with_name("wall_clock.c")
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
        self.environment = {"LD_PRELOAD": str(library), "WALL_CLOCK_LINK": str(path)}

    def set(self, ahead):
        """To this many seconds ahead of the machine's."""
        draft = self.path.with_suffix(".new")
        draft.symlink_to(str(ahead))
        draft.replace(self.path)

    @contextmanager
    def given_to(self, product):
        before, product.environment = product.environment, product.environment | self.environment
        yield
        product.environment = before


class PostgresWithClock(Postgres):
    def prepare(self):
        super().prepare()
        self.clock = FakeClock(self.folder / "clock")

    def command(self):
        return ["env", *(f"{name}={value}" for name, value in self.clock.environment.items()), *super().command()]
