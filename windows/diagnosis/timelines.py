"""What one window was doing at each moment of its past, from its runs and attempts. It runs no query."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import models

from windows.models import Reason, Status, Trigger
from windows.timing.instants import EARLIEST, LATEST


class Activity(models.TextChoices):
    """Each label can follow the name of a window."""

    NOT_DUE = "not_due", "not yet due"
    ENDED = "ended", "past its trigger's endTime"
    NOT_STARTED = "not_started", "waiting for its trigger's first start"
    STOPPED = "stopped", "held while its trigger was stopped"
    UNOPENED = "unopened", "waiting for a scheduler to open it"
    INPUT = "input", "waiting for input"
    SLOT = "slot", "waiting for a slot"
    RUNNING = "running", "running"
    RETRIES = "retries", "being retried"
    FAILED = "failed", "failed"
    CANCELLED = "cancelled", "cancelled"
    INVALIDATED = "invalidated", "succeeded until it was invalidated"
    ELSEWHERE = "elsewhere", "left out by a take-over until it was backfilled"
    UNKNOWN = "unknown", "with no record of how the time was spent"
    NOT_FOLLOWED = "not_followed", "or what held it up: the path is too long to follow"


class RunRecord(NamedTuple):
    run_id: str
    status: str
    reason: str
    attempts: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    not_ready_since: datetime | None


class AttemptRecord(NamedTuple):
    run_id: str
    status: str
    reason: str
    started_at: datetime
    ended_at: datetime | None
    halved: bool | None
    job_first: int | None


class Phase(NamedTuple):
    """It lasts until a later one of its list starts. So one that was cut short needs no end."""

    start: datetime
    activity: Activity
    is_idle: bool = False  # no job of its own was running, so an unmet range takes the blame
    repair: str = ""  # "rerun" or "waived", if that ended a failure or a cancel
    job_first: int | None = None  # the first window of the shared job that it then joined


_TIMED_OUT = (Reason.DEPENDENCY_TIMEOUT, Reason.RETRY_TIMEOUT)


def unmet_spans(trigger: Trigger, index: int, runs: list[RunRecord]) -> list[tuple[datetime, datetime]]:
    """From when until when it held up its dependents, in order. An invalidated success was met while it stood."""
    spans, since = [], EARLIEST if index >= trigger.first_index else None
    for run, standing in _with_standing(runs):
        if run.reason != Reason.ELSEWHERE:
            since = since or run.created_at
            if run.ended_at and standing.status == Status.SUCCEEDED:
                spans.append((since, run.ended_at))
                since = None
    return [*spans, (since, LATEST)] if since else spans


def phases(
    trigger: Trigger,
    index: int,
    runs: list[RunRecord],
    attempts: list[AttemptRecord],
    retry_interval_at: Callable[[datetime], timedelta],
) -> list[Phase]:
    """Give runs and attempts oldest first."""
    found = [Phase(EARLIEST, Activity.ELSEWHERE if index < trigger.first_index else Activity.NOT_DUE)]
    if trigger.first_index <= index < trigger.stop_index or (runs and index >= trigger.first_index):
        found.append(Phase(trigger.due_at(index), Activity.UNOPENED))
    for (run, standing), following in zip(_with_standing(runs), [*runs[1:], None], strict=False):
        if run.reason == Reason.ELSEWHERE:
            continue
        own = [attempt for attempt in attempts if attempt.run_id == run.run_id]
        found += _pruned(run) if len(own) < run.attempts else _attempted(run, own, retry_interval_at)
        if run.ended_at:
            found.append(_at_rest(run.ended_at, standing, following))
    return found


def _with_standing(runs: list[RunRecord]) -> Iterator[tuple[RunRecord, RunRecord]]:
    """Each run, and the one that counts once it has ended: a withdrawn rerun brings back the run before it."""
    standing = None
    for run in runs:
        if standing is None or run.reason != Reason.WITHDRAWN:
            standing = run
        yield run, standing


def _attempted(
    run: RunRecord, attempts: list[AttemptRecord], retry_interval_at: Callable[[datetime], timedelta]
) -> Iterator[Phase]:
    idle_since, pause, previous = run.created_at, timedelta(0), None
    for attempt in [*attempts, None]:
        job_first = attempt.job_first if attempt else None
        yield Phase(idle_since, Activity.RETRIES, is_idle=True, job_first=job_first)
        yield Phase(idle_since + pause, _waiting_for(run, previous, attempt), is_idle=True, job_first=job_first)
        if attempt is None:
            return
        ended_the_run = attempt is attempts[-1] and attempt.ended_at in (None, run.ended_at)
        ran = Activity.RUNNING if ended_the_run else Activity.RETRIES
        yield Phase(attempt.started_at, Activity.INPUT if _is_poll(attempt) else ran)
        if attempt.ended_at is None:
            return
        is_charged = attempt.status == Status.FAILED and not attempt.halved and attempt.reason != Reason.NOT_STARTED
        idle_since, pause = attempt.ended_at, retry_interval_at(attempt.ended_at) if is_charged else timedelta(0)
        previous = attempt


def _waiting_for(run: RunRecord, previous: AttemptRecord | None, following: AttemptRecord | None) -> Activity:
    """Of its polls a run keeps only when the first ended, and the last if nothing came after it.

    Until the input came, no free slot would have helped. So all of a wait that holds a poll is for input.
    """
    if run.not_ready_since is None:
        return Activity.SLOT
    if any(attempt and _is_poll(attempt) for attempt in (previous, following)):
        return Activity.INPUT
    if following and following.started_at < run.not_ready_since:
        return Activity.SLOT
    has_polled_earlier = previous and run.not_ready_since <= previous.started_at
    return Activity.UNKNOWN if has_polled_earlier else Activity.INPUT


def _is_poll(attempt: AttemptRecord) -> bool:
    return attempt.reason == Reason.NOT_READY and attempt.job_first is None


def _pruned(run: RunRecord) -> Iterator[Phase]:
    """The run still says when its first attempt began, which tells all if that one also ended it."""
    started_at = run.started_at or run.created_at
    has_polled = run.not_ready_since and (run.not_ready_since <= started_at or run.attempts == 1)
    yield Phase(run.created_at, Activity.INPUT if has_polled else Activity.SLOT, is_idle=True)
    may_have_idled = run.status == Status.CANCELLED or run.reason in (*_TIMED_OUT, Reason.WAIVED)
    if run.attempts > 1 or may_have_idled:
        yield Phase(started_at, Activity.UNKNOWN)
    else:
        yield Phase(started_at, Activity.INPUT if run.reason == Reason.INPUT_TIMEOUT else Activity.RUNNING)


def _at_rest(since: datetime, standing: RunRecord, following: RunRecord | None) -> Phase:
    if standing.status == Status.SUCCEEDED:
        # A path meets a success only before the one that counts, in the window that it explains.
        return Phase(since, Activity.ELSEWHERE if standing.reason == Reason.ELSEWHERE else Activity.INVALIDATED)
    repair = ""
    if following:
        is_waiver = following.reason == Reason.WAIVED and following.created_at == following.ended_at
        repair = "waived" if is_waiver else "rerun"
    activity = Activity.FAILED if standing.status == Status.FAILED else Activity.CANCELLED
    return Phase(since, activity, is_idle=standing.reason in _TIMED_OUT, repair=repair)
