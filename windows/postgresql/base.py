"""Django's PostgreSQL backend, with the connections of `connection`."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout

from windows.postgresql.connection import Connection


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

    def chunked_cursor(self) -> Any:
        """A server-side cursor that outlives its transaction would be left on another client's session."""
        self.ensure_connection()
        if self.connection.has_own_session or self.in_atomic_block:
            return super().chunked_cursor()
        return self.cursor()
