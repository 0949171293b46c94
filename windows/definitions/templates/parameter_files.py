"""The files that give a template's parameters their values."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from windows.definitions.documents import load, member
from windows.definitions.expressions.syntax import quoted
from windows.definitions.findings import Findings, SourceLocation
from windows.definitions.templates.scope import Unresolved, by_name


def find_for_template(template: Path) -> Path | None:
    """The file that is named as the template is, with "parameters" anywhere in the name."""
    wanted = _letters(template.stem)
    with suppress(OSError):
        for path in sorted(template.parent.iterdir()):
            rest, count = re.subn("param(eter)?s", "", _letters(path.stem))
            if count and path.suffix.lower() in (".json", ".jsonc") and (rest or "template") == wanted:
                return path
    return None


def read(path: Path, findings: Findings) -> dict[str, Any]:
    try:
        document = load(path)
    except ValueError as error:
        findings.error(SourceLocation(str(path)), str(error))
        return {}
    entries = member(document, "parameters") if member(document, "parameters") is not None else document
    cure = 'Write {"parameters": {"name": {"value": ...}}}.'
    if not isinstance(entries, dict) or (entries is document and not all(map(_is_entry, entries.values()))):
        findings.error(SourceLocation(str(path)), f"is not a parameters file. {cure}")
        return {}
    for name, entry in entries.items():
        if not _is_entry(entry):
            findings.error(SourceLocation(str(path)).at("parameters", name), f'has no "value". {cure}')
    return values(entries)


def values(entries: Any) -> dict[str, Any]:
    """By name in lower case. An entry whose value is null leaves the default in force."""
    given = {}
    for name, entry in by_name(entries).items():
        if isinstance(entry, Unresolved):
            given[name] = entry
        elif member(entry, "reference"):
            given[name] = Unresolved(
                f"the template parameter {quoted(name)} is in a Key Vault. Give its value with --parameters FILE."
            )
        elif (value := by_name(entry).get("value")) is not None:
            given[name] = value
    return given


def undeclared(given: dict[str, Any], templates: Iterable[Any]) -> list[str]:
    sections = [member(template, "parameters") for template in templates]
    declared = {name.casefold() for section in sections if isinstance(section, dict) for name in section}
    return [name for name in given if name not in declared]


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and any(key.casefold() in ("value", "reference") for key in entry)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
