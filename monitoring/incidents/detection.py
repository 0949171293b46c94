"""Which incidents should be open, given the state of the windows. It reads, and decides nothing about alerts."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Count, Q

from monitoring.incidents.backlog_progress import stalled_triggers
from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.machines import detect_machine_incidents
from monitoring.incidents.queues import (
    MIN_LATE_AFTER,
    abandoned_queues,
    has_working_worker,
    idle_key,
    is_starved,
    neglected_queues,
    outage_key,
    triggers_without_worker,
    workers_returned_at,
)
from monitoring.incidents.refreshes import triggers_not_refreshed
from monitoring.incidents.suppression import suppress_maintenance_lateness
from monitoring.models import Incident, IncidentKind, Severity
from windows.diagnosis import Cause, RootCause, StatusSnapshot
from windows.diagnosis.causes import classify, impact, root_causes_of
from windows.diagnosis.forecast import SAMPLES
from windows.diagnosis.islands import islands
from windows.diagnosis.lateness import late_windows
from windows.diagnosis.shared_jobs import JobTimes, repeated_timeouts
from windows.diagnosis.skips import last_that_worked
from windows.diagnosis.snapshot import cached_per_snapshot
from windows.models import Reason, Selection, State, Status, Trigger, Window
from windows.models.selection import EMPTY, difference, union
from windows.models.status import HOLDING_SLOT, UNDER_WAY
from windows.timing import IndexSet


class DetectedIncident(NamedTuple):
    kind: IncidentKind
    trigger: Trigger | None = None
    windows: IndexSet = EMPTY
    subject: str = ""  # if there is no trigger: a queue, or a worker
    severity: Severity = Severity.LATE

    @property
    def key(self) -> str:
        if self.kind == IncidentKind.LATE and self.trigger and self.trigger.is_stopped_by_failures:
            # Each such stop is news, whatever was acknowledged or muted before it, and ends with the next start.
            return f"{self.kind}:{self.trigger.pk}:{self.trigger.stopped_at}"
        return f"{self.kind}:{self.trigger.pk if self.trigger else self.subject}"


def detect(
    snapshot: StatusSnapshot, current: Mapping[str, Incident], checkpoints: Checkpoints
) -> list[DetectedIncident]:
    """The incidents that should be open. `current` holds those that are, by key.

    A failure stays open until its windows have succeeded or are waived. Starting a rerun does not close it.
    """
    snapshot.prefetch(snapshot.graph)
    failures = list(_failures(snapshot, current))
    outages = list(_outages(snapshot, current, checkpoints))
    failed = {found.trigger.pk: found.windows for found in failures if found.trigger}
    already_late = [incident for incident in current.values() if incident.kind == IncidentKind.LATE]
    known = {incident.trigger_id for incident in already_late if incident.trigger_id}
    cancelled = _cancelled_remotely(snapshot)
    lateness = _roots_of_lateness(snapshot, failed, cancelled)
    # Time without a worker does not count against a backlog, since that is an incident of its own.
    workerless = abandoned_queues(snapshot) | {
        outage.subject for outage in outages if not has_working_worker(snapshot, outage.subject)
    }
    moving = [cause.trigger for cause in lateness if cause.reason.is_under_way]
    stuck = stalled_triggers(snapshot, {trigger for trigger in moving if trigger.queue not in workerless}, checkpoints)
    unexcused, overdue = suppress_maintenance_lateness(snapshot, lateness, known, stuck)
    roots: dict[int, list[RootCause]] = {}
    for cause in unexcused:
        roots.setdefault(cause.trigger.pk, []).append(cause)
    late, timing_out = [], repeated_timeouts(snapshot)
    overdue |= {pk: indexes | overdue.get(pk, EMPTY) for pk, indexes in timing_out.items()}
    for trigger in snapshot.graph.values():
        causes = roots.get(trigger.pk, [])
        if causes or trigger.pk in overdue or trigger.state == State.DISABLED or trigger.is_stopped_by_failures:
            windows = IndexSet.union(cause.windows for cause in causes) | overdue.get(trigger.pk, EMPTY)
            found = DetectedIncident(IncidentKind.LATE, trigger, windows)
            is_sure = found.key in current or trigger.pk in overdue or trigger.pk in stuck
            if is_sure or _needs_a_person(snapshot, trigger, causes, workerless):
                is_slow = found.key not in current and all(cause.reason.clears_itself for cause in causes)
                severity = _severity(trigger, is_slow or trigger.pk in stuck, bool(cancelled.get(trigger.pk)))
                if trigger.pk in timing_out:
                    severity |= Severity.TIMING_OUT
                late.append(found._replace(severity=severity))
    machines = [DetectedIncident(kind, subject=subject) for kind, subject in detect_machine_incidents()]
    not_refreshed = triggers_not_refreshed(snapshot, current.values(), failed, {outage.subject for outage in outages})
    refreshes = [DetectedIncident(IncidentKind.REFRESH, *found) for found in not_refreshed]
    detected = failures + outages + machines + late + refreshes
    return [found for found in detected if not (found.trigger and found.trigger.archived_at)]


def _failures(snapshot: StatusSnapshot, current: Mapping[str, Incident]) -> Iterator[DetectedIncident]:
    for pk in sorted(snapshot.unsettled):
        trigger = snapshot.graph[pk]
        windows = snapshot.failed(trigger)
        if known := current.get(DetectedIncident(IncidentKind.FAILED, trigger).key):
            windows |= known.windows & snapshot.unmet(trigger)
        if windows:
            yield DetectedIncident(IncidentKind.FAILED, trigger, windows)


def _outages(
    snapshot: StatusSnapshot, current: Mapping[str, Incident], checkpoints: Checkpoints
) -> Iterator[DetectedIncident]:
    for queue, trigger_ids in triggers_without_worker(snapshot).items():
        if {outage_key(queue), idle_key(queue)} & current.keys() or is_starved(queue, trigger_ids, snapshot.now):
            yield DetectedIncident(IncidentKind.NO_WORKER, subject=queue)
    for queue in neglected_queues(snapshot, checkpoints):
        yield DetectedIncident(IncidentKind.IDLE_WORKER, subject=queue)


def _roots_of_lateness(snapshot: StatusSnapshot, failed: Selection, cancelled: Selection) -> list[RootCause]:
    """The root causes of the late windows that no failure explains. One whose rerun is under way explains none."""
    started = [pk for pk in failed if snapshot.graph[pk].is_started]
    failed = difference(failed, snapshot.select(started, *UNDER_WAY))
    timed_out = {pk: snapshot.timed_out(snapshot.graph[pk]) for pk in snapshot.unsettled}
    late = union(late_windows(snapshot), timed_out, cancelled)
    late = difference(late, union(failed, impact(snapshot, failed))) if late else {}
    blocked = union({pk: indexes & snapshot.blocked(snapshot.graph[pk]) for pk, indexes in late.items()})
    causes = root_causes_of(snapshot, blocked)
    for pk, indexes in difference(late, blocked).items():
        causes.extend(classify(snapshot, snapshot.graph[pk], indexes))
    return [cause for cause in causes if cause.reason != Cause.NOT_DUE]


def _cancelled_remotely(snapshot: StatusSnapshot) -> Selection:
    """Nobody here decided on these, and they are not retried, so they do not wait to be late."""
    cancelled = snapshot.select(snapshot.unsettled, Status.CANCELLED)
    if not cancelled:
        return {}
    rows = Window.objects.filter(trigger__in=cancelled, status=Status.CANCELLED).with_reason(Reason.REMOTE)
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


def _needs_a_person(snapshot: StatusSnapshot, trigger: Trigger, causes: list[RootCause], workerless: set[str]) -> bool:
    if trigger.state == State.DISABLED or trigger.is_stopped_by_failures:
        return True
    if any(not cause.reason.clears_itself for cause in causes):
        return True
    if trigger.queue in workerless or not snapshot.workers_of(trigger):
        return False
    if trigger.pk in _waiting_their_turn(snapshot):
        return False
    return _is_overdue(snapshot, trigger, IndexSet.union(cause.windows for cause in causes))


@cached_per_snapshot
def _waiting_their_turn(snapshot: StatusSnapshot) -> set[int]:
    """Triggers with only a backlog that has yet to start, or to open. `_is_overdue` would read each to say no."""
    under_way = Window.objects.with_status(*HOLDING_SLOT, Status.RETRYING).values_list("trigger")
    is_timed = Q(urgent=True) | Q(started_at__isnull=False)
    counts = under_way.annotate(backlog=Count("id", filter=Q(lane=0)), timed=Count("id", filter=is_timed))
    with_no_unmet_run = Trigger.objects.filter(unmet_rows=0).values_list("pk", flat=True)
    return {pk for pk, backlog, timed in counts if backlog and not timed}.union(with_no_unmet_run)


def _is_overdue(snapshot: StatusSnapshot, trigger: Trigger, late: IndexSet) -> bool:
    """Whether a late window is slow in its own right, as opposed to one of a backlog that is catching up."""
    rows = Window.objects.filter(trigger=trigger.pk)
    under_way = [*rows.holding_slots(), *rows.with_status(Status.RETRYING)]
    if all(window.lane for window in under_way):
        # A bulk rerun has every slot. The next in line may be a live window that it is starving.
        under_way += rows.filter(status=Status.READY, lane=0).order_by("index")[:1]
    built = snapshot.built(trigger)
    earlier = built & IndexSet.between(0, late.bounds.start) or built
    recent = rows.at(trigger, last_that_worked(snapshot, trigger, earlier, SAMPLES))
    longest = max((window.duration for window in recent if window.duration), default=None)
    times = JobTimes(trigger, late.bounds) if trigger.max_windows > 1 else None
    # Waiting for a worker is no fault while the windows ahead are getting their turns.
    turns = [window.started_at for window in recent + under_way if window.started_at and not window.lane]
    allowed = trigger.late_after or MIN_LATE_AFTER
    for window in under_way:
        if window.index not in late:
            continue
        began = window.started_at or max([window.since, *turns])
        if window.half_start is not None and not (window.failures or window.polls or window.urgent):
            if window.status != Status.RUNNING:
                continue  # it waits for its turn, as any backlog does
            began = window.since  # each half is a new job, and no retry of the last
        is_not_ready = window.index in snapshot.not_ready(trigger)
        if is_not_ready and window.not_ready_since:
            began = min(began, window.not_ready_since)  # each poll starts its run afresh
        if window.urgent:
            # One that was already late when it was released, or rerun, first gets a fair time to run.
            limit = allowed if window.reruns or began >= trigger.due_at(window.index) + allowed else allowed / 2
        elif is_not_ready:
            limit = allowed
        elif window.started_at and times:
            limit = max(allowed, timedelta(seconds=3 * times.seconds(window.job_size or 1)))
        elif window.started_at and longest is not None:
            limit = max(allowed, 3 * longest)  # over all its attempts, or retries would hide it in a long backfill
        else:
            continue
        if snapshot.now - began < limit:
            continue
        returned_at = workers_returned_at(trigger.queue, snapshot.now, began)
        # An outage does not explain an input that has been found missing since.
        if snapshot.now - returned_at >= limit or (window.is_waiting_for_input and window.since > returned_at):
            return True
    return False
