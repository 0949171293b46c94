"""Keyset pages over stored rows, latest first. The last page costs what the first does."""

import re
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

from monitoring.runs.paging import PAGE_SIZE

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    is_first: bool
    older: int | None  # opens the next page, if there is one
    newer: int | None  # opens the previous page, unless that is the first


def paginate_by_id(rows: QuerySet[Row], before: str) -> Page[Row]:
    """The page of rows whose ids are below `before`, or the first page if that is no id."""
    above: list[int] = []
    if re.fullmatch(r"[0-9]{1,15}", before):
        above = list(rows.filter(pk__gte=before).order_by("pk").values_list("pk", flat=True)[: PAGE_SIZE + 1])
        rows = rows.filter(pk__lt=before)
    found = list(rows.order_by("-pk")[: PAGE_SIZE + 1])
    return Page(
        rows=found[:PAGE_SIZE],
        is_first=not above,
        older=found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None,
        newer=above[PAGE_SIZE] if len(above) > PAGE_SIZE else None,
    )
