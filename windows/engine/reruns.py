"""Replacing a window's run with a new one, and ending runs by hand. Hold the trigger and its dependents."""

from typing import Any

from windows.engine.dependency_check import NOT_WAITING, DependencyChecker
from windows.engine.locks import LockedTriggers
from windows.engine.waiting import hold_back_dependents, release_dependents
from windows.models import PastRun, Reason, Run, Status, Trigger, Window
from windows.models.statements import update
from windows.timing import IndexSet

_RUN_FIELDS = [field.attname for field in PastRun._meta.concrete_fields if field.name not in ("id", "window")]


def rerun_windows(
    held: LockedTriggers, trigger: Trigger, windows: list[Window], batch_id: int | None, *, urgent: bool = False
) -> None:
    """Give each of these finished windows, which are in index order, a new run."""
    blockers = DependencyChecker()
    _archive(windows)
    for window in windows:
        fields = _new_run(held, window, batch_id) | blockers.placement(trigger, window.index, held.now)
        update(Window, window.pk, urgent=urgent, lane=0 if urgent else batch_id, **fields)
    held.to_fill.add(trigger.pk)
    if was_met := IndexSet.of(window.index for window in windows if window.status == Status.SUCCEEDED):
        hold_back_dependents(held, trigger, was_met)


def _new_run(held: LockedTriggers, window: Window, batch_id: int | None) -> dict[str, Any]:
    fields = _run_fields(PastRun(created_at=held.now, batch_id=batch_id))
    return fields | {"reruns": window.reruns + 1, "failures": 0, "losses": 0, "next_batch_id": None}


def cancel_windows(held: LockedTriggers, trigger: Trigger, windows: list[Window], actor: str) -> IndexSet:
    """Cancel these unfinished windows, and return those that are met again because an earlier success stands."""
    restored = []
    for window in windows:
        if window.status == Status.RUNNING:
            update(Window, window.pk, cancelling=True, next_batch_id=None)
            continue
        window.status, window.ended_at, window.detail = Status.CANCELLED, held.now, f"Cancelled by {actor}."
        standing = _withdraw(window) if window.reruns and not window.attempts else window
        update(Window, window.pk, since=held.now, **NOT_WAITING, **_run_fields(standing))
        if standing.status == Status.SUCCEEDED:
            restored.append(window.index)
    held.to_fill.add(trigger.pk)
    met = IndexSet.of(restored)
    release_dependents(held, trigger, met)
    return met


def waive_windows(held: LockedTriggers, trigger: Trigger, windows: list[Window], detail: str) -> IndexSet:
    """Mark these windows, none of them running or succeeded, as succeeded. Returns their indexes."""
    _archive([window for window in windows if window.is_finished])
    waiver = {"status": Status.SUCCEEDED, "reason": Reason.WAIVED, "detail": detail, "ended_at": held.now}
    for window in windows:
        run = _new_run(held, window, None) if window.is_finished else {}
        update(Window, window.pk, since=held.now, **run | NOT_WAITING | waiver)
    held.to_fill.add(trigger.pk)
    met = IndexSet.of(window.index for window in windows)
    release_dependents(held, trigger, met)
    return met


def _archive(windows: list[Window]) -> None:
    PastRun.objects.bulk_create(PastRun(window_id=window.pk, **_run_fields(window)) for window in windows)


def _withdraw(window: Window) -> Run:
    """Put a rerun that never started into history, and take the run that it replaced back out."""
    earlier = window.past_runs.exclude(reason=Reason.WITHDRAWN).latest("id")
    update(PastRun, earlier.pk, **_run_fields(window) | {"reason": Reason.WITHDRAWN})
    return earlier


def _run_fields(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _RUN_FIELDS}
