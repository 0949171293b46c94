"""Reading a query's window indexes as unbroken ranges (SQL's "gaps and islands"), without fetching every row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection
from django.db.models import Count, Max, Min, QuerySet

from windows.models import Status, Window
from windows.models.statements import compiled
from windows.timing import IndexSet

# Fetching this many indexes costs about as much as the queries that would split them further.
FEW = 2000
HEAD = 500

Islands = dict[tuple[str, int], IndexSet]  # by the value of a field, and trigger id

_is_reading = ContextVar("is_reading", default=False)


@contextmanager
def consistent_read() -> Iterator[None]:
    """Have several queries see one state. A window that changed status between two would seem to have succeeded."""
    if connection.in_atomic_block or _is_reading.get():
        yield
        return
    # Not atomic(), which on SQLite would take the write lock.
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        _is_reading.set(True)
        try:
            if connection.vendor == "postgresql":
                connection.limit_transaction()  # type: ignore[attr-defined]
            yield
        finally:
            _is_reading.set(False)
            cursor.execute("COMMIT")  # after a ROLLBACK, psycopg forgets its prepared statements


def islands(rows: QuerySet[Window], field: str) -> Islands:
    """The indexes of `rows`, for each value of `field` and each trigger. An index must lead with those two."""
    return _fill_in(_groups(rows, field), lambda: rows, field)


def compiled_islands(field: str) -> Callable[[Callable[..., QuerySet[Window]]], Callable[..., Islands]]:
    """As `compiled`, but the function builds a queryset of windows, and is turned into one that returns `islands`."""

    def decorate(build: Callable[..., QuerySet[Window]]) -> Callable[..., Islands]:
        groups = compiled(lambda *args, **constants: _groups(build(*args, **constants), field))
        return lambda *args, **constants: _fill_in(groups(*args, **constants), lambda: build(*args, **constants), field)

    return decorate


def _groups(rows: QuerySet[Window], field: str) -> QuerySet[Window, Any]:
    return rows.values_list(field, "trigger").annotate(Min("index"), Max("index"), size=Count("*")).order_by()


def _fill_in(groups: Iterable[Any], rows: Callable[[], QuerySet[Window]], field: str) -> Islands:
    """Only a group with gaps needs another query."""
    found: Islands = {}
    scattered: dict[str, list[int]] = defaultdict(list)
    for value, trigger_id, first, last, size in groups:
        if size > last - first:
            found[value, trigger_id] = IndexSet.between(first, last + 1)
        elif size <= FEW:
            scattered[value].append(trigger_id)
        else:
            group = rows().filter(**{field: value}, trigger=trigger_id)
            found[value, trigger_id] = IndexSet(_split(group, range(first, last + 1), size))
    for value, trigger_ids in scattered.items():
        indexes, group = defaultdict(list), rows().filter(**{field: value}, trigger__in=trigger_ids)
        for trigger_id, index in group.values_list("trigger", "index"):
            indexes[trigger_id].append(index)
        found |= {(value, trigger_id): IndexSet.of(members) for trigger_id, members in indexes.items()}
    return found


def outlines(trigger_id: int, statuses: Sequence[Status], size: int) -> dict[Status, IndexSet]:
    """The indexes in each status, of one trigger that has `size` such rows, without counting them. Empty if unsure.

    A long backlog is ragged at its head, where it is being worked on, and unbroken from there to its end. Taking it to
    be so can only add indexes, so if the total is right, then so is every set.
    """
    heads, tails = {}, {}
    for status in statuses:
        head = [index for (index,) in _first(trigger_id, status=status, order="index", limit=HEAD)]
        heads[status] = IndexSet.of(head)
        if len(head) == HEAD:
            [(last,)] = _first(trigger_id, status=status, order="-index", limit=1) or [(0,)]
            tails[status] = IndexSet.between(head[-1], last + 1)
    known = IndexSet.union(heads.values())
    found = {
        status: head | (tails[status] - known) if status in tails else head for status, head in heads.items() if head
    }
    return found if sum(map(len, found.values())) == size else {}


@compiled
def _first(trigger_id: int, *, status: Status, order: str, limit: int) -> QuerySet[Window, Any]:
    return Window.objects.filter(trigger=trigger_id).with_status(status).order_by(order).values_list("index")[:limit]


def _split(rows: QuerySet[Window], bounds: range, size: int) -> Iterator[range]:
    if size >= len(bounds):
        yield bounds
    elif size > FEW:
        left, right = bounds[: len(bounds) // 2], bounds[len(bounds) // 2 :]
        left_size = rows.filter(index__gte=left.start, index__lt=left.stop).count()
        yield from _split(rows, left, left_size)
        yield from _split(rows, right, size - left_size)
    elif size > 0:
        inside = rows.filter(index__gte=bounds.start, index__lt=bounds.stop)
        yield from IndexSet.of(inside.values_list("index", flat=True)).ranges
