"""Django's PostgreSQL backend, made to work through a pooler and to notice a connection that has gone silent."""
