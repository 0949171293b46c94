"""Checking definition files against what is stored, and storing them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from django.db import transaction

from windows.definitions.checks import check_project
from windows.definitions.findings import InvalidDefinitions
from windows.definitions.limits import DEFAULT_LIMITS, Limits
from windows.definitions.project import Project, read_project
from windows.engine.locks import writing
from windows.models import Graph
from windows.operations import lifecycle
from windows.operations.editing import editing
from windows.operations.storing import Change, read_stored, store_pipelines, store_triggers
from windows.refusal import Refusal


@dataclass(frozen=True)
class Start:
    """The wish to start the new triggers as well, and what their start is allowed to bring."""

    backfill: bool = False
    partial_input: bool = False


@dataclass
class Applied:
    project: Project
    changes: list[Change]
    starts: list[lifecycle.StartPlan] = field(default_factory=list)
    needs_consent: bool = False  # nothing was stored, because a start would run windows on partial input


def validate(paths: Sequence[Path], limits: Limits = DEFAULT_LIMITS) -> Project:
    """The project, with the errors and warnings that `apply` would give."""
    project = read_project(paths, limits)
    check_project(project, read_stored(Graph.load()))
    return project


def apply(
    paths: Sequence[Path],
    actor: str,
    now: datetime,
    dry_run: bool = False,
    *,
    limits: Limits = DEFAULT_LIMITS,
    start: Start | None = None,
) -> Applied:
    """Store all of the definitions, or none. A dry run does the same and rolls it back, so the two cannot disagree."""
    project = read_project(paths, limits)
    with writing():
        with editing(now, actor) as edit:
            check_project(project, read_stored(edit.graph))
            if project.findings.errors:
                raise InvalidDefinitions(project.findings)
            applied = Applied(project, store_pipelines(project, edit) + store_triggers(project, edit, actor, now))
        after = Graph.load()
        _warn_of_stops(project, edit.graph, after)
        if start:
            # In the same transaction: triggers stored by a refused start would not be new to the next try.
            new = [after[pk] for pk in after.keys() - edit.graph.keys()]
            ids = [trigger.pk for trigger in new if project.triggers[trigger.key].definition.may_start]
            _start(applied, ids, start, actor, now, dry_run)
        if dry_run or applied.needs_consent:
            transaction.set_rollback(True)
    return applied


def _warn_of_stops(project: Project, before: Graph, after: Graph) -> None:
    for pk, trigger in before.items():
        if trigger.is_started and not after[pk].is_started and (entry := project.triggers.get(trigger.key)):
            project.findings.warn(entry.place, f"this stops {trigger.name}. {after[pk].state_reason}")


def _start(applied: Applied, ids: list[int], start: Start, actor: str, now: datetime, dry_run: bool) -> None:
    try:
        if dry_run:
            applied.starts = lifecycle.plan_start(ids, now)
        else:
            applied.starts = lifecycle.start(ids, actor, now, backfill=start.backfill)
            applied.needs_consent = not start.partial_input and any(plan.warnings for plan in applied.starts)
    except Refusal as refusal:
        raise Refusal(
            f"{refusal}\nNothing was stored. For --from, apply without --start and then use `twmonitor start`."
        ) from None
