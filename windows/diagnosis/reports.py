"""The JSON that the command line and the API share."""

from datetime import datetime
from itertools import islice
from typing import Any

from windows.diagnosis.causes import impact_of, root_causes
from windows.diagnosis.ranges import RangeState, range_of
from windows.diagnosis.sentences import why
from windows.diagnosis.stale import is_stale
from windows.diagnosis.survey import Survey
from windows.models import Trigger, Window
from windows.timing import format_time

MOST_ROOT_CAUSES = 1000


def window_json(survey: Survey, window: Window) -> dict[str, Any]:
    trigger = survey.graph[window.trigger_id]
    return {
        "trigger": trigger.name,
        "window_start": format_time(window.start),
        "window_end": format_time(window.end),
        "status": window.status,
        "stale": is_stale(survey, trigger, window.index),
        "run_id": window.run_id,
        "attempts": window.attempts,
        "reason": window.reason or None,
        "detail": window.detail or None,
        "reruns": window.reruns,
        "started_at": _precisely(window.started_at),
        "ended_at": _precisely(window.ended_at),
    }


def explain(survey: Survey, trigger: Trigger, index: int) -> dict[str, Any]:
    window = Window.objects.filter(trigger=trigger.pk, index=index).first()
    span, causes = trigger.grid.window(index), root_causes(survey, trigger, index)
    behind = impact_of(survey, trigger, index)
    each_cause = (
        {
            "trigger": cause.trigger.name,
            "window_start": format_time(cause.trigger.grid.boundary(unmet)),
            "reason": cause.reason.value,
        }
        for cause in causes
        for unmet in cause.windows
    )
    return {
        "trigger": trigger.name,
        "window_start": format_time(span.start),
        "window_end": format_time(span.end),
        "status": window and window.status,
        "stale": is_stale(survey, trigger, index),
        "why": why(survey, trigger, index, window),
        "dependencies": [_range_json(range_of(survey, edge, index)) for edge in trigger.upstreams],
        "root_causes": list(islice(each_cause, MOST_ROOT_CAUSES)),
        "root_cause_count": sum(len(cause.windows) for cause in causes),
        "impact": [
            {"trigger": each.name, "windows": len(behind[each.pk])} for each in survey.graph.upstream_first(behind)
        ],
    }


def _range_json(state: RangeState) -> dict[str, Any]:
    upstream = state.dependency.upstream
    span = upstream.grid.span(state.needs)
    return {
        "trigger": upstream.name,
        "from": format_time(span.start) if state.needs else None,
        "to": format_time(span.end) if state.needs else None,
        "windows": len(state.needs),
        "succeeded": state.met,
        "state": state.state,
        "clipped": state.clipped and {"from": format_time(state.clipped.start), "to": format_time(state.clipped.end)},
    }


def _precisely(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z") if moment else None
