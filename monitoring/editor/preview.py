"""All that the editor shows of a draft's sample window: its chart, its waits in words, and its parameters."""

from contextlib import suppress
from datetime import tzinfo
from typing import Any

from monitoring import times
from monitoring.editor.sample import Sample, take_sample
from monitoring.window.history import expected_value
from windows.definitions.documents import member
from windows.definitions.findings import Findings, SourceLocation
from windows.definitions.parameters import try_on_sample
from windows.definitions.schedule import Schedule
from windows.definitions.trigger import PipelineCall
from windows.diagnosis import StatusSnapshot
from windows.models import Dependency, Trigger
from windows.wording import counted, short_duration

MAX_VALUE = 300


def preview(
    snapshot: StatusSnapshot, document: Any, stored: Trigger | None, index: int | None, width: int, zone: tzinfo
) -> dict[str, Any] | None:
    """It needs only a valid schedule, so it shows while the name or a parameter is still half typed."""
    schedule = Schedule.read(member(document, "properties", "typeProperties"), SourceLocation(""), Findings())
    if not schedule:
        return None
    name = member(document, "name")
    sample = take_sample(snapshot, (isinstance(name, str) and name.strip()) or "This trigger", schedule, stored, index)
    return {
        "index": sample.index,
        "isLast": sample.index == sample.last_index,
        "window": times.period(sample.window, zone),
        "due": times.moment(sample.trigger.due_at(sample.index), zone),
        "first": times.period(schedule.grid.window(0), zone),
        "waits": [{"position": edge.position, "text": _wait(sample, edge, zone)} for edge in sample.trigger.upstreams],
        "values": _values(sample, member(document, "properties", "pipeline", "parameters")),
        "figure": sample.figure(width, zone),
    }


def _wait(sample: Sample, edge: Dependency, zone: tzinfo) -> str:
    upstream, needs = edge.upstream, edge.link.needs(sample.index)
    span = upstream.grid.on_calendar(edge.link.span(sample.index))
    whose = "this trigger" if edge.is_self else upstream.name
    if not needs:
        return f"Waits for no window of {whose}: {times.period(span, zone)} is before its first."
    covered = upstream.grid.span(needs)
    windows = counted(len(needs), "earlier window" if edge.is_self else "window")
    text = f"Waits for {windows} of {whose}: {times.period(covered, zone)}."
    if span.start < upstream.grid.start:
        text += " The rest of the range is before its first window, and is not waited for."
    if needs.stop > upstream.stop_index:
        text += f" That is past the end of {whose}, so it can never be met."
    elif covered.end > sample.window.end:
        text += f" That ends {short_duration(covered.end - sample.window.end)} after this window does."
    return text


def _values(sample: Sample, parameters: Any) -> dict[str, str]:
    """One at a time, so that a mistake in one, which the findings report, does not hide the others."""
    values, grid = {}, sample.trigger.grid
    for name, written in parameters.items() if isinstance(parameters, dict) else ():
        if PipelineCall.read({"parameters": {name: written}}, SourceLocation(""), Findings()):
            with suppress(ValueError):
                try_on_sample(written, grid.window(0), grid.zone)
                text = expected_value(written, sample.window, sample.snapshot.now, grid.zone)
                values[name] = text[:MAX_VALUE] + "…" * (len(text) > MAX_VALUE)
    return values
