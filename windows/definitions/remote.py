"""Where a pipeline runs, when it is not a command."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, PlainValidator

from windows.definitions import values
from windows.definitions.schema import DefinitionSchema

_EXAMPLE = "https://jobs.example.com/load"


def url(written: Any) -> str:
    """Its errors quote nothing, as an address may hold a key."""
    value = values.text(written, _EXAMPLE)
    try:
        parts = urlsplit(value)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http or " " in value or "\\" in value or not value.isprintable():
        raise ValueError(f'is not an http or https address. Write it in full, with no spaces, like "{_EXAMPLE}".')
    if "@" in parts.netloc:
        raise ValueError("holds credentials, which would be stored. Remove them, and name a token with token_env.")
    return parts.geturl()


def variable(written: Any) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", value := values.text(written, "JOB_TOKEN"), re.ASCII):
        raise ValueError('is the name of an environment variable, not the token itself. Write it like "JOB_TOKEN".')
    if value.upper().startswith("TWMONITOR_"):
        raise ValueError('names one of twmonitor\'s own settings. Use a variable of its own, like "JOB_TOKEN".')
    return value


def without_query(address: str) -> str:
    """As pages and diffs show it: a query may hold a key."""
    return re.split(r"[?#]", address)[0]


def is_exposed(address: str) -> bool:
    """Whether a token sent there would cross a network unencrypted."""
    parts = urlsplit(address)
    with suppress(ValueError):
        if parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback:
            return False
    return parts.scheme != "https"


def _azure_name(written: Any) -> str:
    if not re.fullmatch(r"[\w().-]*[\w()-]", value := values.text(written, "my-factory")):
        raise ValueError(f"{values.shown(value)} is no name or id in Azure. Copy it from the factory's Overview page.")
    return value


_AzureName = Annotated[str, PlainValidator(_azure_name)]


class Factory(DefinitionSchema):
    model_config = ConfigDict(alias_generator=str)

    subscription: _AzureName = Field(examples=['subscription = "00000000-0000-0000-0000-000000000000"'])
    resource_group: _AzureName = Field(examples=['resource_group = "data"'])
    factory: _AzureName = Field(examples=['factory = "my-factory"'])
