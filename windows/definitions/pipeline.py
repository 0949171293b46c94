"""One table of `pipelines.toml`."""

from datetime import time, timedelta
from os.path import abspath, expanduser, realpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainValidator, ValidationInfo

from windows.definitions import values
from windows.definitions.shape import Shape
from windows.names import DEFAULT_QUEUE, name_key

POOLS = "pools"
MOST_IN_POOL = 1_000_000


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
    return int(values.read_number(value, 1, MOST_IN_POOL))


class PipelineDefinition(Shape):
    """Read it with its file's folder as the context."""

    model_config = ConfigDict(alias_generator=str)

    command: Annotated[str | list[str], PlainValidator(_command)] = Field(examples=['command = "python load.py"'])
    timeout: Annotated[timedelta, PlainValidator(_timeout)] = timedelta(hours=12)
    idempotent: bool = False
    workdir: Annotated[str, PlainValidator(_workdir)] = Field(".", validate_default=True)
    pool: Annotated[str, PlainValidator(_key)] = ""
    queue: Annotated[str, PlainValidator(_key)] = DEFAULT_QUEUE
    env_file: Annotated[str, PlainValidator(_env_file)] = ""

    def to_json(self) -> dict[str, Any]:
        return dict(self) | {"timeout": values.format_duration(self.timeout)}
