"""The rules that span definitions, and those that compare a definition with what is stored."""

import json
import re
from dataclasses import replace
from datetime import datetime
from graphlib import CycleError, TopologicalSorter

from windows import clock
from windows.definitions.findings import Finding, SourceLocation, partial_input_message
from windows.definitions.parameters import date_fault
from windows.definitions.period_change import steps_to_change_grid
from windows.definitions.pipeline import PipelineDefinition
from windows.definitions.project import Entry, Project
from windows.definitions.recurrence_checks import long_wait_message, short_range_message
from windows.definitions.schedule import ON_SELF, Schedule
from windows.definitions.stored import StoredDefinitions, frozen_field_errors
from windows.definitions.succession import Input, has_predecessor, successions
from windows.definitions.trigger import TriggerDefinition
from windows.definitions.window_warnings import backfill_warnings, past_upstream_end_message, range_warnings
from windows.names import ANY_PIPELINE, name_key
from windows.timing import Link, first_difference
from windows.timing.scheduled_grid import skip_dates_of
from windows.wording import counted, did_you_mean

# Finding a close name costs a pass over all names, so a flood of errors goes without hints.
_MAX_HINTS = 50
_MAX_CYCLES = 20
_MAX_NAMED = 10
# The shell's two ways to cut the date from a variable.
_CUT_DATE = re.compile(r"\$\{TW_WINDOW_(START|END)(%%?T\*|:0?:10)\}")


def check_project(project: Project, stored: StoredDefinitions, now: datetime | None = None) -> None:
    """Add to the project's findings what would be wrong once it was stored, and put back the secrets that it masks."""
    checker = _Checker(project, stored, now or clock.now())
    for key, entry in project.triggers.items():
        known, schedule, location = stored.triggers.get(key), entry.definition.schedule, _schedule_location(entry)
        unmasked = entry.definition.with_secrets(known.parameters if known else {}, entry.location, project.findings)
        project.triggers[key] = entry._replace(definition=unmasked)
        checker.check_upstreams(entry)
        checker.check_parameter_names(entry.definition, entry.location)
        checker.check_command_dates(entry.definition)
        checker.check_uneven_job(entry)
        if known and known.last_opened is not None:
            errors = list(frozen_field_errors(schedule, known, known.last_opened, checker.now, location))
            if errors and known.grid.without_skips != schedule.grid.without_skips:
                errors[-1] = errors[-1]._replace(snippet=checker.steps_to_change_grid(key, schedule))
            project.findings.errors += errors
        else:
            to_come = checker.to_come(entry.definition)
            project.findings.warnings += backfill_warnings(schedule, to_come, checker.now, location)
    checker.check_stored_dependents()
    if not project.findings.errors:  # a missing upstream or a refused period would look like a gap
        checker.check_gaps()
    checker.check_cycles()
    checker.check_pipelines()
    checker.check_pools()
    checker.check_sharing()
    checker.check_refreshes()


class _Checker:
    def __init__(self, project: Project, stored: StoredDefinitions, now: datetime) -> None:
        self.project, self.stored, self.findings, self.now = project, stored, project.findings, now
        self.hints_left = _MAX_HINTS
        archived = {key for key, trigger in stored.triggers.items() if trigger.is_archived}
        self.archived = archived - project.triggers.keys()
        self.pipelines = stored.pipelines | {key: entry.name for key, entry in project.pipelines.items()}
        self.names = {key: trigger.name for key, trigger in (stored.triggers | project.triggers).items()}
        self.schedules = stored.triggers | {key: entry.definition.schedule for key, entry in project.triggers.items()}

    def to_come(self, trigger: TriggerDefinition) -> range:
        """The windows that have yet to open."""
        known, schedule = self.stored.triggers.get(trigger.key), trigger.schedule
        if known and first_difference(known.grid, schedule.grid) > known.grid.boundary(known.next_index):
            return range(known.next_index, schedule.stop_index)
        return range(schedule.stop_index)

    def check_pipelines(self) -> None:
        defined = self.pipelines.keys() | self.project.broken
        lacking: dict[str, list[Entry[TriggerDefinition]]] = {}
        for entry in self.project.triggers.values():
            if not (key := name_key(entry.definition.pipeline_name)):
                self.findings.warn(
                    entry.location.at("properties", "pipeline"),
                    "names no pipeline, so the trigger cannot start. Add a pipelineReference.",
                )
            elif key not in defined and ANY_PIPELINE not in defined:
                lacking.setdefault(key, []).append(entry)
            elif ANY_PIPELINE in self.project.pipelines and not self._pipeline_in_files(entry.definition):
                self.findings.warn(
                    entry.location.at("properties", "pipeline"),
                    f'runs the stored pipeline "{self.pipelines[key]}", which these files do not have, and not their '
                    '["*"]. To change what it runs, give it a table of its own.',
                )
        if not lacking:
            return
        entries = [entry for group in lacking.values() for entry in group]
        names = [group[0].definition.pipeline_name for group in lacking.values()]
        listed = ", ".join(f'"{name}"' for name in names[:_MAX_NAMED])
        listed += f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        subject, them = (f"pipelines {listed} are", "them") if len(names) > 1 else (f"pipeline {listed} is", "it")
        hints = "".join(dict.fromkeys(self._hint(name, self.pipelines) for name in names[:_MAX_NAMED]))
        self.findings.warnings.append(
            Finding(
                entries[0].location.at("properties", "pipeline", "pipelineReference", "referenceName"),
                f"the {subject} not defined, so {counted(len(entries), 'trigger')} cannot start.{hints} "
                f"Add {them} to pipelines.toml, with the command that a window runs.",
                "\n".join(f'[{_toml_key(name)}]\ncommand = ""' for name in names),
            )
        )

    def check_command_dates(self, trigger: TriggerDefinition) -> None:
        """A command cannot be evaluated as an expression can, but the usual way to miss a local date can be seen."""
        entry, schedule = self._pipeline_in_files(trigger), trigger.schedule
        if schedule.time_zone and entry and (cut := _CUT_DATE.search(str(entry.definition.command))):
            same = {"": f"@substring(trigger().outputs.window{cut[1]}Time, 0, 10)"}
            if date_fault(same, schedule.grid, schedule.delay):
                self.findings.warn(
                    entry.location.at("command"),
                    f"{cut[0]} is the date in UTC, which misses {trigger.name}'s date in {schedule.time_zone}. "
                    f"Use TW_WINDOW_DATE, or cut it from TW_WINDOW_{cut[1]}_LOCAL.",
                )

    def check_uneven_job(self, entry: Entry[TriggerDefinition]) -> None:
        """A job that loads the day of its start would pass over the rest of a weekend or holiday."""
        trigger, grid = entry.definition, entry.definition.schedule.grid
        if not (skip_dates_of(grid) or (grid.lengths.longest > grid.lengths.shortest * 1.2)):  # more than months do
            return
        from windows.definitions.sharing import is_passed_no_end  # it loads the parser of expressions

        table = self._pipeline_in_files(trigger)
        if is_passed_no_end(table.definition.command if table else "", trigger.properties.pipeline.parameters):
            self.findings.warn(
                _schedule_location(entry).at("schedule"),
                f"makes some windows longer than others, and {trigger.name}'s job is passed a start or date with no "
                "end. It must work on all of its window, or the rest turns green unprocessed. Pass windowEndTime too.",
            )

    def check_parameter_names(self, trigger: TriggerDefinition, location: SourceLocation) -> None:
        pipeline = self._pipeline_in_files(trigger)
        command = pipeline.definition.command if pipeline else ""
        for name in trigger.properties.pipeline.parameters if command and isinstance(command, str) else ():
            if not (name.isascii() and f"TW_PARAM_{name}".isidentifier()):
                self.findings.warn(
                    location.at("properties", "pipeline", "parameters", name),
                    "may never reach the job, as /bin/sh can drop a variable with such a name. Use only A to Z, "
                    "digits and _, or write the pipeline's command as a list.",
                )

    def _pipeline_in_files(self, trigger: TriggerDefinition) -> Entry[PipelineDefinition] | None:
        return self.project.pipelines.get(self._pipeline_key(trigger.pipeline_name))

    def _pipeline_key(self, name: str) -> str:
        return name_key(name) if name_key(name) in self.pipelines else ANY_PIPELINE

    def check_sharing(self) -> None:
        """Either a pipeline with max_windows or its trigger may be stored, with only the other in the files."""
        commands = {key: command for key, command in self.stored.sharing.items() if key not in self.project.pipelines}
        for key, (_, pipeline, _) in self.project.pipelines.items():
            if pipeline.max_windows > 1:
                commands[key] = pipeline.command
        if not commands:
            return
        from windows.definitions.sharing import check_shared_job  # it loads the parser of expressions

        for key, name in self.names.items():
            entry = self.project.triggers.get(key)
            called = entry.definition.pipeline_name if entry else self.stored.triggers[key].pipeline_name
            if key in self.archived or not called or (used := self._pipeline_key(called)) not in commands:
                continue
            table = self.project.pipelines.get(used)
            if entry:
                parameters = entry.definition.properties.pipeline.parameters
                call = entry.location.at("properties", "pipeline")
                check_shared_job(name, commands[used], parameters, call, table and table.location, self.findings)
            elif table:
                parameters = self.stored.triggers[key].parameters
                check_shared_job(name, commands[used], parameters, None, table.location, self.findings)

    def check_refreshes(self) -> None:
        """As with max_windows, only one of the trigger and its pipeline may be in the files."""
        for key, name in self.names.items():
            entry, known = self.project.triggers.get(key), self.stored.triggers.get(key)
            if entry:
                called, fields = entry.definition.pipeline_name, entry.definition.schedule.refresh_fields
            elif known and not known.is_archived:
                called, fields = known.pipeline_name, known.refresh_fields
            else:
                continue
            if not (fields and called) or (used := self._pipeline_key(called)) not in self.pipelines:
                continue
            table = self.project.pipelines.get(used)
            if table.definition.idempotent if table else used in self.stored.idempotent:
                continue
            if entry:
                self.findings.error(
                    _schedule_location(entry).at(fields[0]),
                    f'runs windows again by itself, and the pipeline "{self.pipelines[used]}" is not idempotent. '
                    "If running a window twice does no harm, set idempotent = true in pipelines.toml.",
                )
            elif table:
                self.findings.error(
                    table.location.at("idempotent"),
                    f"must be true, as {name} runs windows again by itself. "
                    f"Set it, or remove {' and '.join(fields)} from that trigger.",
                )

    def check_pools(self) -> None:
        pools = self.stored.pools | {key: entry.name for key, entry in self.project.pools.items()}
        for _, pipeline, location in self.project.pipelines.values():
            if (pool := pipeline.pool) and pool not in pools and pool not in self.project.broken:
                cure = self._hint(pool, pools) or f" Add it under [pools], with its size: {_toml_key(pool)} = 8"
                self.findings.error(location.at("pool"), f'there is no pool named "{pool}".{cure}')

    def check_stored_dependents(self) -> None:
        """An endTime or a holiday in the files can strand a trigger that they do not mention."""
        for key, dependent in self.stored.triggers.items():
            for upstream, link in () if key in self.project.triggers or key in self.archived else dependent.links:
                if entry := self.project.triggers.get(upstream):
                    to_come = range(dependent.next_index, dependent.stop_index)
                    link = replace(link, upstream=entry.definition.schedule.grid)
                    self._check_end(link, dependent.name, to_come, upstream, _schedule_location(entry).at("endTime"))
                    if message := self._long_wait(link, key, to_come, upstream):
                        self.findings.warn(_schedule_location(entry), message)

    def check_gaps(self) -> None:
        """Time that `until` leaves uncovered, in the files' triggers and in stored ones that depend on them."""
        for key in sorted(self.schedules.keys() - self.archived):
            links = self._links(key)
            edited = [self.project.triggers[upstream] for upstream, _ in links if upstream in self.project.triggers]
            if not ((own := self.project.triggers.get(key)) or edited):
                continue
            inputs = [Input(self.names[other], link, self.schedules[other].stop_index) for other, link in links]
            for succession in successions(inputs, self.schedules[key].stop_index):
                if not (message := succession.describe_gap(self.names[key])):
                    continue
                if own:
                    location = _schedule_location(own).at("dependsOn", succession.position, "until")
                else:
                    sides = [side.upstream for side in (succession.old, succession.new) if side]
                    location = _schedule_location(min(edited, key=lambda entry: entry.name not in sides))
                self.findings.error(location, message)

    def steps_to_change_grid(self, key: str, schedule: Schedule) -> str:
        has_upstreams = any(upstream != key for upstream, _ in self._links(key))
        dependents = [
            self.names[other]
            for other in sorted(self.schedules.keys() - self.archived - {key})
            if any(upstream == key and not link.until for upstream, link in self._links(other))
        ]
        old = self.stored.triggers[key]
        return steps_to_change_grid(old, schedule, self.names, dependents, self.now, has_upstreams=has_upstreams)

    def _links(self, key: str) -> list[tuple[str, Link]]:
        """A trigger's dependencies on triggers that exist, itself included, as they will be once this is stored."""
        if key not in self.project.triggers:
            known = self.stored.triggers[key]
            links = [*known.links, *((key, link) for link in known.self_links)]
            return [(upstream, replace(link, upstream=self.schedules[upstream].grid)) for upstream, link in links]
        schedule = self.project.triggers[key].definition.schedule
        return [
            (upstream, entry.link(schedule.grid, self.schedules[upstream].grid))
            for entry in schedule.depends_on
            if (upstream := name_key(entry.upstream_name or key)) in self.schedules
        ]

    def check_upstreams(self, entry: Entry[TriggerDefinition]) -> None:
        for position, name in entry.definition.upstream_names():
            key, location = name_key(name), _schedule_location(entry).at("dependsOn", position)
            reference = location.at("referenceTrigger", "referenceName")
            if key == entry.definition.key:
                self.findings.error(reference, f'names this trigger itself. Use the type "{ON_SELF}" for that.')
            elif key in self.archived:
                self.findings.error(
                    reference, f'"{name}" is archived. Apply its file again, or remove this dependency.'
                )
            elif key in self.schedules:
                self._check_range(entry.definition, position, key, location)
            elif key in self.project.other_triggers:
                self.findings.error(
                    reference, f'"{name}" is not a tumbling window trigger, so it has no windows. Name one that is.'
                )
            elif key not in self.project.broken:
                cure = self._hint(name, self.names) or " Give its file as well, or apply that first."
                self.findings.error(reference, f'there is no trigger named "{name}".{cure}')

    def check_cycles(self) -> None:
        upstreams = {key: {upstream for upstream, _ in trigger.links} for key, trigger in self.stored.triggers.items()}
        for key, entry in self.project.triggers.items():
            upstreams[key] = {name_key(name) for _, name in entry.definition.upstream_names()} - {key}
        for _ in range(_MAX_CYCLES):
            try:
                TopologicalSorter({key: sorted(keys) for key, keys in upstreams.items()}).prepare()
                return
            except CycleError as error:
                cycle = error.args[1][:0:-1]
            # What is stored has no cycle, so one of these comes from a file. Begin there.
            first = cycle.index(min(key for key in cycle if key in self.project.triggers))
            cycle = cycle[first:] + cycle[: first + 1]
            self.findings.error(
                _schedule_location(self.project.triggers[cycle[0]]).at("dependsOn"),
                f"these triggers wait for each other in a cycle: {' -> '.join(self.names[key] for key in cycle)}. "
                "Remove one of those dependencies.",
            )
            upstreams[cycle[0]].remove(cycle[1])

    def _check_range(self, trigger: TriggerDefinition, position: int, upstream: str, location: SourceLocation) -> None:
        link = trigger.schedule.depends_on[position].link(trigger.schedule.grid, self.schedules[upstream].grid)
        name, to_come, links = self.names[upstream], self.to_come(trigger), self._links(trigger.key)
        siblings = tuple(other for key, other in links if key == upstream)
        if not trigger.schedule.schedule:
            self.findings.warnings += range_warnings(link, name, location)
        elif message := self._long_wait(link, trigger.key, to_come, upstream):
            report = self.findings.warn if link.offset else self.findings.error
            report(location.at("offset"), message)
        elif message := short_range_message(link, siblings, trigger.name, to_come, name):
            self.findings.warn(location.at("size"), message)
        if (clipped := link.clipped(to_come)) and not has_predecessor(link, (other for _, other in links)):
            self.findings.warn(location, partial_input_message(trigger.name, link.grid, clipped, name, link.upstream))
        self._check_end(link, trigger.name, to_come, upstream, location)

    def _long_wait(self, link: Link, key: str, to_come: range, upstream: str) -> str:
        if not self.schedules[key].recurrence_json:
            return ""
        if (known := self.stored.triggers.get(key)) and known.last_opened is not None:
            to_come = range(max(to_come.start, link.grid.index_at(self.now)), to_come.stop)  # its past cannot change
        return long_wait_message(link, self.names[key], to_come, self.names[upstream])

    def _check_end(self, link: Link, name: str, to_come: range, upstream: str, location: SourceLocation) -> None:
        stop_index = self.schedules[upstream].stop_index
        if message := past_upstream_end_message(link, name, to_come, self.names[upstream], stop_index, self.now):
            self.findings.warn(location, message)

    def _hint(self, name: str, names: dict[str, str]) -> str:
        self.hints_left -= 1
        return did_you_mean(name, names.values()) if self.hints_left >= 0 else ""


def _schedule_location(entry: Entry[TriggerDefinition]) -> SourceLocation:
    return entry.location.at("properties", "typeProperties")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
