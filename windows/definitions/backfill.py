"""Warnings about the windows that a first start would find due."""

from collections.abc import Iterator
from datetime import datetime

from windows.definitions.findings import Finding, SourceLocation
from windows.definitions.limits import BACKFILL_WITHOUT_ASKING
from windows.definitions.schedule import Schedule

_HIGH_CONCURRENCY = 20
_SKIP = "or skip the past with `twmonitor start --from`."


def backfill_warnings(schedule: Schedule, to_come: range, now: datetime, location: SourceLocation) -> Iterator[Finding]:
    grid = schedule.grid
    due = len(range(to_come.start, min(to_come.stop, grid.index_at(now - schedule.delay))))
    if due <= BACKFILL_WITHOUT_ASKING:
        return
    latest = to_come.start + due - 1
    needs = [entry.link(grid, grid).needs(latest) for entry in schedule.depends_on if not entry.upstream_name]
    lags = [latest - need[-1] for need in needs if need]
    at_once = min([schedule.max_concurrency, *lags])
    if 1 in lags:
        yield Finding(
            location.at("startTime"),
            f"{due:,} windows are due, and the self-dependency runs them one at a time. Move startTime later, {_SKIP}",
        )
    elif at_once >= _HIGH_CONCURRENCY:
        yield Finding(
            location.at("maxConcurrency"),
            f"{due:,} windows are due, and up to {at_once} will run at once against their source. Lower it, {_SKIP}",
        )
