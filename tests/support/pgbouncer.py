"""A real PgBouncer on a free loopback port, before a PostgreSQL of `servers`."""

import os
import shutil
import socket

from tests.support.servers import Postgres, Server


class PgBouncer(Server):
    """As installed, but for its pool's mode: "session" or "transaction". `url` leads to a database through it."""

    user = Postgres.user
    program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    missing = None if program else "PgBouncer is not installed (Debian: apt-get install pgbouncer)."

    def __init__(self, postgres, mode="transaction", **settings):
        super().__init__()
        self.postgres, self.settings = postgres, {"pool_mode": mode, **settings}

    def url(self, direct_url):
        return direct_url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def prepare(self):
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": "users", **self.settings}
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.postgres.port}", "[pgbouncer]"]
        (self.folder / "pgbouncer.ini").write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in settings.items())]))
        (self.folder / "users").write_text('"postgres" ""\n')
        if self.user:
            shutil.chown(self.folder, self.user)

    def command(self):
        return [self.program, "pgbouncer.ini"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
