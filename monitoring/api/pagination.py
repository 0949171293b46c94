"""Cursor paging, the same for every list."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.encoding import escape_uri_path
from pydantic import BaseModel, Field

from monitoring.api.errors import ApiError
from monitoring.pagination import IdPage
from monitoring.runs.paging import PAGE_SIZE

MAX_PAGE_SIZE = 200  # 76 ms for runs across 1,000 triggers, where 500 took 147 ms

Row = TypeVar("Row")
Item = TypeVar("Item")
Stored = TypeVar("Stored", bound=Model)


class Paging(BaseModel):
    limit: int = Field(PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    cursor: str = Field("", description="Follow a page's `next`, which holds it.")


class PageSchema(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, or null on the last.")


def bad_cursor() -> ApiError:
    return ApiError(422, 'is not one that this list gave. Follow "next", or leave it out for the first page.', "cursor")


def page(
    request: HttpRequest,
    paging: Paging,
    rows: Sequence[Row],
    cursor_of: Callable[[Row], object],
    to_json: Callable[[list[Row]], Iterable[Item]],
) -> PageSchema[Item]:
    """`rows` holds at least one more than the limit, if there are more."""
    shown = list(rows[: paging.limit])
    next_page = link(request, cursor=cursor_of(shown[-1])) if len(rows) > len(shown) else None
    return PageSchema(items=list(to_json(shown)), next=next_page)


def page_by_id(
    request: HttpRequest, paging: Paging, rows: QuerySet[Stored], to_json: Callable[[list[Stored]], Iterable[Item]]
) -> PageSchema[Item]:
    found = IdPage(rows, paging.cursor, paging.limit)
    if paging.cursor and found.before is None:
        raise bad_cursor()
    next_page = link(request, cursor=found.older) if found.older else None
    return PageSchema(items=list(to_json(found.rows)), next=next_page)


def link(request: HttpRequest, **changes: Any) -> str:
    """This request's address, with some parameters changed."""
    query = dict(request.GET.lists()) | {name: [str(value)] for name, value in changes.items()}
    address = f"{escape_uri_path(request.path)}?{urlencode(query, doseq=True, safe=':')}".removesuffix("?")
    # Behind a proxy that ends TLS, only the configured address knows the scheme.
    if settings.BASE_URL.startswith("https:"):
        return settings.BASE_URL + address
    return request.build_absolute_uri(address)
