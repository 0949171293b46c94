"""The statements that run for every window, tick or page, compiled once per process.

The ORM takes several times longer to build one of these than the database takes to run it. All else uses the ORM.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cache, lru_cache
from types import NoneType
from typing import Any

from django.db import connections, models

_MAX_PREPARED_ROWS = 16  # each number of rows is another statement for the server to keep
_BOUND = (int, str, datetime, NoneType)


class _Argument(models.Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=models.BigIntegerField())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


def compiled(build: Callable[..., models.QuerySet[Any, Any]]) -> Callable[..., list[Any]]:
    """Turn a function that builds a `values_list` queryset into one that returns its rows, unconverted.

    Positional arguments are given at each call: integers, text, times or, for `__in`, collections of integers.
    Keyword arguments are compiled in.
    """

    @cache
    def statement(arity: int, **constants: Any) -> tuple[str, list[int]]:
        sql, values = build(*map(_Argument, range(arity)), **constants).query.sql_with_params()
        # Constants go into the text: SQLite plans a statement anew whenever a bound value decides on a partial index.
        quote = connections["default"].schema_editor().quote_value
        text = sql % tuple("%s" if isinstance(value, _Argument) else quote(value) for value in values)
        return text, [value.position for value in values if isinstance(value, _Argument)]

    def rows(*arguments: int | str | datetime | Collection[int], **constants: Any) -> list[Any]:
        sql, positions = statement(len(arguments), **constants)
        connection = connections["default"]
        adapt = connection.ops.adapt_datetimefield_value
        values = [adapt(value) if isinstance(value, datetime) else value for value in arguments]
        values = [values[position] for position in positions]
        if all(isinstance(value, _BOUND) for value in values):
            return list(_execute(connection, sql, values).fetchall())
        return _rows_among(connection, sql, values)

    return rows


def _rows_among(connection: Any, sql: str, values: list[Any]) -> list[Any]:
    """Collections go into the text, since they differ in length. So the statement is not worth preparing."""
    marks, bound = [], []
    for value in values:
        if isinstance(value, _BOUND):
            marks.append("%s")
            bound.append(value)
        else:
            marks.append(", ".join(f"{number:d}" for number in value) or "NULL")
    with connection.cursor() as cursor:
        cursor.execute(sql % tuple(marks), bound)
        return list(cursor.fetchall())


def update(model: type[models.Model], *pks: int, **values: Any) -> None:
    if pks:
        fields, sql = _update_statement(model, tuple(values), len(pks))
        connection = connections["default"]
        _execute(connection, sql, [*_prepared(fields, values.values(), connection), *pks], rows=len(pks))


def add(model: type[models.Model], pk: int, column: str, amount: int) -> None:
    sql = f'UPDATE "{model._meta.db_table}" SET "{column}" = "{column}" + %s WHERE "id" = %s'
    _execute(connections["default"], sql, [amount, pk])


def delete(model: type[models.Model], pk: int) -> None:
    _execute(connections["default"], f'DELETE FROM "{model._meta.db_table}" WHERE "id" = %s', [pk])


def insert(model: type[models.Model], rows: list[dict[str, Any]]) -> list[int]:
    """Add rows that all give the same fields, with defaults for the others. Returns their ids, in their order."""
    if not rows:
        return []
    fields, start, marks = _insert_statement(model, tuple(rows[0]))
    connection = connections["default"]
    size, ids = connection.ops.bulk_batch_size(fields, rows), list[int]()
    for batch in (rows[first : first + size] for first in range(0, len(rows), size)):
        sql = f'{start} {", ".join([marks] * len(batch))} RETURNING "id"'
        values = [value for row in batch for value in _new_row(fields, row, connection)]
        # SQLite may return them in any order.
        ids += sorted(pk for (pk,) in _execute(connection, sql, values, rows=len(batch)).fetchall())
    return ids


def _new_row(fields: list[Any], given: dict[str, Any], connection: Any) -> list[Any]:
    row = (given[field.attname] if field.attname in given else field.get_default() for field in fields)
    return _prepared(fields, row, connection)


def _prepared(fields: list[Any], values: Iterable[Any], connection: Any) -> list[Any]:
    """Only times and JSON need converting."""
    prepared = []
    for field, value in zip(fields, values, strict=True):
        if isinstance(value, datetime):
            value = connection.ops.adapt_datetimefield_value(value)
        elif value is not None and isinstance(field, models.JSONField):
            value = field.get_db_prep_save(value, connection)
        prepared.append(value)
    return prepared


@lru_cache(maxsize=1024)
def _update_statement(model: type[models.Model], names: tuple[str, ...], rows: int) -> tuple[list[Any], str]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    return fields, f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE "id" IN ({", ".join(["%s"] * rows)})'


@cache
def _insert_statement(model: type[models.Model], names: tuple[str, ...]) -> tuple[list[Any], str, str]:
    """It leaves out the columns that would be null, so that a feature's columns cost only those who use it."""
    fields = [
        field
        for field in model._meta.concrete_fields
        if field.attname in names or field.has_default() or not (field.null or field.primary_key)
    ]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return fields, f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES', f"({marks})"


def _execute(connection: Any, sql: str, values: list[Any], rows: int = 1) -> Any:
    """Returns the cursor. On PostgreSQL the statement is prepared: planning one takes longer than running it."""
    is_prepared = connection.vendor == "postgresql" and rows <= _MAX_PREPARED_ROWS
    cursor = connection.pipelined_cursor() if is_prepared else connection.cursor()
    cursor.execute(sql, values)
    return cursor
