"""Connections that keep nothing in a session that they may share, and never wait on a server that is not working.

TCP's own time-outs miss a proxy that acknowledges packets for a server that has gone, and a limit on each statement
would cut a migration. So when an answer is slow, a second connection asks the server whether it is working on it.
"""

from secrets import token_hex
from time import monotonic
from typing import Any, ClassVar, Self

import psycopg
from django.db.backends.postgresql import base
from psycopg.abc import RV, PQGen
from psycopg.sql import quote
from psycopg_pool import ConnectionPool, PoolTimeout

from windows.postgresql.pipeline import PipelinedCursor

QUIET_SECONDS = 4  # before asking, and between askings
GRACE_SECONDS = 1  # for an answer that was on its way while we asked

# A session that is idle, or that cannot send its rows, waits for its "Client". Behind a pooler that hides names,
# ours cannot be found, and is given the benefit of the doubt.
_IS_WORKING = """
    SELECT strpos(current_setting('application_name'), %(asker)s) = 0 OR EXISTS (
        SELECT FROM pg_stat_activity
        WHERE strpos(application_name, %(tag)s) > 0 AND wait_event_type IS DISTINCT FROM 'Client'
    )
"""


class SilentConnection(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Any]):
    drains: ClassVar[int] = 0  # how often this process has dropped all its connections

    has_own_session = False
    pool: ConnectionPool[Any] | None = None
    _name: str
    _tag: str  # in its application_name, which a pooler passes on to whichever session runs its statement
    _settings: dict[str, str]  # as SQL literals
    _parameters: dict[str, Any] | None = None  # while there are none, a slow answer counts as silence
    pipelined: PipelinedCursor | None = None

    @classmethod
    def connect(cls, conninfo: str = "", *, limits: dict[str, int], **parameters: Any) -> Self:  # type: ignore[override]
        """`limits` are PostgreSQL's time-outs, by name. PgBouncer would refuse them as start-up options."""
        self = cls._open(parameters)
        settings = {name: str(value) for name, value in limits.items()}
        if idle_ms := limits.get("idle_in_transaction_session_timeout"):
            # For `IdleTransactions`. PgBouncer would hand a name given at start-up on to a client that gives none.
            settings["application_name"] = f"{self._name} idle_ms={idle_ms}"
        self._settings = {name: quote(value, self) for name, value in settings.items()}
        # A pooler gives its clients a made-up process id.
        calls = ", ".join(f"set_config('{name}', {value}, false)" for name, value in self._settings.items())
        found = self.execute(f"SELECT {calls} WHERE pg_backend_pid() = {self.info.backend_pid}")
        self.has_own_session = found.rowcount == 1
        self._parameters = parameters
        return self

    @classmethod
    def _open(cls, parameters: dict[str, Any]) -> Self:
        tag = token_hex(6)
        # PostgreSQL cuts a name at 63 bytes.
        name = f"{parameters.get('application_name', 'twmonitor').encode('ascii', 'replace').decode()[:24]} {tag}"
        parameters = parameters | {"application_name": name, "autocommit": True, "prepare_threshold": None}
        self = super().connect(**parameters)
        self._name, self._tag = name, tag
        return self

    def limit_transaction(self) -> None:
        """Call it as a transaction begins."""
        if self._settings and not self.has_own_session:
            self.execute("; ".join(f"SET LOCAL {name} = {value}" for name, value in self._settings.items()))

    def wait(self, gen: PQGen[RV], *args: Any, **kwargs: Any) -> RV:
        try:
            if self.pipelined and self.pipelined.unanswered:
                super().wait(self._unless_silent(self.pipelined.answers()))
            return super().wait(self._unless_silent(gen), *args, **kwargs)
        except SilentConnection:
            self.pgconn.finish()
            self._drain_pool()
            raise
        except psycopg.errors.ReadOnlySqlTransaction:
            self._drain_pool()  # after a fail-over, the same address may by now lead to the new primary
            raise

    def _unless_silent(self, exchange: PQGen[RV]) -> PQGen[RV]:
        """Psycopg resumes an exchange when its socket is ready, and ten times a second while it is not."""
        deadline, is_doubted = None, False
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    deadline, is_doubted = None, False
                elif deadline is None:
                    deadline = monotonic() + QUIET_SECONDS
                elif monotonic() > deadline:
                    if is_doubted:
                        raise SilentConnection("the connection has gone silent")
                    is_doubted = not self._is_worked_for()
                    deadline = monotonic() + (GRACE_SECONDS if is_doubted else QUIET_SECONDS)
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def _is_worked_for(self) -> bool:
        if self._parameters is None:
            return False
        try:
            with self._open(self._parameters) as asker:
                return asker.execute(_IS_WORKING, {"asker": asker._tag, "tag": self._tag}).fetchone() == (True,)
        except psycopg.errors.InsufficientPrivilege:
            return True  # the server is there, and this role may not see its sessions
        except psycopg.OperationalError as error:
            # A server that turns a connection away, as when it has too many, is there and may well be working.
            return "FATAL:" in str(error)

    def _drain_pool(self) -> None:
        """The others lead to the same place, and each would take as long to find out."""
        if pool := self.pool:
            Connection.drains += 1
            pool.drain()


class DatabaseWrapper(base.DatabaseWrapper):
    pool: ConnectionPool[Connection] | None

    def __init__(self, settings_dict: dict[str, Any], alias: str) -> None:
        super().__init__(settings_dict, alias)
        if pool := settings_dict["OPTIONS"].get("pool"):
            pool["connection_class"] = Connection

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.pool:
            return Connection.connect(**conn_params)
        drains = Connection.drains
        try:
            return super().get_new_connection(conn_params)
        except PoolTimeout:
            if Connection.drains == drains:
                raise
        # The time went on finding that the pool's connections were silent. It has new ones now.
        return super().get_new_connection(conn_params)

    def _configure_connection(self, connection: Connection) -> Any:
        connection.pool = self.pool
        return super()._configure_connection(connection)  # type: ignore[misc]

    def _set_autocommit(self, autocommit: bool) -> None:
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit:
            self.limit_transaction()

    def limit_transaction(self) -> None:
        with self.wrap_database_errors:
            self.connection.limit_transaction()

    def pipelined_cursor(self) -> Any:
        if self.connection is None:
            self.ensure_connection()
        session = self.connection
        session.pipelined = session.pipelined or PipelinedCursor(session, may_prepare=session.has_own_session)
        return self._prepare_cursor(session.pipelined)  # type: ignore[attr-defined]

    def chunked_cursor(self) -> Any:
        """A server-side cursor that outlives its transaction would be left on another client's session."""
        self.ensure_connection()
        if self.connection.has_own_session or self.in_atomic_block:
            return super().chunked_cursor()
        return self.cursor()
