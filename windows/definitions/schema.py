"""The base of every definition: keys in any case, and pydantic's errors turned into findings."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from windows.definitions.documents import unstorable
from windows.definitions.findings import Findings, SourceLocation
from windows.wording import did_you_mean

_MESSAGES = {
    "model_type": "must be an object, with keys and values. Check its brackets.",
    "dict_type": "must be an object, with keys and values. Check its brackets.",
    "list_type": "must be a list. Put it in [ and ].",
    "string_type": "must be text. Put it in quotes.",
    "bool_type": "must be true or false.",
    "bool_parsing": "must be true or false.",
}


@dataclass(frozen=True)
class _Fault:
    """Stands in for a value. No field accepts it, so pydantic reports it, at its place, along with all other errors."""

    message: str


class DefinitionSchema(BaseModel):
    """An object in a definition. A key that is null or blank is absent. A required field needs an example."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def read(cls, document: Any, location: SourceLocation, findings: Findings, context: object = None) -> Self | None:
        """The definition, or None with all its errors added to `findings`."""
        faults = list(unstorable(document, location))
        findings.errors += faults
        try:
            definition = cls.model_validate(document, context=context)
        except (RecursionError, UnicodeEncodeError):
            return None  # too deep, or pydantic cannot quote a lone surrogate: `faults` has said so
        except ValidationError as invalid:
            reported = {fault.location for fault in faults}
            for error in invalid.errors():
                if isinstance(error["input"], _Fault):
                    message = error["input"].message
                else:
                    message = _MESSAGES.get(error["type"], error["msg"].removeprefix("Value error, "))
                at = location.at(*(step for step in error["loc"] if step != "[key]"))
                if message and at not in reported:
                    findings.error(at, message)
            return None
        return None if faults else definition

    @classmethod
    @cache
    def spellings(cls) -> dict[str, str]:
        return {str(field.alias).casefold(): str(field.alias) for field in cls.model_fields.values()}

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = cls.spellings()
        data: dict[str, Any] = {}
        hints = ""
        for written, value in given.items():
            key = known.get(written.casefold())
            if key in data:
                data[key] = _Fault(f'is given twice, once as "{written}". Keep one.')
            elif key:
                if value is not None and not (isinstance(value, str) and not value.strip()):
                    data[key] = value
            elif cls.model_config["extra"] == "allow":
                data[written] = value
            else:
                hint = did_you_mean(written[:100], known.values())
                hints += hint
                data[written] = _Fault("is not a known key." + (hint or f" Use one of: {', '.join(known.values())}."))
        for field in cls.model_fields.values():
            if field.examples and field.alias and field.alias not in data:
                # A misspelt key is one mistake, and has been reported.
                is_misspelt = f'"{field.alias}"' in hints
                data[field.alias] = _Fault("" if is_misspelt else f"is required. Add it, like {field.examples[0]}.")
        return data


class OpenDefinitionSchema(DefinitionSchema):
    """An object whose unknown keys are kept."""

    model_config = ConfigDict(extra="allow")
