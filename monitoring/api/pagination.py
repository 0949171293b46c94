"""Cursor paging, the same for every list."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.encoding import escape_uri_path
from pydantic import BaseModel, Field

from monitoring.api.errors import ApiError
from monitoring.api.schemas import Json
from monitoring.runs.paging import PAGE_SIZE

MAX_PAGE_SIZE = 200  # 76 ms for runs across 1,000 triggers, where 500 took 147 ms

Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)


class Paging(BaseModel):
    limit: int = Field(PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    cursor: str = Field("", description="Follow a page's `next`, which holds it.")


def bad_cursor() -> ApiError:
    return ApiError(422, 'is not one that this list gave. Follow "next", or leave it out for the first page.', "cursor")


def page(
    request: HttpRequest,
    paging: Paging,
    rows: Sequence[Row],
    cursor_of: Callable[[Row], object],
    to_json: Callable[[list[Row]], Iterable[Json]],
) -> Json:
    """`rows` holds at least one more than the limit, if there are more."""
    shown = list(rows[: paging.limit])
    more = len(rows) > len(shown)
    return {"items": list(to_json(shown)), "next": link(request, cursor=cursor_of(shown[-1])) if more else None}


def newest(
    request: HttpRequest, paging: Paging, rows: QuerySet[Stored], to_json: Callable[[list[Stored]], Iterable[Json]]
) -> Json:
    if paging.cursor:
        if not re.fullmatch(r"[0-9]{1,15}", paging.cursor):
            raise bad_cursor()
        rows = rows.filter(pk__lt=paging.cursor)
    return page(request, paging, list(rows.order_by("-pk")[: paging.limit + 1]), lambda row: row.pk, to_json)


def link(request: HttpRequest, **changes: Any) -> str:
    """This request's address, with some parameters changed."""
    query = dict(request.GET.lists()) | {name: [str(value)] for name, value in changes.items()}
    address = f"{escape_uri_path(request.path)}?{urlencode(query, doseq=True, safe=':')}".removesuffix("?")
    # Behind a proxy that ends TLS, only the configured address knows the scheme.
    if settings.BASE_URL.startswith("https:"):
        return settings.BASE_URL + address
    return request.build_absolute_uri(address)
