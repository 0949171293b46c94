"""Which incidents should be open, given the state of the windows. It reads, and decides nothing about alerts."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.excuses import excuse
from monitoring.incidents.idle_workers import has_working_worker, idle_key, neglected_queues
from monitoring.incidents.machines import machine_troubles
from monitoring.incidents.outages import (
    SHORTEST_LATE_AFTER,
    abandoned,
    is_starved,
    outage_key,
    unserved,
    workers_returned_at,
)
from monitoring.incidents.progress import stalled
from monitoring.models import Incident, Kind, Severity
from windows.diagnosis import Cause, RootCause, Survey
from windows.diagnosis.causes import classify, impact, root_causes_of
from windows.diagnosis.forecast import SAMPLES
from windows.diagnosis.islands import islands
from windows.diagnosis.lateness import late_windows
from windows.models import HOLDING_SLOT, Reason, Selection, State, Status, Trigger, Window
from windows.models.selection import NONE, merged, without
from windows.timing import IndexSet

UNDER_WAY = (Status.READY, Status.QUEUED, Status.RUNNING, Status.RETRYING)


class Trouble(NamedTuple):
    kind: Kind
    trigger: Trigger | None = None
    windows: IndexSet = NONE
    subject: str = ""  # if there is no trigger: a queue, or a worker
    severity: Severity = Severity.LATE

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.trigger.pk if self.trigger else self.subject}"


def detect(survey: Survey, current: Mapping[str, Incident], checkpoints: Checkpoints) -> list[Trouble]:
    """`current` holds the open incidents by key. One stays open until its windows are right, not just under way."""
    survey.cover(survey.graph)
    failures = list(_failures(survey, current))
    outages = list(_outages(survey, current, checkpoints))
    failed = {trouble.trigger.pk: trouble.windows for trouble in failures if trouble.trigger}
    known = {each.trigger_id for each in current.values() if each.kind == Kind.LATE and each.trigger_id}
    cancelled = _cancelled_remotely(survey)
    lateness = _roots_of_lateness(survey, failed, cancelled)
    # Time without a worker does not count against a backlog, since that is an incident of its own.
    workerless = abandoned(survey) | {each.subject for each in outages if not has_working_worker(survey, each.subject)}
    moving = [each.trigger for each in lateness if each.reason == Cause.IN_PROGRESS]
    stuck = stalled(survey, {each for each in moving if each.queue not in workerless}, checkpoints)
    unexcused, overdue = excuse(survey, lateness, known, stuck)
    roots: dict[int, list[RootCause]] = {}
    for cause in unexcused:
        roots.setdefault(cause.trigger.pk, []).append(cause)
    late = []
    for trigger in survey.graph.values():
        causes = roots.get(trigger.pk, [])
        if causes or trigger.pk in overdue or trigger.state == State.DISABLED:
            windows = IndexSet.union(cause.windows for cause in causes) | overdue.get(trigger.pk, NONE)
            trouble = Trouble(Kind.LATE, trigger, windows)
            is_sure = trouble.key in current or trigger.pk in overdue or trigger.pk in stuck
            if is_sure or _needs_a_person(survey, trigger, causes, workerless):
                is_slow = trouble.key not in current and all(each.reason.clears_itself for each in causes)
                severity = _severity(trigger, is_slow or trigger.pk in stuck, bool(cancelled.get(trigger.pk)))
                late.append(trouble._replace(severity=severity))
    machines = [Trouble(kind, subject=subject) for kind, subject in machine_troubles()]
    return [each for each in failures + outages + machines + late if not (each.trigger and each.trigger.archived_at)]


def _failures(survey: Survey, current: Mapping[str, Incident]) -> Iterator[Trouble]:
    for pk in sorted(survey.unsettled):
        trigger = survey.graph[pk]
        windows = survey.having(trigger, Status.FAILED)
        windows = windows and windows - survey.blocked(trigger)
        if known := current.get(Trouble(Kind.FAILED, trigger).key):
            windows |= known.windows & survey.unmet(trigger)
        if windows:
            yield Trouble(Kind.FAILED, trigger, windows)


def _outages(survey: Survey, current: Mapping[str, Incident], checkpoints: Checkpoints) -> Iterator[Trouble]:
    for queue, trigger_ids in unserved(survey).items():
        if {outage_key(queue), idle_key(queue)} & current.keys() or is_starved(queue, trigger_ids, survey.now):
            yield Trouble(Kind.NO_WORKER, subject=queue)
    for queue in neglected_queues(survey, checkpoints):
        yield Trouble(Kind.IDLE_WORKER, subject=queue)


def _roots_of_lateness(survey: Survey, failed: Selection, cancelled: Selection) -> list[RootCause]:
    """The root causes of the late windows that no failure explains. One whose rerun is under way explains none."""
    under_way = {pk: survey.having(survey.graph[pk], *UNDER_WAY) for pk in failed if survey.graph[pk].is_started}
    failed = without(failed, under_way)
    timed_out = {pk: survey.timed_out(survey.graph[pk]) for pk in survey.unsettled}
    late = merged(late_windows(survey), timed_out, cancelled)
    late = without(late, merged(failed, impact(survey, failed))) if late else {}
    blocked = merged({pk: indexes & survey.blocked(survey.graph[pk]) for pk, indexes in late.items()})
    causes = root_causes_of(survey, blocked)
    for pk, indexes in without(late, blocked).items():
        causes.extend(classify(survey, survey.graph[pk], indexes))
    return [cause for cause in causes if cause.reason != Cause.NOT_DUE]


def _cancelled_remotely(survey: Survey) -> Selection:
    """Nobody here decided on these, and they are not retried, so they do not wait to be late."""
    cancelled = merged({pk: survey.having(survey.graph[pk], Status.CANCELLED) for pk in survey.unsettled})
    if not cancelled:
        return {}
    rows = Window.objects.filter(trigger__in=cancelled, status=Status.CANCELLED).because(Reason.REMOTE)
    return {pk: indexes & cancelled[pk] for (_, pk), indexes in islands(rows, "reason").items()}


def _severity(trigger: Trigger, is_stalled: bool, is_cancelled_remotely: bool) -> Severity:
    severity = Severity.LATE
    if is_cancelled_remotely:
        severity |= Severity.CANCELLED_REMOTELY
    if trigger.state == State.DISABLED:
        severity |= Severity.DISABLED
    elif is_stalled:
        severity |= Severity.STALLED
    return severity


def _needs_a_person(survey: Survey, trigger: Trigger, causes: list[RootCause], workerless: set[str]) -> bool:
    if trigger.state == State.DISABLED or any(not cause.reason.clears_itself for cause in causes):
        return True
    if trigger.queue in workerless or not survey.workers_of(trigger):
        return False
    return _is_overdue(survey, trigger, IndexSet.union(cause.windows for cause in causes))


def _is_overdue(survey: Survey, trigger: Trigger, late: IndexSet) -> bool:
    """Whether a late window is slow in its own right, as opposed to one of a backlog that is catching up."""
    rows = Window.objects.filter(trigger=trigger.pk)
    under_way = list(rows.having(*HOLDING_SLOT, Status.RETRYING))
    if all(window.lane for window in under_way):
        # A bulk rerun has every slot. The next in line may be a live window that it is starving.
        under_way += rows.filter(status=Status.READY, lane=0).order_by("index")[:1]
    built = survey.built(trigger)
    recent = rows.at(trigger, (built & IndexSet.between(0, late.bounds.start) or built).tail(SAMPLES))
    longest = max((each.duration for each in recent if each.duration), default=None)
    # Waiting for a worker is no fault while the windows ahead are getting their turns.
    turns = [each.started_at for each in recent + under_way if each.started_at and not each.lane]
    allowed = trigger.late_after or SHORTEST_LATE_AFTER
    for window in under_way:
        if window.index not in late:
            continue
        began = window.started_at or max([window.since, *turns])
        if window.urgent:
            # One that was already late when it was released, or rerun, first gets a fair time to run.
            limit = allowed if window.reruns or began >= trigger.due_at(window.index) + allowed else allowed / 2
        elif window.started_at and longest is not None:
            limit = max(allowed, 3 * longest)  # over all its attempts, or retries would hide it in a long backfill
        else:
            continue
        if survey.now - began >= limit and survey.now - workers_returned_at(trigger.queue, survey.now, began) >= limit:
            return True
    return False
