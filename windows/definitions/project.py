"""Reading files and folders into definitions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from windows.definitions import documents, factory, values
from windows.definitions.findings import Findings, Place
from windows.definitions.limits import Limits
from windows.definitions.lint import lint
from windows.definitions.pipeline import PipelineDefinition
from windows.definitions.trigger import TriggerDefinition
from windows.names import name_key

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
    findings: Findings = field(default_factory=Findings)
    # A reference to something that has an error of its own is not a second error.
    broken: set[str] = field(default_factory=set)
    other_triggers: set[str] = field(default_factory=set)
    other_files: int = 0

    @property
    def notice(self) -> str:
        """What was skipped, if anything was."""
        counts = {"triggers of other types": len(self.other_triggers), "files with no trigger": self.other_files}
        skipped = [f"{what} ({count:,})" for what, count in counts.items() if count]
        return f"Skipped {' and '.join(skipped)}." if skipped else ""

    def add_trigger(self, document: Any, place: Place, limits: Limits) -> None:
        if trigger := TriggerDefinition.read(document, place, self.findings, limits):
            self.findings.warnings += lint(trigger, document, place)
            self._add(self.triggers, Entry(trigger.name, trigger, place), place.at("name"))
        else:
            self.broken.add(_key(document))

    def add_pipeline(self, name: str, table: Any, path: Path) -> None:
        place = Place(str(path)).at(name)
        try:
            name = values.name(name)
            if not isinstance(table, dict):
                raise ValueError("belongs to no pipeline. Put it under a heading, like [LoadEvents].")
        except ValueError as error:
            self.findings.error(place, str(error))
            return
        if pipeline := PipelineDefinition.read(table, place, self.findings, path.parent):
            self._add(self.pipelines, Entry(name, pipeline, place), place)
        else:
            self.broken.add(name_key(name))

    def _add(self, entries: dict[str, Entry[Definition]], entry: Entry[Definition], place: Place) -> None:
        first = entries.setdefault(name_key(entry.name), entry)
        if first is not entry:
            self.findings.error(
                place,
                f'"{first.name}" is already defined at {first.place}, and names match in any letter case. '
                "Rename or remove one.",
            )


def read_project(paths: Sequence[Path], limits: Limits) -> Project:
    """Check each definition on its own. `check_project` then checks them together."""
    project = Project()
    for path in documents.find(paths, project.findings):
        try:
            document = documents.load(path)
        except ValueError as error:
            project.findings.error(Place(str(path)), str(error))
            project.broken.add(name_key(path.stem))
            continue
        if documents.is_toml(path):
            for name, table in document.items():
                project.add_pipeline(name, table, path)
        else:
            _add_json(project, document, path, limits)
    if not (project.triggers or project.pipelines or project.findings.errors):
        project.findings.error(
            Place(", ".join(map(str, paths))),
            "holds no tumbling window trigger and no pipeline. Name a trigger's JSON file, a pipelines.toml, "
            "or a folder with those in it.",
        )
    return project


def _add_json(project: Project, document: Any, path: Path, limits: Limits) -> None:
    if factory.is_template(document):
        project.findings.warn(Place(str(path)), "ARM templates are not read. Give each trigger in it a JSON file.")
        return
    has_triggers = False
    for place, resource in factory.resources(document, path):
        if factory.is_tumbling(resource):
            factory.strip_envelope(resource)
            project.add_trigger(resource, place, limits)
        elif factory.is_other_trigger(resource):
            project.other_triggers.add(_key(resource))
        else:
            continue
        has_triggers = True
    project.other_files += not has_triggers


def _key(resource: Any) -> str:
    name = documents.member(resource, "name")
    return name_key(name) if isinstance(name, str) else ""
