"""The rules that span definitions, and those that compare a definition with what is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from windows.definitions.dependency import ON_SELF
from windows.definitions.findings import Finding, Place, partial_input
from windows.definitions.project import Entry, Project
from windows.definitions.schedule import Schedule
from windows.definitions.trigger import TriggerDefinition
from windows.names import name_key
from windows.timing import Grid, format_time
from windows.wording import did_you_mean

# Finding a close name costs a pass over all names, so a flood of errors goes without hints.
_MOST_HINTS = 50
_MOST_CYCLES = 20


class StoredTrigger(NamedTuple):
    name: str
    frequency: str
    interval: int
    grid: Grid
    upstreams: list[str]  # the keys of the other triggers that it depends on
    next_index: int
    last_opened: int | None


@dataclass(frozen=True)
class Stored:
    """What the database holds, by `name_key`."""

    triggers: dict[str, StoredTrigger] = field(default_factory=dict)
    pipelines: dict[str, str] = field(default_factory=dict)


def check_project(project: Project, stored: Stored) -> None:
    """Add to the project's findings what would be wrong once it was stored."""
    checker = _Checker(project, stored)
    for key, entry in project.triggers.items():
        checker.check_pipeline(entry)
        checker.check_upstreams(entry)
        if key in stored.triggers:
            project.findings.errors += _history(entry.definition.schedule, stored.triggers[key], _schedule_place(entry))
    checker.check_cycles()


class _Checker:
    def __init__(self, project: Project, stored: Stored) -> None:
        self.project, self.stored, self.findings = project, stored, project.findings
        self.hints_left = _MOST_HINTS
        self.pipelines = stored.pipelines | {key: entry.name for key, entry in project.pipelines.items()}
        self.names = {key: each.name for key, each in (stored.triggers | project.triggers).items()}
        self.grids = {key: each.grid for key, each in stored.triggers.items()}
        self.grids |= {key: entry.definition.schedule.grid for key, entry in project.triggers.items()}

    def check_pipeline(self, entry: Entry[TriggerDefinition]) -> None:
        name, place = entry.definition.pipeline_name, entry.place.at("properties", "pipeline")
        if not name:
            self.findings.warn(place, "names no pipeline, so the trigger cannot start. Add a pipelineReference.")
        elif name_key(name) not in self.pipelines and name_key(name) not in self.project.broken:
            self.findings.warn(
                place.at("pipelineReference", "referenceName"),
                f'the pipeline "{name}" is not defined, so the trigger cannot start.'
                + (self._hint(name, self.pipelines) or " Add it to pipelines.toml."),
            )

    def check_upstreams(self, entry: Entry[TriggerDefinition]) -> None:
        for position, name in entry.definition.upstream_names():
            key, place = name_key(name), _schedule_place(entry).at("dependsOn", position)
            reference = place.at("referenceTrigger", "referenceName")
            if key == entry.definition.key:
                self.findings.error(reference, f'names this trigger itself. Use the type "{ON_SELF}" for that.')
            elif key in self.grids:
                self._check_clipping(entry.definition, position, key, place)
            elif key in self.project.other_triggers:
                self.findings.error(
                    reference, f'"{name}" is not a tumbling window trigger, so it has no windows. Name one that is.'
                )
            elif key not in self.project.broken:
                cure = self._hint(name, self.names) or " Give its file as well, or apply that first."
                self.findings.error(reference, f'there is no trigger named "{name}".{cure}')

    def check_cycles(self) -> None:
        upstreams = {key: set(each.upstreams) for key, each in self.stored.triggers.items()}
        for key, entry in self.project.triggers.items():
            upstreams[key] = {name_key(name) for _, name in entry.definition.upstream_names()} - {key}
        for _ in range(_MOST_CYCLES):
            try:
                TopologicalSorter({key: sorted(each) for key, each in upstreams.items()}).prepare()
                return
            except CycleError as error:
                cycle = error.args[1][:0:-1]
            # What is stored has no cycle, so one of these comes from a file. Begin there.
            first = cycle.index(min(key for key in cycle if key in self.project.triggers))
            cycle = cycle[first:] + cycle[: first + 1]
            self.findings.error(
                _schedule_place(self.project.triggers[cycle[0]]).at("dependsOn"),
                f"these triggers wait for each other in a cycle: {' -> '.join(self.names[key] for key in cycle)}. "
                "Remove one of those dependencies.",
            )
            upstreams[cycle[0]].remove(cycle[1])

    def _check_clipping(self, trigger: TriggerDefinition, position: int, upstream: str, place: Place) -> None:
        schedule, grid = trigger.schedule, self.grids[upstream]
        known = self.stored.triggers.get(trigger.key)
        to_come = range(known.next_index if known and known.grid == schedule.grid else 0, schedule.stop_index)
        if clipped := schedule.depends_on[position].link(schedule.grid, grid).clipped(to_come):
            self.findings.warn(place, partial_input(trigger.name, schedule.grid, clipped, self.names[upstream], grid))

    def _hint(self, name: str, names: dict[str, str]) -> str:
        self.hints_left -= 1
        return did_you_mean(name, names.values()) if self.hints_left >= 0 else ""


def _history(schedule: Schedule, stored: StoredTrigger, place: Place) -> Iterator[Finding]:
    """An edit may not move, or remove, a window that has opened."""
    if stored.last_opened is None:
        return
    old, new = stored.grid, schedule.grid
    has_new_period = old.period.nominal != new.period.nominal or old.period.months != new.period.months
    frozen = {
        "frequency": (has_new_period and stored.frequency != schedule.frequency, stored.frequency),
        "interval": (has_new_period and stored.interval != schedule.interval, stored.interval),
        "startTime": (old.start != new.start, format_time(old.start)),
        "timeZone": (old.zone != new.zone, str(old.zone)),
    }
    for key, (has_changed, was) in frozen.items():
        if has_changed:
            yield Finding(
                place.at(key),
                f"is frozen, because {stored.name} has windows. Put it back ({was}), or end this trigger with an "
                "endTime and add one of another name.",
            )
    if old == new and schedule.stop_index <= stored.last_opened:
        end = format_time(old.boundary(stored.last_opened + 1))
        yield Finding(place.at("endTime"), f'would remove a window that has opened. Use "{end}" or later.')


def _schedule_place(entry: Entry[TriggerDefinition]) -> Place:
    return entry.place.at("properties", "typeProperties")
