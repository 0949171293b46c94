"""Starting, stopping and deleting triggers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from windows.definitions.findings import partial_input
from windows.diagnosis import Survey
from windows.diagnosis.causes import Cause, classify
from windows.engine.batches import forget_triggers, revive_behind
from windows.engine.halting import halt
from windows.engine.locks import Held, locked
from windows.engine.starting import begin
from windows.models import (
    Attempt,
    Dependency,
    Event,
    EventKind,
    Graph,
    LogChunk,
    PastRun,
    State,
    Status,
    Trigger,
    Window,
)
from windows.models.selection import merged
from windows.operations.editing import editing
from windows.operations.plans import BACKFILL_WITHOUT_ASKING, MOST_WINDOWS
from windows.operations.remarks import remark
from windows.operations.takeover import Unwaited, left_out, unwaited
from windows.refusal import Refusal
from windows.timing import IndexSet, format_time

LONGEST_MAINTENANCE = timedelta(days=90)


@dataclass(frozen=True)
class StartPlan:
    trigger: Trigger
    first_index: int
    is_first: bool  # no window has opened yet
    due: int  # how many windows will open at once
    needs_backfill: bool
    warnings: list[str]  # windows that will run on partial input or none
    waived: int  # how many of those due will open as waived
    unwaited: list[Unwaited] = field(default_factory=list)
    left_out: list[Trigger] = field(default_factory=list)  # upstreams that are not started, now or by this start


def plan_start(
    trigger_ids: Iterable[int], now: datetime, first_times: Mapping[int, datetime] | None = None
) -> list[StartPlan]:
    """What starting these triggers would do, upstream first. `first_times` are where they take over."""
    graph = Graph.load()
    plans = [_plan(trigger, now, (first_times or {}).get(trigger.pk)) for trigger in graph.upstream_first(trigger_ids)]
    firsts = {plan.trigger.pk: plan.first_index for plan in plans}
    return [
        replace(
            plan,
            unwaited=list(unwaited(graph, plan.trigger, firsts)) if plan.is_first else [],
            left_out=left_out(graph, plan.trigger, firsts),
        )
        for plan in plans
    ]


def start(
    trigger_ids: Iterable[int],
    actor: str,
    now: datetime,
    first_times: Mapping[int, datetime] | None = None,
    backfill: bool = False,
) -> list[StartPlan]:
    """Start all of these triggers, or none."""
    trigger_ids = set(trigger_ids)
    with locked(trigger_ids, now, Graph.with_descendants) as held:
        plans = plan_start(trigger_ids, now, first_times)
        for plan in plans:
            if plan.needs_backfill and not backfill:
                raise Refusal(
                    f"{plan.trigger.name} has {plan.due:,} windows due, which is over {BACKFILL_WITHOUT_ASKING:,}. "
                    "Pass --backfill to run them all, or --from TIME to begin later."
                )
        changing = [
            plan for plan in plans if not plan.trigger.is_started or plan.first_index != plan.trigger.first_index
        ]
        survey = Survey(now)
        survey.cover(plan.trigger.pk for plan in changing)
        unblocked = merged(*({plan.trigger.pk: _held_up_by_stop(survey, plan.trigger)} for plan in changing))
        for plan in changing:
            _start(held, survey, plan, actor)
        revive_behind(held, unblocked, actor)
    return plans


def stop(
    trigger_ids: Iterable[int],
    actor: str,
    now: datetime,
    *,
    until: datetime | None = None,
    reason: str = "",
    wake: bool = False,
) -> list[Trigger]:
    """Stop all of these triggers, or none, and return those that changed, as they were.

    With `until` it is maintenance: they start again then. That takes `wake` for any that `would_wake` lists.
    """
    reason = remark(reason)
    if until and not now < until <= now + LONGEST_MAINTENANCE:
        raise Refusal(
            f"Maintenance must end in the future, and within {LONGEST_MAINTENANCE.days} days. "
            f"{format_time(until)} is {'not in the future' if until <= now else 'later than that'}."
        )
    with locked(trigger_ids, now) as held:
        triggers = list(held.graph.values())
        for trigger in would_wake(triggers, actor) if until else ():
            _check_waking(trigger, until or now, wake)
        changing = [
            each
            for each in triggers
            if each.is_started or each.resume_at != until or (reason and each.state == State.STOPPED)
        ]
        for trigger in changing:
            # A note on another person's open-ended stop does not make it ours to end.
            by = actor if trigger.is_started or trigger.resume_at != until else trigger.stopped_by or actor
            halt(held, trigger, State.STOPPED, reason or trigger.state_reason, by, until)
            end = f"Until {format_time(until)}." if until else "No end time any more." if trigger.resume_at else ""
            Event.record(EventKind.STOPPED, trigger, now, actor=actor, detail=f"{end} {reason}".strip())
    return changing


def would_wake(triggers: Iterable[Trigger], actor: str) -> list[Trigger]:
    """Those that the end of a maintenance would start, though somebody else left them out of service."""
    return [
        each
        for each in triggers
        if not (each.is_started or each.resume_at or (each.started_at and each.stopped_by == actor))
    ]


def _check_waking(trigger: Trigger, until: datetime, wake: bool) -> None:
    if not wake or trigger.state == State.DISABLED:
        raise Refusal(
            f"{trigger.name} is not running, and an end time would start it. Leave it out, or start it first."
        )
    if _plan(trigger, until, None).needs_backfill:
        raise Refusal(f"{trigger.name} would begin with a large backfill. Leave it out, or start it first.")


def delete(trigger_ids: Iterable[int], actor: str, now: datetime) -> None:
    """Delete all of these triggers, with their history, or none."""
    with editing(now, actor) as edit:
        doomed = {pk for pk in trigger_ids if pk in edit.graph}
        for trigger in edit.graph.upstream_first(doomed):
            if dependents := sorted(
                {edge.trigger.name for edge in trigger.dependents if edge.trigger_id not in doomed}
            ):
                raise Refusal(
                    f"{trigger.name} cannot be deleted while others depend on it: {', '.join(dependents)}. "
                    "Delete them too, or remove those dependencies."
                )
            if Window.objects.filter(trigger=trigger.pk).having(Status.RUNNING).exists():
                raise Refusal(f"{trigger.name} has a job running. Stop the trigger, and let the job end or cancel it.")
            Event.record(EventKind.DELETED, trigger, now, actor=actor)
        # Bottom up and by hand: Django's own cascade would load every window first.
        LogChunk.objects.filter(attempt__window__trigger__in=doomed).delete()
        Attempt.objects.filter(window__trigger__in=doomed).delete()
        PastRun.objects.filter(window__trigger__in=doomed).delete()
        Window.objects.filter(trigger__in=doomed).delete()
        Dependency.objects.filter(trigger__in=doomed).delete()
        Trigger.objects.filter(pk__in=doomed).delete()
        forget_triggers(doomed)
        edit.changed(doomed)


def _plan(trigger: Trigger, now: datetime, first_time: datetime | None) -> StartPlan:
    if trigger.archived_at:
        raise Refusal(f"{trigger.name} is archived. Put its file back and apply that, then start it.")
    if trigger.pipeline is None:
        if not trigger.pipeline_name:
            raise Refusal(f"{trigger.name} names no pipeline. Give it a pipelineReference, and apply it again.")
        raise Refusal(
            f'{trigger.name} runs the pipeline "{trigger.pipeline_name}", which is not defined. '
            "Add it to pipelines.toml, and apply that."
        )
    is_first, first_index = not trigger.has_windows, trigger.first_index
    if first_time is not None:
        first_index = max(trigger.grid.index_at(first_time), 0)
        if not is_first and first_index != trigger.first_index:
            raise Refusal(
                f"{trigger.name} already has windows, so --from cannot apply. Start it without, and it catches up."
            )
        if first_index > trigger.stop_index:
            raise Refusal(
                f"{trigger.name} ends before {format_time(first_time)}. Name an earlier time, or extend endTime."
            )
    opening = IndexSet.between(first_index if is_first else trigger.next_index, trigger.due_stop(now))
    due, waived = len(opening), len(opening & IndexSet(trigger.waivers_ahead))
    is_new_start = is_first and not trigger.is_started
    if is_first and due > MOST_WINDOWS:
        raise Refusal(
            f"{trigger.name} has {due:,} windows due, and the most that can be backfilled is {MOST_WINDOWS:,}. "
            "Pass --from TIME to begin later."
        )
    needs_backfill = is_new_start and first_time is None and due > BACKFILL_WITHOUT_ASKING
    warnings = _partial_input(trigger, first_index) if is_new_start else []
    return StartPlan(trigger, first_index, is_first, due, needs_backfill, warnings, waived)


def _partial_input(trigger: Trigger, first_index: int) -> list[str]:
    to_come = range(first_index, trigger.stop_index)
    return [
        partial_input(trigger.name, trigger.grid, clipped, edge.upstream.name, edge.upstream.grid)
        for edge in trigger.upstreams
        if not edge.is_self and (clipped := edge.link.clipped(to_come))
    ]


def _held_up_by_stop(survey: Survey, trigger: Trigger) -> IndexSet:
    causes = classify(survey, trigger, survey.unmet(trigger) - survey.timed_out(trigger))
    return IndexSet.union(cause.windows for cause in causes if cause.reason == Cause.STOPPED)


def _start(held: Held, survey: Survey, plan: StartPlan, actor: str) -> None:
    before = held.graph[plan.trigger.pk]
    trigger = begin(held, survey, before, plan.first_index)
    detail = "This ends its maintenance." if before.resume_at else ""
    if plan.is_first and plan.first_index:
        detail = f"From {format_time(trigger.grid.boundary(plan.first_index))}."
    Event.record(EventKind.STARTED, trigger, held.now, actor=actor, detail=detail)
