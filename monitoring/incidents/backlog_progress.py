"""Whether a late backlog is shrinking. One that is not becomes an incident, even after maintenance."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from monitoring.incidents.checkpoints import Checkpoints
from monitoring.incidents.queues import MIN_LATE_AFTER
from monitoring.models import Checkpoint
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.lateness import late_windows
from windows.diagnosis.shared_jobs import JobTimes, job_windows, running_shared_jobs
from windows.models import Status, Trigger, Window
from windows.timing import IndexSet

_FIRST_SHARED_JOB = timedelta(hours=6)  # how long one may take, while no success says how long it should


def stalled_triggers(snapshot: StatusSnapshot, roots: Collection[Trigger], checkpoints: Checkpoints) -> set[int]:
    """The ids of those `roots` whose backlog has not shrunk for as long as `lateAfter` allows."""
    # One that makes nothing late any more is followed to the end of its backlog, as others still wait behind that.
    followed = [
        trigger for trigger in snapshot.graph.values() if _key(trigger) in checkpoints and _due(snapshot, trigger)
    ]
    triggers = {*roots, *followed} if roots else set()
    backlogs = [
        _Backlog(snapshot, trigger, checkpoints.keep(_key(trigger), _due(snapshot, trigger))) for trigger in triggers
    ]
    # The young are left alone, or a quick backfill would cost a write at every `reconcile`.
    old = [backlog for backlog in backlogs if backlog.age >= backlog.allowed / 10]
    gaining_lines = {backlog.line for backlog in backlogs if backlog.has_shrunk} if old else set()
    found = set()
    for backlog in old:
        trigger = backlog.trigger
        is_carried = backlog.line in gaining_lines and backlog.is_waiting_its_turn
        if trigger not in roots or backlog.has_gained or is_carried:
            checkpoints.restart(_key(trigger), _due(snapshot, trigger))
        elif backlog.is_stalled:
            found.add(trigger.pk)
    return found


def stalled_since(snapshot: StatusSnapshot, trigger: Trigger) -> datetime | None:
    """When it last gained ground, if that was too long ago."""
    last = Checkpoint.objects.filter(key=_key(trigger)).defer("indexes").first()
    return last.at if last and _Backlog(snapshot, trigger, last).is_stalled else None


@dataclass(frozen=True)
class _Backlog:
    snapshot: StatusSnapshot
    trigger: Trigger
    last: Checkpoint

    @property
    def age(self) -> timedelta:
        return self.snapshot.now - self.last.at

    @cached_property
    def allowed(self) -> timedelta:
        """The shortest `lateAfter` among the late triggers from this one down."""
        graph = self.snapshot.graph
        late = graph.with_descendants([self.trigger.pk]) & late_windows(self.snapshot).keys()
        lengths = [graph[pk].late_after for pk in late]
        return min(filter(None, lengths), default=self.trigger.late_after or MIN_LATE_AFTER)

    @property
    def is_stalled(self) -> bool:
        return self.age >= self.allowed and not self.is_about_to_gain

    @property
    def is_about_to_gain(self) -> bool:
        """A shared job is running, within its usual time, with more windows than have come due since the last gain."""
        jobs = [job for job in running_shared_jobs(self.trigger) if (job.job_size or 1) > len(self.came_due)]
        if not jobs:
            return False
        times = JobTimes(self.trigger, job_windows(jobs[0]))
        return any(
            self.snapshot.now - job.since
            < (timedelta(seconds=3 * times.seconds(job.job_size or 1)) if times else _FIRST_SHARED_JOB)
            for job in jobs
        )

    @cached_property
    def came_due(self) -> IndexSet:
        return IndexSet.between(self.trigger.due_stop(self.last.at), self.trigger.due_stop(self.snapshot.now))

    @cached_property
    def succeeded(self) -> IndexSet:
        return (self.last.windows | self.came_due) - self.snapshot.unmet(self.trigger)

    @cached_property
    def has_shrunk(self) -> bool:
        if self.trigger.due_stop(self.snapshot.now) >= self.trigger.stop_index:
            return len(self.succeeded) > len(self.came_due)
        # In fractions of a window, so that hourly windows which take 55 minutes are seen to gain with every one.
        then, now = (self.trigger.grid.position(at - self.trigger.delay) for at in (self.last.at, self.snapshot.now))
        return len(self.succeeded) > round(now - then, 6)

    @property
    def has_gained(self) -> bool:
        """Whether it shrank, with an overdue window among those done. Quick new ones would hide a stuck one."""
        return self.has_shrunk and self.succeeded.bounds.start < self.trigger.due_stop(self.last.at - self.allowed)

    @property
    def line(self) -> tuple[str, str]:
        """Its queue and pool. Backlogs that share both take turns, so progress in one counts for the others."""
        return self.trigger.queue, self.trigger.pool

    @property
    def is_waiting_its_turn(self) -> bool:
        """It has not grown, and lacks nothing but a slot."""
        if self.snapshot.with_status(self.trigger, Status.RUNNING, Status.RETRYING):
            return False
        queued = self.snapshot.with_status(self.trigger, Status.QUEUED)
        if not queued or len(self.succeeded) < len(self.came_due):
            return False
        return not any(rows.filter(attempts__gt=0).exists() for rows in Window.objects.slices(self.trigger, queued))


def _due(snapshot: StatusSnapshot, trigger: Trigger) -> IndexSet:
    return snapshot.unmet(trigger) & IndexSet.between(0, trigger.due_stop(snapshot.now))


def _key(trigger: Trigger) -> str:
    return f"backlog:{trigger.pk}"
