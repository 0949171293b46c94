"""StatusSnapshot: which windows are in which status, read once and shared by all of diagnosis."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from django.db.models import QuerySet

from windows.definitions.limits import LONGEST_POLL
from windows.diagnosis.islands import FEW, Islands, compiled_islands, consistent_read, outlines
from windows.diagnosis.pools import PoolUse, pool_use
from windows.models import Graph, Reason, Selection, Status, Trigger, Window, Worker
from windows.models.selection import EMPTY, union
from windows.models.statements import compiled
from windows.models.status import UNDER_WAY, UNSUCCEEDED
from windows.timing import IndexSet

_MANY = 100
_RAN_NO_JOB = (Reason.WAIVED, Reason.ELSEWHERE)
# Skips are left out because all of a trigger's history may be full of them.
_OTHER_REASONS = tuple(sorted(set(Reason) - {Reason.NONE, Reason.DEPENDENCY_TIMEOUT, Reason.SKIPPED}))

Answer = TypeVar("Answer")


class StatusSnapshot:
    """One reading of which windows are in which status, as index ranges. Make a new one for each question.

    It reads only the windows that have not succeeded: the other opened ones have. So history costs nothing.
    """

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.graph = Graph.load()
        self.unsettled: set[int] = set()  # the covered triggers that have an opened window which has not succeeded
        self.answers: dict[object, Any] = {}  # see cached_per_snapshot
        self._covered: set[int] = set()
        self._statuses: Islands = {}
        self._reasons: Islands = {}
        self._unmet: dict[int, IndexSet] = {}
        self._blocked: dict[int, IndexSet] = {}

    def prefetch(self, trigger_ids: Iterable[int]) -> None:
        """Read these triggers now, in a few queries for all of them."""
        new = {pk for pk in trigger_ids if pk not in self._covered}
        if not new:
            return
        self._covered |= new
        with consistent_read():
            sizes = {pk: size for pk, size in _unmet_rows() if pk in new}
            small = [pk for pk, size in sizes.items() if size <= FEW]
            statuses = _unsucceeded(small) if small else {}
            if any(status == Status.FAILED for status, _ in statuses):
                self._reasons |= _with_reasons(small, reasons=(Reason.DEPENDENCY_TIMEOUT,))
            # Naming a thousand triggers costs more than reading the few waivers of those not asked for.
            no_job = _with_reasons(new, reasons=_RAN_NO_JOB) if len(new) < _MANY else _all_without_job()
            self._reasons |= {key: indexes for key, indexes in no_job.items() if key[1] in new}
            for pk in (pk for pk, size in sizes.items() if size > FEW):
                statuses |= self._read_large(pk, sizes[pk])
        self._statuses |= statuses
        self.unsettled |= {pk for _, pk in statuses}

    def with_status(self, trigger: Trigger, *statuses: str) -> IndexSet:
        if (pk := trigger.pk) not in self._covered:
            self.prefetch([pk])
        if pk not in self.unsettled:
            return trigger.opened if Status.SUCCEEDED in statuses else EMPTY
        if Status.SUCCEEDED in statuses:
            return trigger.opened - self.with_status(trigger, *(set(UNSUCCEEDED) - set(statuses)))
        found = [indexes for status in statuses if (indexes := self._statuses.get((status, pk)))]
        return IndexSet.union(found) & trigger.opened if found else EMPTY

    def select(self, trigger_ids: Iterable[int], *statuses: str) -> Selection:
        """`with_status` for several triggers. Those with no such window are left out."""
        return union({pk: self.with_status(self.graph[pk], *statuses) for pk in trigger_ids})

    def unmet(self, trigger: Trigger) -> IndexSet:
        """The windows that a dependent would wait for, all that have yet to open included."""
        if trigger.pk not in self._unmet:
            self._unmet[trigger.pk] = self.with_status(trigger, *UNSUCCEEDED) | IndexSet.between(trigger.next_index)
        return self._unmet[trigger.pk]

    def waived(self, trigger: Trigger) -> IndexSet:
        return self._with_reason(trigger, Reason.WAIVED)

    def elsewhere(self, trigger: Trigger) -> IndexSet:
        """The windows that ran before the trigger took over, and not here since. Most of them have no row."""
        if not trigger.first_index:
            return EMPTY
        return (taken_over(trigger, self.now) - trigger.opened) | self._with_reason(trigger, Reason.ELSEWHERE)

    def built(self, trigger: Trigger) -> IndexSet:
        """The windows that succeeded by running a job here."""
        succeeded = self.with_status(trigger, Status.SUCCEEDED)
        return succeeded - self.waived(trigger) - self._with_reason(trigger, Reason.ELSEWHERE)

    def failed(self, trigger: Trigger) -> IndexSet:
        """The failed windows that are not `blocked`, and so are a root cause."""
        failed = self.with_status(trigger, Status.FAILED)
        return failed and failed - self.blocked(trigger)

    def not_ready(self, trigger: Trigger) -> IndexSet:
        """The windows that wait for input, those that are being checked again included."""
        answered = self._not_ready.get((Reason.NOT_READY, trigger.pk), EMPTY)
        return answered and answered & self.with_status(trigger, *UNDER_WAY)

    def timed_out(self, trigger: Trigger) -> IndexSet:
        """The windows that gave up waiting without ever making an attempt."""
        return self._with_reason(trigger, Reason.DEPENDENCY_TIMEOUT)

    def blocked(self, trigger: Trigger) -> IndexSet:
        """The windows whose trouble lies upstream: waiting, or timed out on a range that is still not met."""
        if trigger.pk not in self._blocked:
            blocked = self.with_status(trigger, Status.WAITING)
            if timed_out := self.timed_out(trigger):
                for edge in trigger.upstreams:
                    unmet = self.unmet(self.graph[edge.upstream_id])
                    blocked |= timed_out & edge.link.needed_by(unmet, timed_out.bounds)
            self._blocked[trigger.pk] = blocked
        return self._blocked[trigger.pk]

    @cached_property
    def workers(self) -> list[Worker]:
        """The workers that are alive and taking work."""
        return list(Worker.live().filter(stopping=False))

    def workers_of(self, trigger: Trigger) -> list[Worker]:
        """Those that serve its pipeline's queue."""
        return [worker for worker in self.workers if trigger.queue in worker.queues]

    @cached_property
    def pools(self) -> dict[str, PoolUse]:
        return pool_use()

    @cached_property
    def _not_ready(self) -> Islands:
        return _waiting_for_input(self.now - LONGEST_POLL)

    def _read_large(self, pk: int, size: int) -> Islands:
        statuses: Islands = {(status, pk): indexes for status, indexes in outlines(pk, UNSUCCEEDED, size).items()}
        statuses = statuses or _unsucceeded([pk])
        # Time-outs come by the thousand, so they are the failures that have no other reason.
        self._reasons |= (reasons := _with_reasons([pk], reasons=_OTHER_REASONS))
        timed_out = statuses.get((Status.FAILED, pk), EMPTY) - IndexSet.union(reasons.values())
        self._reasons[Reason.DEPENDENCY_TIMEOUT, pk] = timed_out
        return statuses

    def _with_reason(self, trigger: Trigger, reason: Reason) -> IndexSet:
        self.prefetch([trigger.pk])
        return self._reasons.get((reason, trigger.pk), EMPTY)


def taken_over(trigger: Trigger, now: datetime) -> IndexSet:
    """The due windows from before the trigger's take-over."""
    return IndexSet.between(0, min(trigger.first_index, trigger.due_stop(now)))


def cached_per_snapshot(question: Callable[[StatusSnapshot], Answer]) -> Callable[[StatusSnapshot], Answer]:
    """Callers share the answer, so none may change it."""

    @wraps(question)
    def ask(snapshot: StatusSnapshot) -> Answer:
        if question not in snapshot.answers:
            snapshot.answers[question] = question(snapshot)
        return cast(Answer, snapshot.answers[question])

    return ask


@compiled
def _unmet_rows() -> QuerySet[Trigger, Any]:
    return Trigger.objects.exclude(unmet_rows=0).values_list("pk", "unmet_rows")


@compiled_islands("status")
def _unsucceeded(trigger_ids: Collection[int]) -> QuerySet[Window]:
    return Window.objects.filter(trigger__in=trigger_ids).with_status(*UNSUCCEEDED)


@compiled_islands("reason")
def _with_reasons(trigger_ids: Collection[int], *, reasons: tuple[Reason, ...]) -> QuerySet[Window]:
    return Window.objects.filter(trigger__in=trigger_ids).with_reason(*reasons)


@compiled_islands("reason")
def _all_without_job() -> QuerySet[Window]:
    return Window.objects.with_reason(*_RAN_NO_JOB)


@compiled_islands("reason")
def _waiting_for_input(checked_since: datetime) -> QuerySet[Window]:
    return Window.objects.with_reason(Reason.NOT_READY).exclude(status=Status.RUNNING, since__lt=checked_since)
