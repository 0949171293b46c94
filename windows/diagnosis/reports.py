"""The JSON that the command line and the API share."""

from datetime import datetime
from typing import Any

from windows.diagnosis.forecast import Forecast, forecasts
from windows.diagnosis.snapshot import StatusSnapshot
from windows.diagnosis.stale import is_stale, stale_windows
from windows.models import FINISHED, UNFINISHED, Graph, Reason, Selection, Trigger, Window
from windows.models.selection import EMPTY
from windows.timing import format_time

MAX_RANGES = 100


def window_json(snapshot: StatusSnapshot, window: Window) -> dict[str, Any]:
    trigger = snapshot.graph[window.trigger_id]
    return {
        "trigger": trigger.name,
        "window_start": format_time(window.start),
        "window_end": format_time(window.end),
        "status": window.status,
        "stale": is_stale(snapshot, trigger, window.index),
        "waived": window.reason == Reason.WAIVED,
        "run_id": window.run_id,
        "attempts": window.attempts,
        "reason": window.reason or None,
        "detail": window.detail or None,
        "reruns": window.reruns,
        "started_at": _precisely(window.started_at),
        "ended_at": _precisely(window.ended_at),
    }


def triggers_json(snapshot: StatusSnapshot, archived: bool = False) -> list[dict[str, Any]]:
    outlooks = forecasts(snapshot)
    listed = (each for each in snapshot.graph.values() if archived or not each.archived_at)
    triggers = sorted(listed, key=lambda each: each.key)
    return [_trigger_json(snapshot, trigger, outlooks.get(trigger.pk)) for trigger in triggers]


def stop_json(trigger: Trigger) -> dict[str, Any]:
    return {
        "state_reason": trigger.state_reason,
        "stopped_by": trigger.stopped_by or None,
        "stopped_at": trigger.stopped_at and format_time(trigger.stopped_at),
        "resume_at": trigger.resume_at and format_time(trigger.resume_at),
    }


def selection_json(graph: Graph, selection: Selection) -> list[dict[str, Any]]:
    """An entry for each trigger, upstream first, with the first of its ranges."""
    return [
        {
            "trigger": trigger.name,
            "windows": len(indexes),
            **_bounds(trigger, indexes.bounds),
            "ranges": [_bounds(trigger, part) | {"windows": len(part)} for part in indexes.ranges[:MAX_RANGES]],
        }
        for trigger in graph.upstream_first(selection.keys() & graph.keys())
        if (indexes := selection[trigger.pk])
    ]


def _trigger_json(snapshot: StatusSnapshot, trigger: Trigger, forecast: Forecast | None) -> dict[str, Any]:
    next_due = trigger.opens_at(trigger.next_index)
    return {
        "name": trigger.name,
        "state": trigger.state,
        **stop_json(trigger),
        "archived_at": trigger.archived_at and format_time(trigger.archived_at),
        "annotations": trigger.annotations,
        "pool": trigger.pool or None,
        "queue": trigger.queue,
        "frequency": trigger.frequency,
        "interval": trigger.interval,
        "time_zone": trigger.time_zone or "UTC",
        "pipeline": trigger.pipeline_name or None,
        "depends_on": list(dict.fromkeys(edge.upstream.name for edge in trigger.upstreams)),
        "next_due": next_due and format_time(next_due),
        "windows": {
            **{status.value: len(snapshot.with_status(trigger, status)) for status in FINISHED},
            "unfinished": len(snapshot.with_status(trigger, *UNFINISHED)),
        },
        "stale": len(stale_windows(snapshot).get(trigger.pk, EMPTY)),
        "backlog": len(forecast.backlog) if forecast else 0,
        "forecast": forecast and _forecast_json(forecast, snapshot.now),
    }


def _forecast_json(forecast: Forecast, now: datetime) -> dict[str, Any]:
    return {
        "outlook": forecast.outlook.value,
        "clears_at": forecast.clears_at and format_time(forecast.clears_at),
        "sentence": forecast.sentence(now),
    }


def _bounds(trigger: Trigger | None, indexes: range) -> dict[str, Any]:
    span = trigger.grid.span(indexes) if trigger and indexes else None
    return {"from": span and format_time(span.start), "to": span and format_time(span.end)}


def _precisely(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z") if moment else None
