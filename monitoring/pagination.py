"""Keyset pages over stored rows, highest id first, for the console and the API. Every page costs the same."""

import re
from functools import cached_property
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

from monitoring.runs.paging import PAGE_SIZE

Row = TypeVar("Row", bound=Model)


class IdPage(Generic[Row]):
    """The rows whose ids are below `before`, or the first page if that is no id."""

    def __init__(self, queryset: QuerySet[Row], before: str, size: int = PAGE_SIZE) -> None:
        self.queryset, self.size = queryset, size
        self.before = int(before) if re.fullmatch(r"[0-9]{1,15}", before) else None
        below = queryset if self.before is None else queryset.filter(pk__lt=self.before)
        found = list(below.order_by("-pk")[: size + 1])
        self.rows = found[:size]
        self.older: int | None = self.rows[-1].pk if len(found) > size else None  # `before` for the next page

    @property
    def is_first(self) -> bool:
        return not self._newer_ids

    @property
    def newer(self) -> int | None:
        """`before` for the previous page, unless that is the first."""
        return self._newer_ids[self.size] if len(self._newer_ids) > self.size else None

    @cached_property
    def _newer_ids(self) -> list[int]:
        if self.before is None:
            return []
        newer = self.queryset.filter(pk__gte=self.before).order_by("pk")
        return list(newer.values_list("pk", flat=True)[: self.size + 1])
