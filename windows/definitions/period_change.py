"""The steps that give a trigger whose windows are frozen a successor that cuts time another way, or earlier windows."""

import json
import re
from collections.abc import Container, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count

from windows.definitions.schedule import ON_TRIGGER, DependencyDefinition, Schedule
from windows.definitions.stored import StoredTrigger
from windows.names import name_key
from windows.timing import PREVIOUS, Grid, Span, Timespan, format_time

# Long enough to edit the files and have them deployed.
_NOTICE = timedelta(hours=1)
_MAX_TRIES = 400
_EDGES_COMPARED = 400  # over a year of days, so that every change of the clocks is among them
_WEEK = timedelta(days=7)


def steps_to_change_grid(
    old: StoredTrigger,
    new: Schedule,
    taken: Container[str],
    dependents: Sequence[str],
    now: datetime,
    *,
    has_upstreams: bool,
) -> str:
    """`new` is what the trigger may not become. `taken` has the keys of all triggers."""
    if _only_adds_history(old.grid, new.grid):
        return _steps_to_add_history(old.name, old.grid, taken, has_upstreams=has_upstreams)
    successor = _successor_name(old.name, taken)
    steps = _steps_to_replace(old.name, old.grid, old.stop_index, successor, new, dependents, now)
    is_same_period = (old.frequency, old.interval) == (new.frequency, new.interval)
    return _hint_at_history(old.grid, new.grid) + steps if is_same_period else steps


def _successor_name(name: str, taken: Container[str]) -> str:
    stem = re.sub(r"V\d+$", "", name)
    return next(new for number in count(2) if name_key(new := f"{stem}V{number}") not in taken)


def _only_adds_history(old: Grid, new: Grid) -> bool:
    """Whether `new` is `old` with an earlier start."""
    if new.start >= old.start:
        return False
    earlier = new.index_at(old.start)
    return all(new.boundary(earlier + index) == old.boundary(index) for index in range(_EDGES_COMPARED))


def _steps_to_add_history(name: str, old: Grid, taken: Container[str], *, has_upstreams: bool) -> str:
    history, end = f"{name}History", f'"endTime": "{format_time(old.start)}"'
    if name_key(history) in taken:
        history, end = _successor_name(history, taken), f'and the "endTime" at which {history} begins'
    lines = [
        f'To run the earlier windows, copy this definition, as edited, to a new trigger: "name": "{history}", {end}.',
        f"Undo the edit in {name}. Neither it nor its dependents will wait for those windows.",
    ]
    if has_upstreams:
        lines.append(
            f"Validate. If it warns that {history} will run on partial input, that upstream needs earlier windows too. "
            f'If they go in a new trigger, repeat {history}\'s dependency for that one, with its endTime as "until".'
        )
    return _numbered(*lines, "Apply, and start the new triggers.")


def _hint_at_history(old: Grid, new: Grid) -> str:
    """For a start that has moved back by over a window, to a time at which none of the old windows would begin."""
    if (index := old.index_at(new.start)) >= -1 or (start := old.boundary(index)) == new.start:
        return ""
    return f'If you only want earlier windows, try "startTime": "{format_time(start)}", and validate again. Or:\n'


def _numbered(*lines: str) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _steps_to_replace(
    name: str, old: Grid, stop_index: int, successor: str, schedule: Schedule, dependents: Sequence[str], now: datetime
) -> str:
    """`schedule` is what the trigger `name`, whose windows are those of `old` before `stop_index`, may not become."""
    begins = _changeover_time(old, stop_index, schedule.grid, now)
    start, end = format_time(begins), format_time(old.boundary_from(begins))
    overlap = f" The two share no window edge, so both cover {start} to {end}." if start != end else ""
    no_end = ", and no endTime" if schedule.end_time and schedule.end_time <= begins else ""
    lines = [
        f'Copy this definition, as edited, to a new trigger: "name": "{successor}", "startTime": "{start}"{no_end}.',
        *_chain_steps(name, old, successor, schedule, begins),
        f'Undo the edit in {name}, and give it "endTime": "{end}". Keep it, for its history.{overlap}',
    ]
    if dependents:
        lines.append(
            f"In {', '.join(dependents)}, repeat each dependency on {name} for {successor}. "
            f'Then give those on {name} "until": "{start}".'
        )
    return _numbered(*lines, f"Apply all of that, in this order if not at once, and start {successor}.")


def _changeover_time(old: Grid, stop_index: int, new: Grid, now: datetime) -> datetime:
    """When `new` is to begin: the next moment at which both grids begin a window, or else come closest."""
    moment = first = new.boundary_from(min(now + _NOTICE, old.boundary(stop_index)))
    for _ in range(_MAX_TRIES):
        if (edge := old.boundary_from(moment)) == moment:
            return moment
        moment = new.boundary_from(edge)
    edge = old.boundary_from(first)
    edges = map(old.boundary, old.overlapping(Span(edge, edge + _WEEK))[:_MAX_TRIES])
    starts = [first, *(new.boundary(new.index_at(edge)) for edge in edges)]
    return min(starts, key=lambda start: old.boundary_from(start) - start)


def _chain_steps(name: str, old: Grid, successor: str, schedule: Schedule, begins: datetime) -> Iterator[str]:
    """A self-dependency stops at a trigger's first window, so the new one needs a bridge to the old one's last."""
    for entry in schedule.depends_on:
        if entry.upstream_name:
            continue
        written, lead = entry.to_json(schedule.grid), f"In {successor}, add"
        if _is_previous(entry, old) or _is_previous(entry, schedule.grid):
            last = old.boundary_from(begins) - old.boundary(old.overlapping(Span(old.start, begins))[-1])
            first = schedule.grid.window(schedule.grid.index_at(begins)).end - begins
            written = {"offset": str(Timespan.of(-min(last, first)))}
            if not _is_previous(entry, schedule.grid):
                lead = f'In {successor}, give the self-dependency "offset": "previous" and no size, and add'
        reference = {"type": ON_TRIGGER, "referenceTrigger": {"referenceName": name}, "until": format_time(begins)}
        bridge = json.dumps(reference | {key: written[key] for key in ("offset", "size") if key in written})
        yield f"{lead} this to dependsOn, so that it carries on from {name}'s last window: {bridge}"


def _is_previous(entry: DependencyDefinition, grid: Grid) -> bool:
    one = grid.period.nominal
    return entry.offset == PREVIOUS or (entry.offset.nominal == -one and (entry.size or grid.period).nominal == one)
