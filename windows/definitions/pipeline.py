"""One table of `pipelines.toml`."""

from datetime import time, timedelta
from os.path import abspath, expanduser, realpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainValidator, ValidationInfo

from windows.definitions import remote, values
from windows.definitions.changes import Difference, differences
from windows.definitions.findings import Findings, SourceLocation
from windows.definitions.runners import REMOTE_KEYS, RUNNERS
from windows.definitions.schema import DefinitionSchema
from windows.names import DEFAULT_QUEUE, name_key
from windows.wording import did_you_mean

POOLS = "pools"
MAX_IN_POOL = 1_000_000


def _command(value: Any) -> str | list[str]:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(word, str) for word in value) and value and value[0].strip():
        return value
    raise ValueError('must be text for the shell, like "python load.py", or a list of it, like ["python", "load.py"].')


def _timeout(value: Any) -> timedelta:
    # Without quotes, TOML reads 01:00:00 as a time of day.
    return values.time_limit(str(value) if isinstance(value, time) else value)


def _workdir(value: Any, info: ValidationInfo) -> str:
    # Path.expanduser raises on an unknown user, and Path.resolve on a loop of links. A worker reports either.
    return realpath(Path(info.context or "", expanduser(values.text(value, "/srv/etl"))))  # noqa: PTH111


def _env_file(value: Any, info: ValidationInfo) -> str:
    # Links are left for the worker to follow: a mounted secret is one, and its target changes as it is rotated.
    return abspath(Path(info.context or "", expanduser(values.text(value, "erp.env"))))  # noqa: PTH100, PTH111


def _key(value: Any) -> str:
    return name_key(values.name(values.text(value, "erp")))


def pool_size(value: Any) -> int:
    if isinstance(value, dict):
        raise ValueError("is not a pool's size. Under [pools], write a name and a number, like erp = 8.")
    return int(values.read_number(value, 1, MAX_IN_POOL))


class PipelineDefinition(DefinitionSchema):
    """Read it with its file's folder as the context."""

    model_config = ConfigDict(alias_generator=str)

    command: Annotated[str | list[str], PlainValidator(_command)] = ""
    url: Annotated[str, PlainValidator(remote.url)] = ""
    token_env: Annotated[str, PlainValidator(remote.variable)] = ""
    adf: remote.Factory | None = None
    timeout: Annotated[timedelta, PlainValidator(_timeout)] = timedelta(hours=12)
    idempotent: bool = False
    workdir: Annotated[str, PlainValidator(_workdir)] = Field(".", validate_default=True)
    pool: Annotated[str, PlainValidator(_key)] = ""
    queue: Annotated[str, PlainValidator(_key)] = DEFAULT_QUEUE
    env_file: Annotated[str, PlainValidator(_env_file)] = ""

    def columns(self) -> dict[str, Any]:
        columns = {key: dict(value) if isinstance(value, DefinitionSchema) else value for key, value in self}
        where = {key: value for key in REMOTE_KEYS if (value := columns.pop(key))}
        return columns | {"remote": where} | ({"workdir": ""} if where else {})


def check_kind(table: dict[str, Any], location: SourceLocation, findings: Findings) -> bool:
    """Whether the keys make one kind of pipeline. It reads the table, so that a bad value hides none of this."""
    given = {key.casefold() for key, value in table.items() if str(value).strip()}
    kinds = [kind for kind in RUNNERS if kind in given]
    before = len(findings.errors)
    if len(kinds) > 1:
        findings.error(location, f"has {' and '.join(kinds)}, but a pipeline runs in one way. Keep one.")
    elif kinds:
        for kind, runner in RUNNERS.items():
            for key in runner.options:
                if key in given and kind not in kinds:
                    findings.error(location.at(key), f"applies only to a pipeline with a {kind}. Remove it.")
    # A misspelt key is one mistake, and is reported as that.
    elif not any(did_you_mean(key[:100], RUNNERS) for key in given):
        others = " or ".join(kind for kind in RUNNERS if kind != "command")
        findings.error(
            location.at("command"), f'is required. Add it, like command = "python load.py", or give {others} instead.'
        )
    return len(findings.errors) == before


def pipeline_differences(old: dict[str, Any], new: dict[str, Any]) -> list[Difference]:
    """Between two sets of columns, by the keys that the file uses."""
    before, after = _as_written(old), _as_written(new)
    if "url" in before and "url" in after and before["url"] == after["url"] and _url(old) != _url(new):
        after["url"] += " (with another query)"
    return differences(before, after)


def _url(columns: dict[str, Any]) -> str:
    return str(columns["remote"].get("url", ""))


def _as_written(columns: dict[str, Any]) -> dict[str, Any]:
    table = columns | columns["remote"] | {"timeout": values.format_duration(columns["timeout"])}
    if "url" in table:
        table["url"] = remote.without_query(table["url"])
    unused = ("remote", "command", "workdir") if columns["remote"] else ("remote",)
    return {key: value for key, value in table.items() if key not in unused}
