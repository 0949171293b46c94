"""What a template's expressions can see. Nothing is evaluated until a trigger needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from windows import clock
from windows.definitions.documents import member, rebuilt
from windows.definitions.expressions import formats
from windows.definitions.expressions.arguments import Format
from windows.definitions.expressions.limits import MAX_BYTES
from windows.definitions.expressions.scope import Scope
from windows.definitions.expressions.syntax import Call, Node, parse, quoted
from windows.definitions.expressions.text import string
from windows.definitions.templates.functions import ARM_FUNCTIONS
from windows.wording import did_you_mean

GAP = "\0"
MAX_COPIES = 800

_COMPACT = Format("yyyyMMddTHHmmssZ")
_JOINERS = ("concat", "format", "uri")
# These look at what a list or an object holds. Other functions pass it on, whether it is resolved or not.
_INSPECTORS = ("contains", "equals", "intersection", "join", "max", "min", "string", "union")
_RESOURCE_LOOP = ""


@dataclass
class Unresolved(Exception):
    """Stands in for a value, or is raised. `outline` is the text that it would be, with a GAP for each unknown."""

    reason: str
    outline: str = GAP


@dataclass
class Secret:
    """A value that a secure parameter went into."""

    value: Any


@dataclass
class EvaluationBudget:
    """Shared by a template and all that it deploys, so that loops and links cannot multiply the limits."""

    allowance: int = 100 * MAX_BYTES
    resources: int = 20_000
    reads_clock: bool = False


def _parameters(scope: "TemplateScope", name: str) -> Any:
    return scope.named("parameters", name)


def _variables(scope: "TemplateScope", name: str) -> Any:
    return scope.named("variables", name)


def _copy_index(scope: "TemplateScope", loop: Any = _RESOURCE_LOOP, offset: int = 0) -> int:
    if isinstance(loop, int):
        loop, offset = _RESOURCE_LOOP, loop
    if loop == _RESOURCE_LOOP and loop not in scope.loops:
        raise ValueError('no resource is being copied here. Name the loop, or give the resource a "copy".')
    if (key := string(loop).casefold()) not in scope.loops:
        raise ValueError(f'no loop named {quoted(loop)} is around it. Use the name of a "copy" that is.')
    return scope.loops[key] + offset


def _utc_now(scope: "TemplateScope", format: Format = _COMPACT) -> str:
    scope.budget.reads_clock = True
    return formats.write(clock.now(), format)


@dataclass
class TemplateScope(Scope):
    template: Any
    given: dict[str, Any]  # by name in lower case
    budget: EvaluationBudget
    loops: dict[str, int] = field(default_factory=dict)  # the index in each loop, by its name in lower case
    _known: dict[tuple[str, str], Any] = field(default_factory=dict)
    _sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    _saw_secret: bool = False

    functions = ARM_FUNCTIONS | {
        "parameters": _parameters,
        "variables": _variables,
        "copyIndex": _copy_index,
        "utcNow": _utc_now,
    }
    unknown_cure = "Write the value itself, or make it a parameter and give it with --parameters FILE."

    def resolve(self, written: Any) -> Any:
        """`written` with each expression replaced by its value, by a Secret or by an Unresolved."""
        match written:
            case dict():
                loops = _property_loops(written)
                plain = [(key, self.resolve(part)) for key, part in written.items() if part is not loops]
                return rebuilt(written, plain + [(member(loop, "name"), self._copies(loop)) for loop in loops])
            case list():
                return [self.resolve(part) for part in written]
            case str() if written.startswith("[") and written.endswith("]"):
                return written[1:] if written.startswith("[[") else self._expression(written[1:-1])
        return written

    def count(self, loop: Any) -> int | Unresolved:
        count = self.resolve(member(loop, "count"))
        if isinstance(count, Unresolved) or (isinstance(count, int) and 0 <= count <= MAX_COPIES):
            return count
        return Unresolved(f'the count of a "copy" must be a number from 0 to {MAX_COPIES}.')

    def resource_loops(self, loop: Any, index: int) -> dict[str, int]:
        """The loops around one copy of a resource. copyIndex() with no name means the innermost resource's."""
        return self.loops | {_RESOURCE_LOOP: index, string(member(loop, "name")).casefold(): index}

    @contextmanager
    def inside(self, loops: dict[str, int]) -> Iterator[None]:
        outer, self.loops = self.loops, loops
        try:
            yield
        finally:
            self.loops = outer

    def named(self, section: str, name: str) -> Any:
        key = (section, name.casefold())
        if key not in self._known:
            self._known[key] = Unresolved(f"{section}({quoted(name)}) is defined by itself. Give it a value.")
            # The value is kept for every copy, so it must not see the loop that first asks for it.
            with self.inside({}):
                self._known[key] = self._define(section, name)
        return self._known[key]

    def evaluate(self, node: Node) -> Any:
        try:
            value = super().evaluate(node)
        except Unresolved as unresolved:
            if isinstance(node, Call) and node.name.lower() in (*_JOINERS, "parameters", "variables", "if"):
                raise
            raise Unresolved(unresolved.reason) from None
        while isinstance(value, Secret):
            self._saw_secret, value = True, value.value
        if isinstance(value, Unresolved):
            raise Unresolved(value.reason, value.outline)
        return value

    def arguments(self, call: Call) -> list[Any]:
        """Text is joined even around what is unknown: a trigger's name is the end of one that holds the factory's."""
        if call.name.lower() not in _JOINERS:
            given = super().arguments(call)
            seeks_key = call.name.lower() == "contains" and isinstance(given[0], dict)
            return self._opened(given) if call.name.lower() in _INSPECTORS and not seeks_key else given
        values, reasons = [], []
        for argument in call.arguments:
            try:
                values.append(self.evaluate(argument))
            except (Unresolved, ValueError) as error:
                values.append(error.outline if isinstance(error, Unresolved) else GAP)
                reasons.append(error.reason if isinstance(error, Unresolved) else str(error))
        if reasons:
            raise Unresolved(reasons[0], string(self.call(call.name.lower(), values)))
        return values

    def spend(self, result: Any) -> Any:
        self.allowance = self.budget.allowance
        try:
            return super().spend(result)
        finally:
            self.budget.allowance = self.allowance

    def _opened(self, value: Any) -> Any:
        """Plain JSON, at any depth. Raises what is unresolved in it."""
        match value:
            case Unresolved():
                raise Unresolved(value.reason)
            case Secret():
                self._saw_secret = True
                return self._opened(value.value)
            case dict():
                return {key: self._opened(item) for key, item in value.items()}
            case list():
                return [self._opened(item) for item in value]
        return value

    def _copies(self, loop: Any) -> list[Any] | Unresolved:
        if isinstance(count := self.count(loop), Unresolved):
            return count
        name, written, copies = member(loop, "name").casefold(), member(loop, "input"), []
        self.budget.allowance -= count * (len(repr(written)) + 100)
        if self.budget.allowance < 0:
            return Unresolved("its loops make too many values. Write fewer, or split the template.")
        for index in range(count):
            with self.inside(self.loops | {name: index}):
                copies.append(self.resolve(written))
        return copies

    def _expression(self, source: str) -> Any:
        outer, self._saw_secret = self._saw_secret, False
        try:
            self.spend(source)
            value = self.evaluate(parse(source))
            return Secret(value) if self._saw_secret else value
        except Unresolved as unresolved:
            failure = unresolved
        except ValueError as error:
            failure = Unresolved(str(error))
        finally:
            is_secure, self._saw_secret = self._saw_secret, outer
        if is_secure:
            # The reason may quote the secret.
            return Unresolved(
                f"{quoted(source)} cannot be resolved. Check the values of its parameters.", failure.outline
            )
        return failure

    def _define(self, section: str, name: str) -> Any:
        if section not in self._sections:
            self._sections[section] = by_name(member(self.template, section))
        declared, key = self._sections[section], name.casefold()
        for loop in _property_loops(declared) if section == "variables" else ():
            if member(loop, "name").casefold() == key:
                return self._copies(loop)
        if key not in declared:
            hint = did_you_mean(name[:100], list(member(self.template, section))[:200]) if declared else ""
            return Unresolved(f"{quoted(name)} is not among the template's {section}.{hint or ' Declare it.'}")
        if section == "variables" or isinstance(declared[key], Unresolved):
            return self.resolve(declared[key])
        value = self.given[key] if key in self.given else self.resolve(member(declared[key], "defaultValue"))
        if value is None and not member(declared[key], "nullable"):
            return Unresolved(
                f"the template parameter {quoted(name)} has no value. "
                "Give it a defaultValue, or name a parameters file with --parameters FILE."
            )
        return _as_declared(name, value, declared[key])


def by_name(section: Any) -> dict[str, Any]:
    """An object's members by name in lower case. One that is given twice is Unresolved."""
    members: dict[str, Any] = {}
    for name, value in section.items() if isinstance(section, dict) else ():
        is_repeated = name.casefold() in members or name in getattr(section, "repeated", ())
        members[name.casefold()] = Unresolved(f"{quoted(name)} is given twice. Keep one.") if is_repeated else value
    return members


def _property_loops(written: dict[str, Any]) -> list[Any]:
    """The entries of an object's "copy", each of which makes a list in that object."""
    loops = member(written, "copy")
    if isinstance(loops, list) and loops and all(map(_is_loop, loops)):
        return loops
    return []


def _is_loop(entry: Any) -> bool:
    return isinstance(member(entry, "name"), str) and None not in (member(entry, "count"), member(entry, "input"))


def _as_declared(name: str, value: Any, declaration: Any) -> Any:
    kind, allowed = str(member(declaration, "type")).lower(), member(declaration, "allowedValues")
    if kind == "bool" and isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    choices = [string(choice).casefold() for choice in allowed] if isinstance(allowed, list) else []
    if choices and isinstance(value, str | int) and string(value).casefold() not in choices:
        return Unresolved(f"the template parameter {quoted(name)} is none of its allowedValues. Give one of them.")
    return Secret(value) if kind.startswith("secure") else value
