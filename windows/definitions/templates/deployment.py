"""Walking a template, and those that it nests and links, for the triggers that it would deploy."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from windows.definitions import factory_resources
from windows.definitions.documents import load, member, rebuilt
from windows.definitions.expressions.syntax import quoted
from windows.definitions.factory_resources import Resource, SkippedTrigger
from windows.definitions.findings import Finding, Findings, SourceLocation
from windows.definitions.parameters import is_secret
from windows.definitions.templates import parameter_files
from windows.definitions.templates.scope import GAP, EvaluationBudget, Secret, TemplateScope, Unresolved

MAX_LEVELS = 10

_PARAMETERS = ("properties", "pipeline", "parameters")


@dataclass
class Deployment:
    found: list[Resource] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    linked: set[str] = field(default_factory=set)  # real paths
    skipped: list[SkippedTrigger] = field(default_factory=list)
    _budget: EvaluationBudget = field(default_factory=EvaluationBudget)
    _budget_on_skipped: EvaluationBudget = field(default_factory=EvaluationBudget)

    def read(self, template: Any, path: Path, given: dict[str, Any] | None) -> None:
        """With nothing `given`, the parameters file beside the template is used."""
        location, about_parameters = SourceLocation(str(path)), Findings()
        if given is None:
            file = parameter_files.find_for_template(path)
            given = parameter_files.read(file, about_parameters) if file else {}
            for name in parameter_files.undeclared(given, [template]):
                about_parameters.warn(
                    SourceLocation(str(file), name), f"{path.name} has no such parameter. Check its spelling."
                )
        try:
            self._walk(template, location, TemplateScope(template, given, self._budget), 0)
        except RecursionError:
            self.findings.error(location, "its values or variables are nested too deeply. Write them more directly.")
        except Unresolved as unresolved:
            self.findings.error(location, unresolved.reason)
            self.found.clear()  # checking thousands of copies would only delay the refusal
        if self.found or self.skipped:
            self.findings.errors += about_parameters.errors
            self.findings.warnings += about_parameters.warnings
        elif not self.findings.errors and (names := factory_resources.nested_trigger_names(template)):
            self.skipped += [SkippedTrigger(name, location, "no resource deploys it") for name in names]
            self.findings.warn(location, "holds a tumbling window trigger that no resource deploys, so it is not read.")
        if self._budget.reads_clock:
            self.findings.warn(
                location, "uses utcNow(), so each apply sees another value. Fix it with --parameters FILE."
            )

    def _walk(self, parent: Any, location: SourceLocation, scope: TemplateScope, level: int) -> None:
        resources = member(parent, "resources")
        listed = enumerate(resources) if isinstance(resources, list) else ()
        for step, resource in resources.items() if isinstance(resources, dict) else listed:
            at, kind = location.at("resources", step), str(member(resource, "type")).casefold().rpartition("/")[2]
            self._budget.resources -= 1
            if level > MAX_LEVELS or self._budget.resources < 0:
                raise Unresolved(f"deploys too many resources, or more than {MAX_LEVELS} levels of them. Split it.")
            if kind == "deployments":
                for skip_reason in self._instances(resource, at, scope):
                    if skip_reason:
                        self._skip_deployment(resource, at, scope, level + 1, skip_reason)
                    else:
                        self._deploy(_properties(resource), at.at("properties"), scope, level + 1)
            elif factory_resources.is_other_trigger(resource):
                trigger = _named(resource, scope) | {"properties": _properties(resource)}
                self.found.append(Resource(trigger, at, is_export=True))
            elif factory_resources.is_tumbling(resource) or (
                kind == "triggers" and isinstance(_properties(resource), str | dict)
            ):
                for skip_reason in self._instances(resource, at, scope):
                    if skip_reason:
                        self.skipped.append(SkippedTrigger.of(_named(resource, scope), at, skip_reason))
                    else:
                        self._add_trigger(resource, at, scope)
            else:
                # A child is deployed whatever its parent's condition says.
                self._walk(resource, at, scope, level + 1)

    def _instances(self, resource: Any, location: SourceLocation, scope: TemplateScope) -> Iterator[str]:
        """For each copy, with the scope set to it: why it is not deployed, or blank if it is."""
        loop = member(resource, "copy")
        if isinstance(count := scope.count(loop) if loop else 1, Unresolved):
            self._refuse(resource, location.at("copy", "count"), count.reason)
            return
        if not count:
            yield "its copy count is 0"
        for index in range(count):
            self._budget.resources -= 1
            if self._budget.resources < 0:
                raise Unresolved("deploys too many resources. Split it.")
            with scope.inside(scope.resource_loops(loop, index) if loop else scope.loops):
                condition = scope.resolve(member(resource, "condition"))
                condition = condition.value if isinstance(condition, Secret) else condition
                if condition is None or condition is True:
                    yield ""
                elif condition is False:
                    yield "its condition is false"
                else:
                    reason = condition.reason if isinstance(condition, Unresolved) else "must be true or false."
                    self._refuse(resource, location.at("condition"), reason)
                    return

    def _refuse(self, resource: Any, location: SourceLocation, message: str) -> None:
        if factory_resources.nested_trigger_names(resource) or factory_resources.is_tumbling(resource):
            self.findings.error(location, message)
        elif member(resource, "properties", "templateLink"):
            self.findings.warn(location, f"{message} Until then, the linked template is not followed.")

    def _add_trigger(self, resource: Any, location: SourceLocation, scope: TemplateScope) -> None:
        faults: list[Finding] = []
        self._budget.resources -= 4 + len(repr(resource)) // 1000
        written = _named(resource, scope) | {"properties": scope.resolve(_properties(resource))}
        trigger = _settled(written, location, faults, ())
        if faults or factory_resources.is_tumbling(trigger) or factory_resources.is_other_trigger(trigger):
            self.found.append(Resource(trigger, location, is_export=True, faults=tuple(faults)))

    def _deploy(self, properties: Any, location: SourceLocation, scope: TemplateScope, level: int) -> None:
        template, link = member(properties, "template"), member(properties, "templateLink")
        default_scope = "inner" if member(scope.template, "languageVersion") == "2.0" else "outer"
        is_inner = str(member(properties, "expressionEvaluationOptions", "scope") or default_scope).lower() == "inner"
        if link:
            if not (path := self._linked_path(link, location.at("templateLink"), scope)):
                return
            location = SourceLocation(str(path))
            try:
                template = load(path)
            except ValueError as error:
                self.findings.error(location, str(error))
                return
            self._budget.resources -= path.stat().st_size // 10_000
        else:
            location = location.at("template")
        if link or is_inner:
            given = parameter_files.values(scope.resolve(member(properties, "parameters")))
            scope = TemplateScope(template, given, self._budget)
        self._walk(template, location, scope, level)

    def _skip_deployment(
        self, resource: Any, location: SourceLocation, scope: TemplateScope, level: int, reason: str
    ) -> None:
        """Walk it only for its triggers' names and its links: a file that is not known as linked is read by itself."""
        budget = self._budget_on_skipped
        unused = Deployment(linked=self.linked, _budget=budget, _budget_on_skipped=budget)
        with suppress(Unresolved):
            unused._deploy(_properties(resource), location.at("properties"), scope, level)
        self.skipped += [SkippedTrigger.of(found.resource, found.location, reason) for found in unused.found]
        self.skipped += unused.skipped

    def _linked_path(self, link: Any, location: SourceLocation, scope: TemplateScope) -> Path | None:
        """Nothing is fetched: a link is matched to the file under this template's folder that its address ends in."""
        address = _outline(scope.resolve(member(link, "relativePath") or member(link, "uri")))
        steps = re.split(f"[/{GAP}]", address[: address.lower().rfind(".json") + 5])[-4:]
        for first in range(len(steps)):
            path = Path(location.file).parent.joinpath(*steps[first:])
            if path.suffix.lower() == ".json" and os.path.isfile(path):  # noqa: PTH113 (it never raises)
                self.linked.add(os.path.realpath(path))
                return path
        self.findings.warn(location, "the linked template is not read. If it holds triggers, save it beside this file.")
        return None


def _properties(resource: Any) -> Any:
    return member(resource, "properties")


def _outline(value: Any) -> str:
    value = value.value if isinstance(value, Secret) else value
    return value.outline if isinstance(value, Unresolved) else value if isinstance(value, str) else GAP


def _named(resource: Any, scope: TemplateScope) -> dict[str, Any]:
    name = scope.resolve(member(resource, "name"))
    last = _outline(name).rpartition("/")[2]
    return {"name": name if GAP in last else last}


def _settled(value: Any, location: SourceLocation, faults: list[Finding], steps: tuple[str, ...]) -> Any:
    """Plain JSON: what is unresolved becomes a fault, and a Secret becomes a secure pipeline parameter."""
    match value:
        case Unresolved():
            faults.append(Finding(location, value.reason))
            return None
        case Secret(dict() as secrets) if steps == _PARAMETERS:
            return _settled({name: Secret(secret) for name, secret in secrets.items()}, location, faults, steps)
        case Secret() if steps[:3] != _PARAMETERS or steps == _PARAMETERS:
            message = f"{quoted(steps[-1])} is shown to all, but its parameter is secure. Use an ordinary one."
            faults.append(Finding(location, message))
            return None
        case Secret():
            plain = _settled(value.value, location, faults, steps)
            kind = "SecureString" if isinstance(plain, str) else "SecureObject"
            return plain if is_secret(plain) else {"type": kind, "value": plain}
        case dict():
            items = {
                key: _settled(child, location.at(key), faults, (*steps, key.lower())) for key, child in value.items()
            }
            inner = member(items, "value")
            return inner if is_secret(items) and is_secret(inner) else rebuilt(value, items.items())
        case list():
            return [_settled(child, location.at(position), faults, steps) for position, child in enumerate(value)]
    return value
