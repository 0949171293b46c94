"""What a person should know about a plan before confirming it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from windows.definitions.outputs import FINGERPRINT
from windows.diagnosis import StatusSnapshot, walks
from windows.diagnosis.causes import impact
from windows.diagnosis.explanations import TimeFormatter, describe
from windows.diagnosis.forecast import Outlook, forecast_rerun, is_unserved
from windows.diagnosis.missing import missing_windows
from windows.diagnosis.shared_jobs import job_sizes, sharing_jobs_with
from windows.diagnosis.stale import left_behind, stale_after
from windows.models import Action, Graph, Reason, Selection, Status, Trigger, Window
from windows.models.selection import EMPTY, count, difference, union
from windows.models.status import UNSTARTED
from windows.operations.plans import ACCEPT, Plan, plan_rerun
from windows.operations.teams import is_limited, of_other_teams, owner_of
from windows.stop_wording import describe_stop_state
from windows.timing import IndexSet, format_time
from windows.wording import counted

MAX_BLOCKERS = 3
MAX_OWNERS = 3


@dataclass(frozen=True)
class Preview:
    held_up: Selection = field(default_factory=dict)  # outside the plan, and will have to wait because of it
    released: Selection = field(default_factory=dict)  # waiting behind what the plan waives
    estimate: timedelta | None = None
    jobs: int | None = None  # of a rerun, if none fails
    warnings: list[str] = field(default_factory=list)
    left_stale: Selection = field(default_factory=dict)  # built from the plan's windows, and stale when it is done
    is_stuck: bool = False  # some of it will not run until a person acts, which a warning explains
    has_fingerprint: bool = False  # of a single rerun: it may turn out to make nothing stale
    other_teams: list[Trigger] = field(default_factory=list)  # left out or stale, and not the person's to repair


def preview(plan: Plan, now: datetime, when: TimeFormatter = format_time) -> Preview:
    shown = _preview(plan, now, when)
    return _with_other_teams(Graph.load(), plan, shown) if is_limited() else shown


def _preview(plan: Plan, now: datetime, when: TimeFormatter) -> Preview:
    if plan.action == ACCEPT:
        return Preview()
    snapshot = StatusSnapshot(now)
    windows = {pk: indexes for pk, indexes in plan.everything.items() if pk in snapshot.graph}
    snapshot.prefetch(windows)
    triggers = snapshot.graph.upstream_first(windows)
    if plan.action == Action.WAIVE:
        future = {trigger.pk: windows[trigger.pk] & trigger.not_due(now) for trigger in triggers}
        warnings = [
            f"This takes {counted(len(future[trigger.pk]), 'window')} of {trigger.name} not yet due. "
            "Each is met only once it opens, and until then its waiver can be withdrawn."
            for trigger in triggers
            if future[trigger.pk]
        ]
        return Preview(released=difference(impact(snapshot, difference(windows, future)), windows), warnings=warnings)
    if plan.action == Action.CANCEL:
        warnings = [
            f"This also ends the job of {counted(len(others), 'other window')} of {trigger.name}. "
            "Each goes back in line, using no retry."
            for trigger in triggers
            if (others := sharing_jobs_with(trigger, windows[trigger.pk]))
        ]
        return Preview(held_up={} if plan.ends_batch else impact(snapshot, windows), warnings=warnings)
    if plan.action == Action.INVALIDATE:
        return _invalidation(snapshot, windows)
    forecast = forecast_rerun(snapshot, windows, plan.cap)
    duration = forecast.clears_at - now if forecast.clears_at else None

    def is_live(trigger: Trigger) -> IndexSet:
        """Not started yet, or coming due before the plan is through."""
        coming = IndexSet.between(trigger.next_index, trigger.due_stop(now + (duration or timedelta(0))))
        unstarted = snapshot.with_status(trigger, *UNSTARTED)
        return unstarted | coming if trigger.is_started else unstarted

    # What already waits behind a failure is not held up by rerunning that failure.
    met = difference(windows, {trigger.pk: snapshot.unmet(trigger) for trigger in triggers})
    held_up = difference(walks.downstream(snapshot, met, is_live), windows)
    lead = "This will not finish by itself: some of it" if forecast.outlook == Outlook.BLOCKED else "Some of this"
    warnings = [f"{lead} will wait for {describe(cause, when)}." for cause in forecast.causes[:MAX_BLOCKERS]]
    warnings += [warning for trigger in triggers for warning in _warnings(snapshot, trigger, windows, when)]
    left_stale = stale_after(snapshot, windows)
    is_stuck = forecast.outlook in (Outlook.BLOCKED, Outlook.STOPPED, Outlook.NO_WORKER)
    jobs = sum(job_sizes(trigger, windows[trigger.pk]).total() for trigger in triggers)
    return Preview(held_up, estimate=duration, jobs=jobs, warnings=warnings, left_stale=left_stale, is_stuck=is_stuck)


def preview_rerun(trigger: Trigger, index: int, now: datetime) -> Preview:
    """For a single window, which is rerun without confirmation. Call this before the rerun, and show it after."""
    success = Window.objects.filter(trigger=trigger.pk, index=index, status=Status.SUCCEEDED, reason=Reason.NONE)
    shown = preview(plan_rerun({trigger.pk: IndexSet.of([index])}, now), now)
    return replace(shown, has_fingerprint=success.filter(outputs__has_key=FINGERPRINT).exists())


def _with_other_teams(graph: Graph, plan: Plan, shown: Preview) -> Preview:
    others = graph.upstream_first(of_other_teams(graph) & union(plan.left_out, shown.left_stale).keys())
    warnings = []
    left_out = {pk: indexes for pk, indexes in plan.left_out.items() if pk not in shown.left_stale}
    for fate, windows in (("left stale", shown.left_stale), ("left out", left_out)):
        if parts := [
            f"{len(windows[trigger.pk]):,} of {trigger.name} ({owner_of(trigger)})"
            for trigger in others
            if trigger.pk in windows
        ]:
            more = f", and more in {counted(len(parts) - MAX_OWNERS, 'trigger')}" if parts[MAX_OWNERS:] else ""
            warnings.append(f"Other teams' windows are {fate}: {', '.join(parts[:MAX_OWNERS])}{more}.")
    warnings += [
        f"{trigger.name} has refreshStaleEvery, so it will rerun its stale windows by itself."
        for trigger in others[:MAX_OWNERS]
        if trigger.refresh_stale_every and trigger.can_refresh and trigger.pk in shown.left_stale
    ]
    return replace(shown, warnings=warnings + shown.warnings, other_teams=others)


def _invalidation(snapshot: StatusSnapshot, windows: Selection) -> Preview:
    waiting = walks.downstream(snapshot, windows, lambda trigger: snapshot.with_status(trigger, *UNSTARTED))
    warnings = []
    for trigger in snapshot.graph.upstream_first(windows):
        if windows[trigger.pk] & snapshot.waived(trigger):
            warnings.append(f"This undoes a waiver of {trigger.name}.")
        elif trigger.pipeline and not trigger.pipeline.idempotent:
            warnings.append(
                f"The pipeline {trigger.pipeline_name} is not marked idempotent: "
                f"remove the wrong data of {trigger.name} before you rerun it."
            )
    left_stale = left_behind(snapshot, windows)
    return Preview(difference(waiting, windows), warnings=warnings, left_stale=left_stale)


def _warnings(snapshot: StatusSnapshot, trigger: Trigger, windows: Selection, when: TimeFormatter) -> list[str]:
    warnings: list[str] = []
    # Repairing one failure is what a rerun is for, and needs no warning.
    is_one_failure = count(windows) == 1 and windows[trigger.pk] & snapshot.unmet(trigger)
    if trigger.pipeline and not trigger.pipeline.idempotent and not is_one_failure:
        warnings += _duplication_warnings(snapshot, trigger, windows)
    warnings += _partial_backfill_warnings(snapshot, trigger, windows, when)
    if waived := windows[trigger.pk] & snapshot.waived(trigger):
        warnings.append(f"This undoes {counted(len(waived), 'waiver')} of {trigger.name}.")
    if is_unserved(snapshot, trigger):
        warnings.append(f"No worker serves the queue {trigger.queue}, so the runs of {trigger.name} will wait for one.")
    if trigger.resume_at:
        warnings.append(f"{trigger.name} is {describe_stop_state(trigger, when)}. Its runs will wait until then.")
    elif not trigger.is_started:
        warnings.append(f"{trigger.name} is {trigger.state.lower()}, so its runs will wait until it is started.")
    return warnings


def _partial_backfill_warnings(
    snapshot: StatusSnapshot, trigger: Trigger, windows: Selection, when: TimeFormatter
) -> Iterator[str]:
    """What `start --from` left out counts as met, whether or not another system ever loaded it."""
    history = windows[trigger.pk] & IndexSet.between(0, trigger.first_index)
    for edge in trigger.upstreams if history else ():
        upstream = snapshot.graph[edge.upstream_id]
        never_run = snapshot.elsewhere(upstream) - windows.get(upstream.pk, EMPTY)
        if left_out := edge.link.needs_of(history) & never_run:
            yield (
                f"{trigger.name} will not wait for {counted(len(left_out), 'window')} of {upstream.name} that never "
                f"ran here, from {when(upstream.grid.boundary(left_out.bounds.start))}. Unless another system loaded "
                "that data, backfill it first, or this is built on partial input."
            )


def _duplication_warnings(snapshot: StatusSnapshot, trigger: Trigger, windows: Selection) -> Iterator[str]:
    def those(indexes: IndexSet) -> str:
        return f"{len(indexes):,} of these windows" if count(windows) > 1 else "this window"

    risk = f"its pipeline {trigger.pipeline_name} is not marked idempotent"
    missing = missing_windows(snapshot, trigger) - snapshot.failed(trigger)  # an invalidated one has data
    without_job = missing | snapshot.timed_out(trigger) | snapshot.waived(trigger)
    if ran := windows[trigger.pk] - without_job:
        yield f"{trigger.name} has already run {those(ran)}, and {risk}: running it again may duplicate data."
    if history := windows[trigger.pk] & snapshot.elsewhere(trigger):
        yield (
            f"{trigger.name} took over after {those(history)}, and {risk}: "
            "it may duplicate any data that another system loaded for that time."
        )
