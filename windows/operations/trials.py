"""Running one window's job straight from the files, as a worker would, with no database."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import datetime
from math import inf
from threading import Thread

from windows.definitions.findings import InvalidDefinitions
from windows.definitions.overrides import typed_overrides
from windows.definitions.parameters import MASK, texts_in
from windows.definitions.project import Project
from windows.engine.jobs import new_job
from windows.models import Pipeline, Trigger
from windows.models.graph import attach_pipelines
from windows.models.process import new_token
from windows.models.window import new_run_id
from windows.names import name_key
from windows.operations.storing import token_names, trigger_columns
from windows.refusal import Refusal
from windows.runners.job import Job, Outcome, WorkerHooks, run_job
from windows.runners.masking import worker_secrets
from windows.runners.output import ForwardedOutput
from windows.runners.spawner import Spawner
from windows.wording import did_you_mean


def unsaved_trigger(project: Project, name: str) -> Trigger:
    """With its pipeline, but without its edges: what it depends on may be in other files."""
    if project.findings.errors:
        raise InvalidDefinitions(project.findings)
    if not (entry := project.triggers.get(name_key(name))):
        raise Refusal(f'These files have no trigger named "{name}". {_hint(project, name)}'.strip())
    trigger = Trigger(name=entry.name, key=name_key(name), **trigger_columns(entry.definition))
    pipelines = {
        key: Pipeline(name=pipeline.name, key=key, **pipeline.definition.columns())
        for key, pipeline in project.pipelines.items()
    }
    attach_pipelines([trigger], pipelines, token_names(pipelines.values()))
    if not trigger.pipeline_name:
        raise Refusal(f"{trigger.name} names no pipeline. Give it a pipelineReference.")
    if trigger.pipeline is None:
        hint = did_you_mean(trigger.pipeline_name, (pipeline.name for pipeline in pipelines.values()))
        raise Refusal(
            f'{trigger.name} runs the pipeline "{trigger.pipeline_name}", which these files do not have.'
            f"{hint or ' Add it to pipelines.toml, and name that file or its folder too.'}"
        )
    return trigger


def _hint(project: Project, name: str) -> str:
    key, names = name_key(name), sorted(entry.name for entry in project.triggers.values())
    if skipped := [str(trigger) for trigger in project.skipped if name_key(trigger.name) == key]:
        return skipped[0]
    if users := [entry.name for entry in project.triggers.values() if name_key(entry.definition.pipeline_name) == key]:
        return f'That is a pipeline. Did you mean "{users[0]}", which runs it?'
    if not names:
        return "Name the trigger's file or its folder too."
    return did_you_mean(name, names).strip() or f"They have {', '.join(names[:10])}{' and more' * (len(names) > 10)}."


def trial_job(trigger: Trigger, indexes: range, parameters: Mapping[str, str], now: datetime) -> Job:
    """Its RunID is its own, and so is the idempotency key made from that: no service takes it for a real run."""
    if not indexes:
        raise Refusal("That range holds no window. --to is its end, so it must be in a later window than TIME.")
    if len(indexes) > trigger.max_windows:
        raise Refusal(
            f"That range has {len(indexes):,} windows, and one job of {trigger.pipeline_name} takes at most "
            f"{trigger.max_windows:,}. Choose fewer, or raise its max_windows."
        )
    overrides = typed_overrides(trigger.parameters, parameters, trigger.grid.span(indexes), trigger.grid.zone)
    job = new_job(trigger, indexes, new_run_id(), overrides, now)
    job.worker_id = new_token()
    for name, parameter in job.parameters.items():
        if parameter.secure and MASK in texts_in(parameter.value):
            raise Refusal(f'The parameter "{name}" is masked in its file, as in an export. Give it a value.')
    return job


class Trial:
    """A job that is running under a guardian of its own, so that none of its processes outlives this one."""

    def __init__(self, job: Job, environment: Mapping[str, str], on_output: Callable[[bytes], None]) -> None:
        job.output = ForwardedOutput(on_output)
        job.output.hide(worker_secrets(environment))
        self.outcome: Future[Outcome] = Future()
        self._spawner = Spawner(environment)
        self._spawner.renew(job.worker_id, deadline=inf)
        Thread(target=self._run, args=[job], daemon=True).start()

    def close(self) -> None:
        """Kills a command that is still running. A remote job runs on."""
        self._spawner.close()

    def _run(self, job: Job) -> None:
        hooks = WorkerHooks(self._spawner, may_start=lambda: True, keep_handle=lambda _handle: True)
        try:
            self.outcome.set_result(job.fault or run_job(job, hooks))
        except Exception as error:
            self.outcome.set_exception(error)
