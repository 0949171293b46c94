"""Reading files and folders into definitions."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from windows.definitions import documents, factory, infrastructure, values
from windows.definitions.adf import refusals
from windows.definitions.changes import trigger_differences
from windows.definitions.factory import Found, Skipped
from windows.definitions.findings import Findings, Place
from windows.definitions.limits import Limits
from windows.definitions.lint import lint, misplaced
from windows.definitions.pipeline import POOLS, PipelineDefinition, check_kind, pool_size
from windows.definitions.remote import is_exposed
from windows.definitions.trigger import TriggerDefinition
from windows.names import ANY_PIPELINE, name_key
from windows.wording import counted

Definition = TypeVar("Definition")


class Entry(NamedTuple, Generic[Definition]):
    name: str
    definition: Definition
    place: Place


@dataclass
class Project:
    """The valid definitions in some files, by `name_key`, and what is wrong with the rest."""

    triggers: dict[str, Entry[TriggerDefinition]] = field(default_factory=dict)
    pipelines: dict[str, Entry[PipelineDefinition]] = field(default_factory=dict)
    pools: dict[str, Entry[int]] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    # A reference to something that has an error of its own is not a second error.
    broken: set[str] = field(default_factory=set)
    other_triggers: set[str] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)
    other_files: int = 0

    @property
    def notices(self) -> list[str]:
        """What was skipped. A trigger with a copy in an export is named once."""
        triggers = {(name_key(trigger.name), trigger.reason): str(trigger) for trigger in reversed(self.skipped)}
        files = [f"Skipped {counted(self.other_files, 'file')} with no trigger."] if self.other_files else []
        return [*sorted(triggers.values()), *files]

    def add_trigger(self, document: Any, place: Place, limits: Limits) -> None:
        if trigger := TriggerDefinition.read(document, place, self.findings, limits):
            self.findings.errors += misplaced(trigger, place)
            self.findings.warnings += lint(trigger, document, place)
            if limits.adf:
                self.findings.errors += refusals(trigger, document, place)
            self._add(self.triggers, Entry(trigger.name, trigger, place), place.at("name"))
        else:
            self.broken.add(Found(document, place, is_export=False).key)

    def add_pipeline(self, name: str, table: Any, path: Path) -> None:
        place = Place(str(path)).at(name)
        try:
            name = name if name == ANY_PIPELINE else values.name(name)
            if not isinstance(table, dict):
                raise ValueError("belongs to no pipeline. Put it under a heading, like [LoadEvents].")
        except ValueError as error:
            self.findings.error(place, str(error))
            return
        pipeline = PipelineDefinition.read(table, place, self.findings, path.parent)
        if check_kind(table, place, self.findings) and pipeline:
            if pipeline.token_env and is_exposed(pipeline.url):
                self.findings.warn(place.at("url"), "is plain http, so the token travels unencrypted. Use https.")
            self._add(self.pipelines, Entry(name, pipeline, place), place)
        else:
            self.broken.add(name_key(name))

    def add_pools(self, table: Any, path: Path) -> None:
        place = Place(str(path)).at(POOLS)
        if not isinstance(table, dict):
            self.findings.error(place, "must be a heading, [pools], with a line under it for each, like erp = 8.")
            return
        for name, size in table.items():
            try:
                self._add(self.pools, Entry(values.name(name), pool_size(size), place.at(name)), place.at(name))
            except ValueError as error:
                self.findings.error(place.at(name), str(error))
                self.broken.add(name_key(name))

    def _add(self, entries: dict[str, Entry[Definition]], entry: Entry[Definition], place: Place) -> None:
        first = entries.setdefault(name_key(entry.name), entry)
        if first is not entry:
            self.findings.error(
                place,
                f'"{first.name}" is already defined at {first.place}, and names match in any letter case. '
                "Rename or remove one.",
            )


def read_project(paths: Sequence[Path], limits: Limits, parameters: Path | None = None) -> Project:
    """Check each definition on its own. `check_project` then checks them together.

    `parameters` is a parameters file for every template, in place of the one beside it.
    """
    project = Project()
    found: list[Found] = []
    templates: dict[Path, Any] = {}
    for path in documents.find(paths, project.findings):
        if path not in paths and _pass_over(project, path):
            continue
        try:
            document = documents.load(path)
        except ValueError as error:
            _add_unreadable(project, path, error, is_named=path in paths)
            continue
        if documents.is_toml(path):
            for name, table in document.items():
                if name_key(name) == POOLS:
                    project.add_pools(table, path)
                else:
                    project.add_pipeline(name, table, path)
        elif factory.is_template(document):
            templates[path] = document
        else:
            found += _plain_triggers(project, document, path, is_named=path in paths)
    if templates or parameters:
        found += _template_triggers(project, templates, parameters)
    copies = defaultdict(list)
    for each in found:
        if factory.is_other_trigger(each.resource):
            project.other_triggers.add(each.key)
            kind = documents.member(each.resource, "properties", "type")
            project.skipped.append(Skipped.of(each, f"its type is {kind}"))
        else:
            copies[each.key or str(each.place)].append(each)
    for same in copies.values():
        _add_copies(project, same, limits)
    # A broken parameters file or linked template is met once in its folder, and again from its template.
    project.findings.errors[:] = dict.fromkeys(project.findings.errors)
    if not (project.triggers or project.pipelines or project.pools or project.findings.errors):
        project.findings.error(
            Place(", ".join(map(str, paths))),
            "holds no tumbling window trigger and no pipeline. Name a trigger's JSON file, a template, "
            "a pipelines.toml, or a folder with those in it.",
        )
    return project


def _pass_over(project: Project, path: Path) -> bool:
    """Whether a file that a search found is left unparsed. Bicep or Terraform with a trigger in it draws a warning."""
    if cure := infrastructure.cure(path):
        if not infrastructure.is_compiled(path) and documents.mentions(path, infrastructure.TRIGGER_SIGNS):
            project.findings.warn(Place(str(path)), cure)
        return True
    is_bulk_data = not documents.is_toml(path) and factory.is_bulk_data(path)
    project.other_files += is_bulk_data
    return is_bulk_data


def _add_unreadable(project: Project, path: Path, error: ValueError, is_named: bool) -> None:
    text = error.text if isinstance(error, documents.Malformed) else ""
    if is_named or documents.is_toml(path) or not factory.is_plainly_unrelated(path, text):
        project.findings.error(Place(str(path)), str(error))
        project.broken.add(name_key(path.stem))
    else:
        project.findings.warn(Place(str(path)), f"{error} It is skipped, as it shows no sign of a tumbling trigger.")


def _plain_triggers(project: Project, document: Any, path: Path, is_named: bool) -> list[Found]:
    triggers, place = [], Place(str(path))
    for each in factory.resources(document, path):
        if factory.is_tumbling(each.resource) or factory.is_other_trigger(each.resource):
            triggers.append(factory.as_definition(each))
        elif names := factory.buried_triggers(each.resource):
            project.skipped += [Skipped(name, each.place, "it is inside JSON of another shape") for name in names]
            project.findings.warn(
                each.place, "holds a tumbling window trigger where none is read. Give the trigger a file of its own."
            )
    if triggers and documents.member(document, "nextLink"):
        project.findings.warn(place.at("nextLink"), "this is one page of a listing. Save the other pages beside it.")
    if is_named and documents.member(document, "contentVersion"):
        project.findings.warn(place, "is not a template. To use it for a template's values, name it with --parameters.")
    project.other_files += not triggers
    return triggers


def _template_triggers(project: Project, templates: dict[Path, Any], parameters: Path | None) -> list[Found]:
    # These load the expression parser, which most projects do not need.
    from windows.definitions.templates import parameter_files
    from windows.definitions.templates.deployment import Deployment

    given = parameter_files.read(parameters, project.findings) if parameters else None
    for name in parameter_files.undeclared(given or {}, templates.values()):
        project.findings.warn(Place(str(parameters), name), "no template has this parameter. Check its spelling.")
    deployments: dict[str, Deployment] = {}
    for path, template in templates.items():
        deployment = deployments[os.path.realpath(path)] = Deployment()
        deployment.read(template, path, given)
    # A linked template gets its values from the one that links it. Those in a cycle are kept, for their errors.
    linked = {path for own, each in deployments.items() if own not in each.linked for path in each.linked}
    found = []
    for deployment in (each for own, each in deployments.items() if own not in linked):
        found += deployment.found
        project.findings.errors += deployment.findings.errors
        project.findings.warnings += dict.fromkeys(deployment.findings.warnings)
        project.skipped += deployment.skipped
        project.other_files += not (deployment.found or deployment.skipped)
    return found


def _add_copies(project: Project, copies: list[Found], limits: Limits) -> None:
    """A trigger's own file wins over exports, and the last export over the rest. Two that tie are an error."""
    last = max(Path(each.place.file) for each in copies)
    chosen = [each for each in copies if not each.is_export] or [e for e in copies if Path(e.place.file) == last]
    for each in chosen:
        if each.faults:
            project.findings.errors += each.faults
            project.broken.add(each.key)
        else:
            project.add_trigger(each.resource, each.place, limits)
    winner, places = project.triggers.get(copies[0].key), {each.place for each in chosen}
    for each in copies:
        if winner and each.place not in places and (how := _difference(winner.definition, each, limits)):
            project.findings.warn(each.place, f'"{winner.name}" is taken from {winner.place.file}. This copy {how}')


def _difference(winner: TriggerDefinition, copy: Found, limits: Limits) -> str:
    findings = Findings(errors=list(copy.faults))
    if copy.faults or not (other := TriggerDefinition.read(copy.resource, copy.place, findings, limits)):
        return f"cannot be compared with it: {findings.errors[0].message}"
    fields = ", ".join(difference.field for difference in trigger_differences(winner, other)[:5])
    return f"differs in {fields}. Export it again, or remove the copy that is out of date." if fields else ""
