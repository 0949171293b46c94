"""Remote jobs outlive their worker. Such an attempt stays live, adrift, until another worker picks it up."""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import F, Max
from django.db.models.functions import Length

from windows.definitions.parameters import evaluate
from windows.engine.locks import write_transaction
from windows.models import Attempt, Graph, Pipeline, Trigger
from windows.runners.job import Job
from windows.runners.output import Output
from windows.timing import Span


def store_handle(job: Job, handle: str) -> bool:
    """Stores a copy of the pipeline too, so that a later edit does not change how this job is followed."""
    pipeline = job.pipeline
    remote = {
        "handle": handle,
        "name": job.pipeline_name,
        "timeout": pipeline.timeout.total_seconds(),
        "pipeline": {"remote": pipeline.remote, "queue": pipeline.queue, "env_file": pipeline.env_file},
    }
    with write_transaction():
        return Attempt.objects.filter(pk=job.attempt_id, token=job.token, ended_at=None).update(remote=remote) == 1


def adopt(worker_id: int, queues: Collection[str], skipped_tokens: Collection[int] = ()) -> Job | None:
    """Take over one adrift attempt of these queues, if there is any."""
    adrift = Attempt.objects.filter(ended_at=None, adrift=True)
    for attempt in adrift.exclude(token__in=skipped_tokens).select_related("window"):
        remote = attempt.remote or {}
        is_ours = remote["pipeline"]["queue"] in queues
        if is_ours and adrift.filter(pk=attempt.pk).update(worker=worker_id, adrift=False):
            trigger, window = Graph.load()[attempt.window.trigger_id], Span(attempt.window.start, attempt.window.end)
            written = attempt.chunks.aggregate(end=Max(F("position") + Length("data")))["end"]
            parameters = {}
            with suppress(ValueError):  # evaluated only to keep masking the secure ones
                parameters = evaluate(_parameters_of(trigger, attempt), window, attempt.started_at, trigger.grid.zone)
            return Job(
                attempt_id=attempt.pk,
                token=attempt.token or 0,
                worker_id=worker_id,
                trigger_id=trigger.pk,
                trigger_name=trigger.name,
                window=window,
                run_id=attempt.run_id,
                number=attempt.number,
                started_at=attempt.started_at,
                pipeline=Pipeline(timeout=timedelta(seconds=remote["timeout"]), **remote["pipeline"]),
                pipeline_name=remote["name"],
                parameters=parameters,
                zone=trigger.grid.zone,
                handle=remote["handle"],
                output=Output(written or 0),
            )
    return None


def _parameters_of(trigger: Trigger, attempt: Attempt) -> dict[str, Any]:
    """As the job was given them: a secret may have been changed or removed since."""
    if attempt.version == trigger.version:
        return dict(trigger.parameters)
    call = trigger.versions.get(number=attempt.version).definition["properties"].get("pipeline", {})
    return dict(call.get("parameters", {}))
