"""Whether this machine could run the stored Data Factory pipelines. It only reads."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from windows.models import Graph, Pipeline
from windows.names import ANY_PIPELINE, name_key
from windows.refusal import Refusal
from windows.runners.env_file import read_env_file
from windows.runners.factory_client import DataFactoryError, FactoryClient
from windows.wording import did_you_mean


class CheckResult(NamedTuple):
    factory: str
    pipeline: str  # blank for the factory itself
    problem: str = ""


def check_factories(names: Sequence[str]) -> Iterator[CheckResult]:
    """With no names, every Data Factory pipeline that pipelines.toml or a trigger names."""
    stored = {pipeline.key: pipeline for pipeline in Pipeline.objects.all()}
    used = [trigger.pipeline_name for trigger in Graph.load().values() if not trigger.archived_at]
    known = [*used, *(pipeline.name for pipeline in stored.values())]
    groups: dict[tuple[object, ...], dict[str, Pipeline]] = defaultdict(dict)
    for key, name in sorted({name_key(name): name for name in names or known if name}.items()):
        pipeline = stored.get(key) or stored.get(ANY_PIPELINE)
        if pipeline and (adf := pipeline.remote.get("adf")):
            groups[pipeline.env_file, *sorted(adf.items())][name] = pipeline
        elif names and pipeline:
            raise Refusal(f'"{name}" does not run in Data Factory, so it cannot be checked without running it.')
        elif names:
            raise Refusal(f'There is no pipeline named "{name}".{did_you_mean(name, known)}')
    if not groups:
        raise Refusal("No pipeline runs in Data Factory. Give one an adf in pipelines.toml, and apply that.")
    for group in groups.values():
        yield from _check(next(iter(group.values())), [name for name in group if name != ANY_PIPELINE])


def _check(pipeline: Pipeline, names: list[str]) -> Iterator[CheckResult]:
    adf = pipeline.remote["adf"]
    factory = f"{adf['resource_group']}/{adf['factory']}"
    try:
        client = FactoryClient(adf, dict(os.environ) | (read_env_file(pipeline.env_file) if pipeline.env_file else {}))
        client.find_factory()
    except ValueError as error:
        yield CheckResult(factory, "", str(error))
        return
    except DataFactoryError as error:
        yield CheckResult(factory, "", _problem(error, "Check subscription, resource_group and factory."))
        return
    yield CheckResult(factory, "")
    for name in names:
        try:
            client.find_pipeline(name)
            yield CheckResult(factory, name)
        except DataFactoryError as error:
            yield CheckResult(factory, name, _problem(error, "Publish it in the factory, or correct its name."))


def _problem(error: DataFactoryError, if_missing: str) -> str:
    cures = {401: "Check the credential.", 403: "Give the credential a role on the factory.", 404: if_missing}
    cure = cures.get(401 if error.is_credential else error.code, "Check the network, and try again.")
    return f"{' '.join(str(error).split()).rstrip('.')}. {cure}"
