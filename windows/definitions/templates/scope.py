"""What a template's expressions can see. Nothing is evaluated until a trigger needs it."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from windows.definitions.documents import member, rebuilt
from windows.definitions.expressions import formats
from windows.definitions.expressions.arguments import Format
from windows.definitions.expressions.functions import FUNCTIONS, string
from windows.definitions.expressions.scope import Scope
from windows.definitions.expressions.syntax import Call, Node, parse, quoted
from windows.definitions.parameters import MAX_BYTES, TOO_LARGE
from windows.timing import Timespan
from windows.wording import did_you_mean

GAP = "\0"

_ISO = Format("yyyy-MM-ddTHH:mm:ssZ")
_COMPACT = Format("yyyyMMddTHHmmssZ")
_JOINERS = ("concat", "format", "uri")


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
class Effort:
    """Shared by a template and all that it deploys, so that loops and links cannot multiply the limits."""

    allowance: int = 100 * MAX_BYTES
    resources: int = 20_000
    reads_clock: bool = False


def _parameters(scope: "TemplateScope", name: str) -> Any:
    return scope.named("parameters", name)


def _variables(scope: "TemplateScope", name: str) -> Any:
    return scope.named("variables", name)


def _copy_index(scope: "TemplateScope", first: Any = 0, offset: int = 0) -> int:
    if scope.copy_index is None:
        raise ValueError('there is no loop. Use it only in a resource that has a "copy".')
    return scope.copy_index + (first if isinstance(first, int) else offset)


def _utc_now(scope: "TemplateScope", format: Format = _COMPACT) -> str:
    scope.effort.reads_clock = True
    return formats.write(datetime.now(UTC), format)


def _date_time_add(time: datetime, duration: str, format: Format = _ISO) -> str:
    return formats.write(Timespan.parse(duration).after(time.replace(tzinfo=UTC)), format)


def _format(text: str, *values: Any) -> str:
    texts = {str(position): string(value) for position, value in enumerate(values)}
    if text.count("{") * max(map(len, texts.values()), default=0) > 20 * MAX_BYTES:
        raise ValueError(TOO_LARGE)

    def fill(found: re.Match[str]) -> str:
        if found[1] is not None and found[1] not in texts:
            raise ValueError(f"{quoted(found[0])} has no argument. Write {{0}}, {{1}} and so on, with no format.")
        return found[0][0] if found[1] is None else texts[found[1]]

    return re.sub(r"\{\{|\}\}|\{([^{}]*)\}", fill, text)


def _json(text: str) -> Any:
    return json.loads(text)


@dataclass
class TemplateScope(Scope):
    template: Any
    given: dict[str, Any]  # by name in lower case
    effort: Effort
    copy_index: int | None = None
    _known: dict[tuple[str, str], Any] = field(default_factory=dict)
    _sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    _saw_secret: bool = False

    functions = FUNCTIONS | {
        "parameters": _parameters,
        "variables": _variables,
        "copyIndex": _copy_index,
        "utcNow": _utc_now,
        "dateTimeAdd": _date_time_add,
        "format": _format,
        "json": _json,
        "uri": lambda base, relative: f"{string(base).rpartition('/')[0]}/{string(relative)}",
        "createObject": lambda *pairs: dict(zip(map(string, pairs[::2]), pairs[1::2], strict=False)),
        "true": lambda: True,
        "false": lambda: False,
        "null": lambda: None,
    }
    unknown_cure = "Write the value itself, or make it a parameter and give it with --parameters FILE."

    def resolve(self, written: Any) -> Any:
        """`written` with each expression replaced by its value, by a Secret or by an Unresolved."""
        match written:
            case dict():
                return rebuilt(written, [(key, self.resolve(each)) for key, each in written.items()])
            case list():
                return [self.resolve(each) for each in written]
            case str() if written.startswith("[") and written.endswith("]"):
                return written[1:] if written.startswith("[[") else self._expression(written[1:-1])
        return written

    def named(self, section: str, name: str) -> Any:
        key = (section, name.casefold())
        if key not in self._known:
            self._known[key] = Unresolved(f"{section}({quoted(name)}) is defined by itself. Give it a value.")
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
            return super().arguments(call)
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
        self.allowance = self.effort.allowance
        try:
            return super().spend(result)
        finally:
            self.effort.allowance = self.allowance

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
            written = member(self.template, section)
            items = written.items() if isinstance(written, dict) else ()
            self._sections[section] = {key.casefold(): each for key, each in items}
        declared, key = self._sections[section], name.casefold()
        if key not in declared:
            hint = did_you_mean(name[:100], list(member(self.template, section))[:200]) if declared else ""
            return Unresolved(f"{quoted(name)} is not among the template's {section}.{hint or ' Declare it.'}")
        if section == "variables":
            return self.resolve(declared[key])
        value = self.given[key] if key in self.given else self.resolve(member(declared[key], "defaultValue"))
        if value is None and not member(declared[key], "nullable"):
            return Unresolved(
                f"the template parameter {quoted(name)} has no value. "
                "Give it a defaultValue, or name a parameters file with --parameters FILE."
            )
        return Secret(value) if str(member(declared[key], "type")).lower().startswith("secure") else value
