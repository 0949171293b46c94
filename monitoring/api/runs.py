"""The list of runs."""

from datetime import UTC
from functools import partial
from itertools import islice

from django.http import QueryDict
from ninja import Query
from pydantic import Field

from monitoring.api.auth import ApiRequest
from monitoring.api.errors import ApiError
from monitoring.api.inputs import Name, Time, selection_between, trigger_or_404
from monitoring.api.pagination import PageSchema, Paging, bad_cursor, page
from monitoring.api.routing import operation
from monitoring.models.rights import Right
from monitoring.runs.filters import RunFilterForm
from monitoring.runs.paging import Cursor, in_order
from monitoring.schemas.runs import RunSchema, run_json
from monitoring.window_refs import window_refs
from windows import clock
from windows.diagnosis import StatusSnapshot
from windows.models import Selection, Status
from windows.models.selection import difference, intersection
from windows.timing import IndexSet


class RunQuery(Paging):
    trigger: list[Name] = Field([], description="May be repeated.")
    status: list[str] = Field([], description=f"May be repeated. One of: {', '.join(Status.values)}.")
    stale: bool = False
    first: Time | None = Field(None, alias="from", description="From the window that holds this.")
    to: Time | None = Field(None, description="Up to, but not including, the window that holds this.")
    name: Name = Field("", description="A part of the trigger's name, or a pattern such as Sales*.")
    annotation: Name = ""
    pool: Name = ""
    needs: Name = Field("", description="Only triggers that depend on this one.")
    archived: bool = False
    batch: str = Field("", description="A batch's id.")
    run: str = Field("", description="A run's id, or at least its first 8 characters.")
    behind: str = Field("", description="Only what a window blocks. Give that window's `key`.")


@operation("GET", "runs", Right.READ)
def list_runs(request: ApiRequest, query: Query[RunQuery]) -> PageSchema[RunSchema]:
    """One row for each window, with its latest run, newest first, as `twmonitor runs --json` gives them."""
    cursor = Cursor.parse(query.cursor)
    if query.cursor and not cursor:
        raise bad_cursor()
    snapshot = StatusSnapshot(clock.now())
    graph, matches = snapshot.graph, _matches(snapshot, request.GET, query)
    if cursor:
        matches = difference(matches, {pk: IndexSet.between(cursor.cut(graph[pk])) for pk in matches})
    rows = list(islice(in_order(graph, matches, latest=True), query.limit + 1))
    return page(request, query, rows, lambda row: row[0], partial(_runs_json, snapshot))


def _runs_json(snapshot: StatusSnapshot, rows: list[tuple[Cursor, int]]) -> list[RunSchema]:
    refs = window_refs(snapshot.graph, [(cursor.trigger_id, index) for cursor, index in rows])
    return [run_json(snapshot, window) for ref in refs if (window := ref.listed)]


def _matches(snapshot: StatusSnapshot, given: QueryDict, query: RunQuery) -> Selection:
    """The console's filters, but with triggers and times read as the command line reads them."""
    names, rest = [trigger_or_404(snapshot.graph, name).name for name in query.trigger if name], given.copy()
    for field in ("trigger", "from", "to"):
        rest.pop(field, None)
    filters = RunFilterForm(rest, snapshot, UTC)
    for field, errors in filters.errors.items():
        raise ApiError(422, str(errors[0]), field)
    matches = filters.matches(names)
    return intersection(matches, selection_between([snapshot.graph[pk] for pk in matches], query.first, query.to))
