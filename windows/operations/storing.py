"""Reading and writing the rows that hold definitions. Writes are in bulk, and belong inside `editing`."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import F

from windows.definitions.changes import Difference, differences, trigger_differences
from windows.definitions.pipeline import pipeline_differences
from windows.definitions.project import Project
from windows.definitions.schedule import refresh_fields
from windows.definitions.stored import StoredDefinitions, StoredTrigger
from windows.definitions.trigger import TriggerDefinition
from windows.models import Dependency, Event, EventKind, Graph, Pipeline, Pool, Trigger, Version
from windows.names import ANY_PIPELINE, name_key
from windows.operations.editing import Edit


class Change(NamedTuple):
    """What `apply` did to one trigger, pipeline or pool."""

    kind: str
    name: str
    differences: list[Difference]  # none if it is new

    @property
    def is_new(self) -> bool:
        return not self.differences


def read_stored(graph: Graph) -> StoredDefinitions:
    triggers = {}
    for trigger in graph.values():
        triggers[trigger.key] = StoredTrigger(
            name=trigger.name,
            frequency=trigger.frequency,
            interval=trigger.interval,
            start_time=trigger.start_time,
            recurrence_json=trigger.schedule,
            grid=trigger.grid,
            next_index=trigger.next_index,
            last_opened=trigger.opened.bounds[-1] if trigger.opened else None,
            stop_index=trigger.stop_index,
            pipeline_name=trigger.pipeline_name,
            parameters=trigger.parameters,
            links=[(edge.upstream.key, edge.link) for edge in trigger.upstreams if not edge.is_self],
            self_links=trigger.self_links,
            is_archived=trigger.archived_at is not None,
            refresh_fields=refresh_fields(trigger.rerun_waits, trigger.refresh_stale_every),
        )
    pipelines, pools = (dict(model.objects.values_list("key", "name")) for model in (Pipeline, Pool))
    sharing = dict(Pipeline.objects.filter(max_windows__gt=1).values_list("key", "command"))
    idempotent = set(Pipeline.objects.filter(idempotent=True).values_list("key", flat=True))
    return StoredDefinitions(triggers, pipelines, pools, sharing, idempotent)


def store_pools(project: Project) -> list[Change]:
    stored = {pool.key: pool for pool in Pool.objects.all()}
    changes = []
    for key, (name, size, _) in project.pools.items():
        if not (old := stored.get(key)):
            Pool.objects.create(name=name, key=key, size=size)
            changes.append(Change("pool", name, []))
        elif found := differences({"size": old.size}, {"size": size}):
            Pool.objects.filter(pk=old.pk).update(size=size)
            changes.append(Change("pool", old.name, found))
    return changes


def store_pipelines(project: Project, edit: Edit) -> list[Change]:
    stored = {pipeline.key: pipeline for pipeline in Pipeline.objects.all()}
    changes, new = {}, []
    for key, (name, definition, location) in project.pipelines.items():
        columns = definition.columns()
        if key not in stored:
            new.append(Pipeline(name=name, key=key, **columns))
            changes[key] = Change("pipeline", name, [])
            continue
        old = stored[key]
        if found := pipeline_differences({column: getattr(old, column) for column in columns}, columns):
            Pipeline.objects.filter(pk=old.pk).update(**columns)
            changes[key] = Change("pipeline", old.name, found)
            has_moved = old.command and definition.command and old.workdir != definition.workdir
            if has_moved and "workdir" not in definition.model_fields_set:
                project.findings.warn(
                    location.at("workdir"),
                    f"is not set, so jobs move to this file's folder, {definition.workdir}. If workers keep the code "
                    f'elsewhere, say where, like workdir = "{old.workdir}".',
                )
    Pipeline.objects.bulk_create(new)
    # Every cached trigger carries the "*" pipeline, if it names no other, and the names of all the tokens.
    reaches_all = ANY_PIPELINE in changes or token_names(stored.values()) != token_names(Pipeline.objects.all())
    edit.changed(pk for pk, trigger in edit.graph.items() if reaches_all or name_key(trigger.pipeline_name) in changes)
    return list(changes.values())


def token_names(pipelines: Iterable[Pipeline]) -> set[str]:
    return {pipeline.remote["token_env"] for pipeline in pipelines if "token_env" in pipeline.remote}


def store_triggers(project: Project, edit: Edit, actor: str, origin: str, now: datetime) -> list[Change]:
    stored = {trigger.key: trigger for trigger in edit.graph.values()}
    current = dict(Version.objects.filter(number=F("trigger__version")).values_list("trigger", "definition"))
    written: list[tuple[Trigger, TriggerDefinition, Change]] = []
    for key, (name, definition, _) in project.triggers.items():
        if not (old := stored.get(key)):
            row = Trigger(name=name, key=key, **trigger_columns(definition))
            written.append((row, definition, Change("trigger", name, [])))
        elif found := trigger_differences(TriggerDefinition.model_validate(current[old.pk]), definition):
            row = Trigger(pk=old.pk, name=old.name, key=key, version=old.version + 1)
            # Without a limit, no success has ended a streak that an earlier limit left.
            streak = F("failure_streak") if old.stop_after_failures else None
            columns = trigger_columns(definition)
            Trigger.objects.filter(pk=row.pk).update(version=row.version, failure_streak=streak, **columns)
            written.append((row, definition, Change("trigger", old.name, found)))
    rows = [row for row, _, _ in written]
    Dependency.objects.filter(trigger__in=[row.pk for row in rows if row.pk]).delete()
    Trigger.objects.bulk_create(row for row in rows if not row.pk)
    ids = {trigger.key: trigger.pk for trigger in (*stored.values(), *rows)}
    Dependency.objects.bulk_create(edge for _, definition, _ in written for edge in _edges(definition, ids))
    Version.objects.bulk_create(
        Version(
            trigger=row,
            number=row.version,
            definition=definition.to_json() | {"name": row.name},
            created_at=now,
            actor=actor,
            origin=origin,
        )
        for row, definition, _ in written
    )
    Event.objects.bulk_create(
        Event(at=now, kind=EventKind.APPLIED, actor=actor, trigger=row, trigger_name=row.name, detail=_detail(change))
        for row, _, change in written
    )
    edit.changed(row.pk for row in rows)
    return [change for _, _, change in written]


def trigger_columns(definition: TriggerDefinition) -> dict[str, Any]:
    schedule = definition.schedule
    return {
        "frequency": schedule.frequency.value,
        "interval": schedule.interval,
        "schedule": schedule.recurrence_json,
        "start_time": schedule.start_time,
        "end_time": schedule.end_time,
        "time_zone": schedule.time_zone,
        "delay": schedule.delay,
        "max_concurrency": schedule.max_concurrency,
        "retry_count": schedule.retry_policy.count,
        "retry_interval": schedule.retry_policy.interval,
        "dependency_timeout": schedule.dependency_timeout,
        "late_after": schedule.effective_late_after,
        "stop_after_failures": schedule.stop_after_failures,
        "rerun_after": [wait.total_seconds() for wait in schedule.rerun_after] or None,
        "refresh_stale_every": schedule.refresh_stale_every,
        "pipeline_name": definition.pipeline_name,
        "parameters": definition.properties.pipeline.parameters,
        "annotations": definition.properties.annotations,
    }


def _edges(definition: TriggerDefinition, ids: dict[str, int]) -> list[Dependency]:
    edges = []
    for position, entry in enumerate(definition.schedule.depends_on):
        canonical = entry.to_json(definition.schedule.grid)
        edges.append(
            Dependency(
                trigger_id=ids[definition.key],
                upstream_id=ids[name_key(entry.upstream_name or definition.name)],
                position=position,
                offset=canonical["offset"],
                size=canonical.get("size", ""),
                until=entry.until,
            )
        )
    return edges


def _detail(change: Change) -> str:
    return "Created." if change.is_new else "\n".join(map(str, change.differences))
