"""Every write to a `Window`: one function for each arrow of the state diagram in docs/architecture.md.

    (none)                  -> waiting, ready       open_windows
    (none)                  -> succeeded            open_as_ran_elsewhere
    waiting                 -> ready                release
    ready                   -> queued               queue
    queued                  -> ready                unqueue
    queued                  -> running              start
    waiting, ready, queued  -> running              start_together
    queued                  -> waiting              wait_or_ready
    ready, queued, retrying -> waiting              hold_back
    running                 -> retrying             retry_later, wait_for_input
    running                 -> waiting, ready       retry_now, put_back
    retrying                -> waiting, ready       wait_or_ready
    running                 -> any finished status  finish, finish_together
    waiting                 -> failed               time_out
    unfinished, not running -> cancelled            cancel
    unmet, not running      -> succeeded            waive
    succeeded               -> failed               invalidate
    finished                -> waiting, ready       rerun
    succeeded               -> waiting, ready       refresh, just before `start`
    running                 -> succeeded            put_off_refresh

The caller holds the trigger's lock, which is why no write checks the status again. The caller also sees to what follows
for other windows: their slots, and the dependents. A transition into or out of `succeeded` keeps `Trigger.unmet_rows`.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.functions import Greatest, Least

from windows.engine.dependency_check import Blocker, DependencyChecker
from windows.models import Batch, PastRun, Reason, RefreshKind, Run, Status, Trigger, Verdict, Window
from windows.models.refresh import REFRESH_LANE
from windows.models.selection import EMPTY
from windows.models.statements import add, insert, update
from windows.models.window import RAN_ELSEWHERE
from windows.timing import IndexSet

if TYPE_CHECKING:
    from windows.runners.job import Outcome

# A run whose ranges are still to be checked watches this trigger id, which no trigger has, at the index of its own
# trigger's id. The tick works through such runs a step at a time, so no change is too large for one transaction.
UNCHECKED = 0

_NOT_WAITING: dict[str, Any] = {"watch_trigger": None, "watch_index": None, "wake_at": None}
_ALONE: dict[str, Any] = {"job_first": None, "job_size": None}
_RUN_FIELDS = [field.attname for field in PastRun._meta.concrete_fields if field.name not in ("id", "window")]


# Opening


def open_windows(trigger: Trigger, indexes: range, now: datetime, *, urgent: bool) -> None:
    checker = DependencyChecker()
    rows = [
        _row(trigger, index, now, urgent=urgent, **_waiting_or_ready(trigger, checker.blocker(trigger, index), now))
        for index in indexes
    ]
    insert(Window, rows)
    _count_unmet(trigger, len(indexes))


def open_as_ran_elsewhere(trigger: Trigger, indexes: IndexSet, now: datetime) -> None:
    insert(Window, [_row(trigger, index, now, since=now, **RAN_ELSEWHERE) for index in indexes])


# From waiting to running


def release(window_id: int, now: datetime) -> None:
    update(Window, window_id, status=Status.READY, since=now, **_NOT_WAITING)


def wait_or_ready(trigger: Trigger, window_id: int, blocker: Blocker | None, now: datetime) -> None:
    update(Window, window_id, **_waiting_or_ready(trigger, blocker, now))


def hold_back(trigger: Trigger, windows: QuerySet[Window], now: datetime) -> int:
    """These wait until their ranges are checked again. Returns how many they are."""
    return windows.order_by().update(**_waiting_or_ready(trigger, Blocker(UNCHECKED, trigger.pk), now))


def queue(window_ids: Collection[int], now: datetime) -> None:
    update(Window, *window_ids, status=Status.QUEUED, since=now)


def unqueue(trigger: Trigger, now: datetime, *only: Q) -> int:
    return _in_status(trigger, Status.QUEUED).filter(*only).update(status=Status.READY, since=now)


def start(window_ids: Collection[int], attempt_number: int, now: datetime) -> None:
    if attempt_number == 1:
        update(Window, *window_ids, status=Status.RUNNING, since=now, attempts=1, started_at=now)
    else:
        update(Window, *window_ids, status=Status.RUNNING, since=now, attempts=attempt_number, **_ALONE)


def start_together(trigger: Trigger, indexes: range, now: datetime) -> None:
    began = Case(When(attempts=0, then=Value(now)), default=F("started_at"))
    job = {"job_first": indexes.start, "job_size": len(indexes), "attempts": F("attempts") + 1, "started_at": began}
    _update_all(trigger, IndexSet([indexes]), status=Status.RUNNING, since=now, **job, **_NOT_WAITING)


# When an attempt ends


def retry_later(window_id: int, now: datetime, wake_at: datetime, *, detail: str, failures: int) -> None:
    fields = {"reason": Reason.NONE, "detail": detail, "failures": failures}
    update(Window, window_id, status=Status.RETRYING, since=now, wake_at=wake_at, **fields)


def wait_for_input(window: Window, detail: str, now: datetime, wake_at: datetime) -> None:
    wait = {"not_ready_since": window.not_ready_since or now, "polls": (window.polls or 0) + 1, "wake_at": wake_at}
    answer = {"status": Status.RETRYING, "reason": Reason.NOT_READY, "detail": detail}
    update(Window, window.pk, since=now, cancelling=False, **wait, **answer)


def retry_now(
    trigger: Trigger, window_id: int, blocker: Blocker | None, now: datetime, *, detail: str, failures: int, losses: int
) -> None:
    fields = _waiting_or_ready(trigger, blocker, now)
    update(Window, window_id, reason=Reason.NONE, detail=detail, failures=failures, losses=losses, **fields)


def put_back(
    trigger: Trigger,
    indexes: IndexSet,
    detail: str,
    now: datetime,
    *,
    is_lost: bool = False,
    half_start: int | None = None,
) -> None:
    """Windows of a shared job are to run again, using no retry. Any that have ranges wait until those are checked."""
    fields = _waiting_or_ready(trigger, Blocker(UNCHECKED, trigger.pk) if trigger.upstreams else None, now)
    if is_lost:
        fields["losses"] = F("losses") + 1
    if half_start is not None:
        fields["half_start"] = half_start
    _update_all(trigger, indexes, detail=detail, **fields)


def finish_together(
    trigger: Trigger, indexes: IndexSet, outcome: "Outcome", now: datetime, *, late: IndexSet = EMPTY
) -> None:
    ended = _ended(outcome.status, outcome.reason, outcome.detail, now)
    _update_all(trigger, indexes - late, **ended, cancelling=False)
    _update_all(trigger, indexes & late, **ended, cancelling=False, verdict=Verdict.LATE)
    if outcome.status == Status.SUCCEEDED:
        _count_unmet(trigger, -len(indexes))


def finish(
    trigger: Trigger,
    window_ids: list[int],
    outcome: "Outcome",
    now: datetime,
    *,
    unchanged: bool,
    verdict: Verdict | None,
) -> None:
    """Give a `verdict` only with a window's first success."""
    ended = _ended(outcome.status, outcome.reason, outcome.detail, now) | ({"verdict": verdict} if verdict else {})
    update(Window, *window_ids, **ended, outputs=outcome.outputs or None, unchanged=unchanged or None, cancelling=False)
    if outcome.status == Status.SUCCEEDED:
        _count_unmet(trigger, -len(window_ids))


# Ending without an attempt, and beginning again


def time_out(window_ids: Collection[int], detail: str, now: datetime) -> None:
    has_done_nothing = Q(attempts=0) | Q(attempts=1, reason=Reason.NOT_READY)
    has_only_shared = Q(failures=0, job_size__isnull=False)  # so it comes back with the window that it needs
    reason = Case(
        When(has_done_nothing | has_only_shared, then=Value(Reason.DEPENDENCY_TIMEOUT)),
        default=Value(Reason.RETRY_TIMEOUT),
    )
    Window.objects.filter(pk__in=window_ids).update(**_ended(Status.FAILED, reason, detail, now), **_NOT_WAITING)


def cancel(trigger: Trigger, windows: Iterable[Window], detail: str, now: datetime) -> IndexSet:
    """Cancelling a rerun that has done nothing brings the run before it back. Returns those that this makes met."""
    met = []
    for window in windows:
        is_withdrawn = window.reruns and window.has_done_nothing
        window.status, window.reason, window.ended_at, window.detail = Status.CANCELLED, Reason.NONE, now, detail
        standing = _withdraw(window) if is_withdrawn else window
        update(Window, window.pk, since=now, **_NOT_WAITING, **_run_fields(standing))
        if standing.status == Status.SUCCEEDED:
            met.append(window.index)
    _count_unmet(trigger, -len(met))
    return IndexSet.of(met)


def waive(trigger: Trigger, windows: Collection[Window], detail: str, now: datetime, *, late: IndexSet) -> None:
    """A failed or cancelled run goes into history, and the waiver is a new run."""
    _archive(window for window in windows if window.is_finished)
    waiver = _ended(Status.SUCCEEDED, Reason.WAIVED, detail, now) | _NOT_WAITING
    for window in windows:
        fields = _new_run(window, None, now) | waiver if window.is_finished else waiver
        verdict = window.verdict or (Verdict.LATE if window.index in late else Verdict.WAIVED)
        update(Window, window.pk, verdict=verdict, **fields)
    _count_unmet(trigger, -len(windows))


def invalidate(trigger: Trigger, windows: Collection[Window], detail: str, now: datetime) -> None:
    """The success goes into history, and the failure is a new run. Its next success is judged as its first."""
    _archive(windows)
    failure = _ended(Status.FAILED, Reason.INVALIDATED, detail, now)
    for window in windows:
        update(Window, window.pk, earlier_success_at=None, verdict=None, **_new_run(window, None, now) | failure)
    _count_unmet(trigger, len(windows))


def rerun(trigger: Trigger, windows: list[Window], batch: Batch | None, now: datetime, *, urgent: bool) -> IndexSet:
    """Give `windows` in index order, so that each waits for the one before if it must. Returns those that were met."""
    _archive(windows)
    checker, batch_id = DependencyChecker(), batch.pk if batch else None
    for window in windows:
        blocker = checker.blocker(trigger, window.index)
        fields = _new_run(window, batch_id, now) | _waiting_or_ready(trigger, blocker, now)
        if succeeded_at := window.first_succeeded_at:
            fields |= {"earlier_success_at": succeeded_at, "verdict": window.verdict or Verdict.ON_TIME}
        fields["overrides"] = batch.overrides_of(trigger.pk, window.index) if batch else None
        rank = -window.index if batch and batch.runs_newest_first(trigger) and not urgent else None
        update(Window, window.pk, urgent=urgent, lane=0 if urgent else batch_id, rank=rank, **fields)
    were_met = IndexSet.of(window.index for window in windows if window.status == Status.SUCCEEDED)
    _count_unmet(trigger, len(were_met))
    return were_met


def refresh(trigger: Trigger, windows: list[Window], kind: RefreshKind, now: datetime) -> None:
    """Rerun these windows as the engine's own doing, and queue the first. Start their job in the same transaction."""
    rerun(trigger, windows, None, now, urgent=True)
    _update_all(trigger, IndexSet.of(window.index for window in windows), refresh=kind, urgent=False, lane=REFRESH_LANE)
    queue([windows[0].pk], now)


def put_off_refresh(trigger: Trigger, window: Window, detail: str, dropped_runs: int, now: datetime) -> IndexSet:
    """Its only attempt found no input, so the success before it comes back. Returns it, as it is met again."""
    update(Window, window.pk, polls=1, cancelling=False, reruns=window.reruns - dropped_runs)
    window.reason = Reason.NOT_READY
    return cancel(trigger, [window], detail, now)


# Still waiting


def move_watch(window_id: int, blocker: Blocker) -> None:
    """It is the same wait, so its time-out stays."""
    update(Window, window_id, watch_trigger=blocker.trigger_id, watch_index=blocker.position)


def mark_unchecked(waiting: QuerySet[Window]) -> None:
    waiting.update(watch_trigger=UNCHECKED, watch_index=F("trigger"))


def extend_timeouts(trigger: Trigger, window_ids: Collection[int], now: datetime) -> None:
    Window.objects.filter(pk__in=window_ids).update(wake_at=timeout_at(trigger, now))


def restart_timeouts(trigger: Trigger, now: datetime) -> None:
    _in_status(trigger, Status.WAITING).update(wake_at=timeout_at(trigger, now))


def suspend_timeouts(trigger: Trigger) -> None:
    _in_status(trigger, Status.WAITING).update(wake_at=None)


def recompute_timeouts(trigger: Trigger) -> None:
    """After an edit of a started trigger's time-out. The time already waited counts."""
    began = Greatest(F("since"), Value(trigger.started_at))
    wake_at = began + trigger.dependency_timeout if trigger.dependency_timeout else None
    _in_status(trigger, Status.WAITING).update(wake_at=wake_at)
    if trigger.dependency_timeout:
        last_check = Greatest(F("not_ready_since"), Value(trigger.started_at)) + trigger.dependency_timeout
        _in_status(trigger, Status.RETRYING).filter(reason=Reason.NOT_READY).update(
            wake_at=Least("wake_at", last_check)
        )


def timeout_at(trigger: Trigger, now: datetime) -> datetime | None:
    """When a run that begins to wait now times out. The clock stands still while its trigger is not started."""
    return now + trigger.dependency_timeout if trigger.is_started and trigger.dependency_timeout else None


# Still retrying, or still running


def restart_retry_intervals(retrying: QuerySet[Window], now: datetime) -> None:
    retrying.update(wake_at=now + (F("wake_at") - F("since")), since=now)


def request_cancel(running: Iterable[Window]) -> None:
    """The worker sees the request at its next beat, and ends the job."""
    Window.objects.filter(pk__in=[window.pk for window in running]).update(cancelling=True, next_batch=None)


def request_rerun(running: Iterable[Window], batch_id: int) -> None:
    """The rerun begins when the live attempt ends."""
    Window.objects.filter(pk__in=[window.pk for window in running]).update(next_batch=batch_id)


def drop_rerun_requests(batch_id: int) -> None:
    Window.objects.with_status(Status.RUNNING).filter(next_batch=batch_id).update(next_batch=None)


# Whole triggers


def delete_windows(trigger_ids: Collection[int]) -> None:
    """Delete their attempts first."""
    PastRun.objects.filter(window__trigger__in=trigger_ids).delete()
    Window.objects.filter(trigger__in=trigger_ids).delete()


def _count_unmet(trigger: Trigger, change: int) -> None:
    if change:
        add(Trigger, trigger.pk, "unmet_rows", change)


def _update_all(trigger: Trigger, indexes: IndexSet, **fields: Any) -> None:
    for rows in Window.objects.across({trigger.pk: indexes}):
        rows.update(**fields)


def _in_status(trigger: Trigger, status: Status) -> QuerySet[Window]:
    return Window.objects.filter(trigger=trigger.pk).with_status(status)


def _row(trigger: Trigger, index: int, now: datetime, **fields: Any) -> dict[str, Any]:
    span = trigger.grid.window(index)
    return {"trigger_id": trigger.pk, "index": index, "start": span.start, "end": span.end, "created_at": now, **fields}


def _waiting_or_ready(trigger: Trigger, blocker: Blocker | None, now: datetime) -> dict[str, Any]:
    if blocker is None:
        return {"status": Status.READY, "since": now, **_NOT_WAITING}
    watch = {"watch_trigger": blocker.trigger_id, "watch_index": blocker.position}
    return {"status": Status.WAITING, "since": now, "wake_at": timeout_at(trigger, now), **watch}


def _ended(status: Status, reason: Reason | Case, detail: str, now: datetime) -> dict[str, Any]:
    return {"status": status, "reason": reason, "detail": detail, "ended_at": now, "since": now}


def _new_run(window: Window, batch_id: int | None, now: datetime) -> dict[str, Any]:
    blank = _run_fields(PastRun(created_at=now, batch_id=batch_id))
    return blank | {
        "reruns": window.reruns + 1,
        "failures": 0,
        "losses": 0,
        "polls": None,
        "half_start": None,
        "next_batch_id": None,
    }


def _archive(windows: Iterable[Window]) -> None:
    insert(PastRun, [{"window_id": window.pk, **_run_fields(window)} for window in windows])


def _withdraw(window: Window) -> Run:
    """Put a rerun that has done nothing into history, and take the run that it replaced back out."""
    earlier = window.past_runs.exclude(reason=Reason.WITHDRAWN).latest("id")
    update(PastRun, earlier.pk, **_run_fields(window) | {"reason": Reason.WITHDRAWN})
    return earlier


def _run_fields(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _RUN_FIELDS}
