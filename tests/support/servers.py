"""Real PostgreSQL and Redis servers on free loopback ports, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg
import redis

from tests.support.waiting import wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Use it as a context manager. In between, `stop` and `start` stage an outage on the same port and data."""

    stop_signal = signal.SIGTERM
    user = None

    def __init__(self):
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="twmonitor-server-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)
        wait_until(self.answers, what=f"{type(self).__name__} to answer")

    def stop(self, how=None):
        self.process.send_signal(how or self.stop_signal)
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGINT
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def __init__(self):
        super().__init__()
        # Debian keeps the server's programs off the PATH.
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
        initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debian]))
        self.programs = initdb and Path(initdb).resolve().parent
        self.missing = None if initdb else "PostgreSQL is not installed (Debian: apt-get install postgresql)."

    def url(self, database="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"db_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        command = [self.programs / "initdb", *options]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Standby(Postgres):
    """A real standby of `primary`, which gets no write made after it is entered."""

    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--pgdata=data", "--checkpoint=fast", "--no-sync", f"--dbname={self.primary.url()}"]
        command = [self.programs / "pg_basebackup", *options]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)
        (self.folder / "data" / "standby.signal").touch()

    def take_over(self):
        """The primary crashes, and this is promoted at its address."""
        self.primary.stop(signal.SIGQUIT)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute("SELECT pg_promote()")
        self.stop()
        self.port = self.primary.port
        self.start()


class Redis(Server):
    missing = None if shutil.which("redis-server") else "Redis is not installed (Debian: apt-get install redis-server)."

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis(host="127.0.0.1", port=self.port, retry=None)

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            return self.client().ping()
        except redis.ConnectionError:
            return False
