"""How far batches have got."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from windows.diagnosis.islands import islands
from windows.models import UNFINISHED, Action, Batch, PastRun, Reason, Selection, Status, Window
from windows.models.selection import count, union
from windows.models.statements import compiled
from windows.models.window import HAS_REASON
from windows.refusal import Refusal
from windows.timing import IndexSet


@dataclass(frozen=True)
class BatchProgress:
    batch: Batch
    runs: Counter[str]  # the runs that it made, by status
    left: int  # windows that it has yet to reach or to finish
    waived: int  # its runs that count as succeeded only by a waiver

    @property
    def done(self) -> int:
        return max(self.batch.size - self.left, 0)

    @property
    def state(self) -> str:
        if self.left:
            return "running"
        all_cancelled = 0 < self.runs[Status.CANCELLED] == self.runs.total()
        return "cancelled" if self.batch.cancelled_by or all_cancelled else "finished"

    @property
    def succeeded(self) -> int:
        return self.runs[Status.SUCCEEDED] - self.waived

    @property
    def fell_short(self) -> bool:
        """Whether it is a rerun that has ended, and some window of it has not run and succeeded."""
        return self.batch.action == Action.RERUN and not self.left and self.succeeded < self.batch.size


def get_batch_or_refuse(batch_id: int) -> Batch:
    if batch := Batch.objects.filter(pk=batch_id).first():
        return batch
    raise Refusal(f"There is no batch {batch_id}. `twmonitor batches` lists them.")


def progress_of(batches: Sequence[Batch]) -> list[BatchProgress]:
    runs: dict[int, Counter[str]] = {batch.pk: Counter() for batch in batches}
    waived = Counter[int]()
    if reruns := [batch.pk for batch in batches if batch.action == Action.RERUN]:
        for model in (Window, PastRun):
            for pk, status, size in _runs_by_status(reruns, model=model):
                runs[pk][status] += size
            waived.update(dict(_waived_runs(reruns, model=model)))
    deferred = Counter(pk for (pk,) in _deferring_batches())

    def left(batch: Batch) -> int:
        return count(batch.not_reached) + deferred[batch.pk] + sum(runs[batch.pk][status] for status in UNFINISHED)

    return [BatchProgress(batch, runs[batch.pk], left(batch), waived[batch.pk]) for batch in batches]


def running_batches() -> list[Batch]:
    unfinished = Window.objects.filter(batch=OuterRef("pk"), status__in=UNFINISHED)
    running = Batch.objects.filter(
        Q(pending__isnull=False) | Exists(unfinished) | Q(pk__in=_deferred().values("next_batch"))
    )
    return list(running.order_by("-pk"))


def unfinished_in(batch: Batch) -> tuple[Selection, Selection]:
    """The batch's unfinished runs, and the windows that it has yet to give a run."""
    runs = islands(Window.objects.filter(batch=batch.pk, status__in=UNFINISHED), "status")
    deferred = _deferred().filter(next_batch=batch.pk).values_list("trigger", "index")
    return (
        union(*({pk: indexes} for (_, pk), indexes in runs.items())),
        union(batch.not_reached, *({pk: IndexSet.of([index])} for pk, index in deferred)),
    )


def yet_to_be_reached() -> Selection:
    return union(*(batch.not_reached for batch in Batch.objects.filter(pending__isnull=False)))


@compiled
def _runs_by_status(batch_ids: list[int], *, model: type[Window | PastRun]) -> QuerySet[Any, Any]:
    return model.objects.filter(batch__in=batch_ids).values_list("batch", "status").annotate(Count("pk"))


@compiled
def _waived_runs(batch_ids: list[int], *, model: type[Window | PastRun]) -> QuerySet[Any, Any]:
    rows = model.objects.filter(HAS_REASON, reason=Reason.WAIVED, batch__in=batch_ids)
    return rows.values_list("batch").annotate(Count("pk"))


@compiled
def _deferring_batches() -> QuerySet[Window, Any]:
    return _deferred().values_list("next_batch")


def _deferred() -> QuerySet[Window]:
    """Running windows that a batch will rerun once their jobs end."""
    return Window.objects.with_status(Status.RUNNING).filter(next_batch__isnull=False)
