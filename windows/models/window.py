"""Windows and their runs. Only `windows.engine.transitions` writes them."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Self
from uuid import uuid4

from django.db import models
from django.db.models import Case, F, Q, When
from django.db.models.functions import Coalesce

from windows.models.refresh import RefreshKind
from windows.models.selection import Selection
from windows.models.status import FINISHED, HOLDING_SLOT, Reason, Status, Verdict
from windows.models.trigger import Trigger
from windows.timing import IndexSet

RAN_ELSEWHERE = {
    "status": Status.SUCCEEDED,
    "reason": Reason.ELSEWHERE,
    "detail": "It ran before this trigger took over.",
}


def new_run_id() -> str:
    return str(uuid4())


class Run(models.Model):
    """One run of a window. The run that counts is held by the `Window` itself, and the others by `PastRun`."""

    run_id = models.CharField(max_length=36, default=new_run_id)
    status = models.CharField(max_length=9, choices=Status)
    reason = models.CharField(max_length=18, choices=Reason, default=Reason.NONE)
    detail = models.TextField(default="", help_text="The reason as a sentence.")
    outputs = models.JSONField(null=True, help_text="Those of the attempt that ended it.")
    unchanged = models.BooleanField(null=True, help_text="True if it repeated the last success's fingerprint.")
    attempts = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True, help_text="When its first attempt began.")
    ended_at = models.DateTimeField(null=True)
    not_ready_since = models.DateTimeField(null=True, help_text="When its job first said that its input was not ready.")
    batch = models.ForeignKey("windows.Batch", models.PROTECT, null=True, db_index=False, related_name="+")
    job_first = models.BigIntegerField(null=True, help_text="As on its latest attempt.")
    job_size = models.PositiveIntegerField(null=True, help_text="As on its latest attempt.")
    overrides = models.JSONField(null=True, help_text="Values that a person gave to parameters, for this run only.")
    refresh = models.CharField(  # noqa: DJ001  (a default would make SQLite copy the table)
        max_length=17, choices=RefreshKind, null=True, help_text="Set if the engine asked for it."
    )

    class Meta:
        abstract = True

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED

    @property
    def is_waiting_for_input(self) -> bool:
        """The reason alone stays until the job's next answer, through the wait for a slot and the check itself."""
        return self.status == Status.RETRYING and self.reason == Reason.NOT_READY

    @property
    def has_done_nothing(self) -> bool:
        """Whether a run with no live attempt has made none, or has only answered that its input is not ready."""
        return self.attempts == (1 if self.reason == Reason.NOT_READY else 0)

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.started_at and self.ended_at else None


UNMET = ~Q(status=Status.SUCCEEDED)
QUEUED_URGENTLY = Q(status=Status.QUEUED, urgent=True)
HAS_REASON = ~Q(reason=Reason.NONE)
FIRST_SUCCEEDED_AT = Coalesce("earlier_success_at", Case(When(status=Status.SUCCEEDED, then="ended_at")))
# SQLite parses a chain of ORs recursively, and refuses one that is too deep.
_RANGES_PER_QUERY = 200
_SHORT_RANGE = 4


class WindowQuerySet(models.QuerySet["Window"]):
    """SQLite uses a partial index only when the query repeats its condition, which these methods do."""

    def unmet(self) -> Self:
        return self.filter(UNMET)

    def with_status(self, *statuses: str) -> Self:
        rows = self if Status.SUCCEEDED in statuses else self.unmet()
        return rows.filter(status=statuses[0]) if len(statuses) == 1 else rows.filter(status__in=statuses)

    def holding_slots(self) -> Self:
        """Queued runs, and one running window of each job."""
        return self.with_status(*HOLDING_SLOT).leaders()

    def leaders(self) -> Self:
        """All but the running windows that follow another in a shared job."""
        return self.exclude(status=Status.RUNNING, job_first__lt=F("index"))

    def with_reason(self, *reasons: Reason) -> Self:
        return self.filter(HAS_REASON, reason__in=reasons)

    def with_verdict(self, verdict: Verdict) -> Self:
        return self.filter(verdict__isnull=False, verdict=verdict)

    def slices(self, trigger: Trigger, indexes: IndexSet) -> list[Self]:
        """The trigger's windows at `indexes`, as querysets in index order. There is one, unless they are scattered."""
        return [rows.order_by("index") for rows in self.across({trigger.pk: indexes})]

    def across(self, selection: Selection) -> list[Self]:
        """The selected windows, as few querysets as can hold them."""
        parts = [(pk, part) for pk, indexes in selection.items() for part in indexes.ranges]
        return [
            self.filter(_any_of(parts[first : first + _RANGES_PER_QUERY]))
            for first in range(0, len(parts), _RANGES_PER_QUERY)
        ]

    def at(self, trigger: Trigger, indexes: IndexSet) -> list["Window"]:
        return [window for rows in self.slices(trigger, indexes) for window in rows]


def _any_of(parts: list[tuple[int, range]]) -> Q:
    """Short ranges are listed by index: a condition for each costs far more to build, and to plan, than to run."""
    conditions, listed = [], defaultdict[int, list[int]](list)
    for pk, part in parts:
        if len(part) <= _SHORT_RANGE:
            listed[pk] += part
        else:
            conditions.append(Q(trigger=pk, index__gte=part.start, index__lt=part.stop))
    return Q(*conditions, *(Q(trigger=pk, index__in=indexes) for pk, indexes in listed.items()), _connector=Q.OR)


class Window(Run):
    """A window that has opened, with the run that counts. Change one only under its trigger's lock."""

    trigger = models.ForeignKey(Trigger, models.DO_NOTHING, db_index=False, related_name="windows")
    index = models.BigIntegerField()
    start = models.DateTimeField()
    end = models.DateTimeField()
    reruns = models.PositiveIntegerField(default=0)
    earlier_success_at = models.DateTimeField(null=True, help_text="Its first success, once a rerun has replaced that.")
    verdict = models.CharField(  # noqa: DJ001  (a default would make SQLite copy the table)
        max_length=10, choices=Verdict, null=True, help_text="Of its first success. On time is null until a rerun."
    )

    urgent = models.BooleanField(default=False, help_text="Newly due or singly rerun: first in line for a worker.")
    lane = models.BigIntegerField(default=0, help_text="The id of its bulk rerun, or 0. Lower lanes get slots first.")
    rank = models.BigIntegerField(null=True, help_text="Minus its index, if its lane runs newest first.")
    since = models.DateTimeField(help_text="When it entered its status.")
    wake_at = models.DateTimeField(null=True, help_text="When a retry is due, or a wait times out.")
    watch_trigger = models.BigIntegerField(null=True, help_text="With watch_index, one unmet window that it waits for.")
    watch_index = models.BigIntegerField(null=True)
    failures = models.PositiveIntegerField(default=0, help_text="Attempts of this run charged to the retry policy.")
    losses = models.PositiveIntegerField(default=0, help_text="Attempts of this run that were lost and retried free.")
    polls = models.PositiveIntegerField(null=True, help_text="How often this run's job has answered not_ready.")
    half_start = models.BigIntegerField(
        null=True, help_text="Where its half of a failed shared job begins. It shares with that half alone."
    )
    cancelling = models.BooleanField(default=False)
    next_batch = models.ForeignKey(
        "windows.Batch",
        models.PROTECT,
        null=True,
        db_index=False,
        related_name="+",
        help_text="The batch that reruns this window as soon as its live attempt ends.",
    )

    objects = WindowQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trigger", "index"], name="one_row_per_window"),
            models.CheckConstraint(
                condition=Q(status=Status.WAITING, watch_trigger__isnull=False, watch_index__isnull=False)
                | (~Q(status=Status.WAITING) & Q(watch_trigger=None)),
                name="waiting_means_watching",
            ),
            models.CheckConstraint(
                condition=~Q(status=Status.RETRYING) | Q(wake_at__isnull=False), name="a_retry_has_a_time"
            ),
        ]
        indexes = [
            models.Index(fields=["run_id"], name="window_run_id"),
            models.Index(fields=["start", "trigger"], name="window_start"),
            models.Index(fields=["trigger", "index"], condition=UNMET, name="window_unmet"),
            models.Index(fields=["status", "trigger", "index"], condition=UNMET, name="window_status"),
            models.Index(fields=["reason", "trigger", "index"], condition=HAS_REASON, name="window_reason"),
            models.Index(
                fields=["watch_trigger", "watch_index"], condition=Q(watch_trigger__isnull=False), name="window_watch"
            ),
            models.Index(fields=["wake_at"], condition=Q(wake_at__isnull=False), name="window_wake"),
            models.Index(fields=["batch", "status"], condition=Q(batch__isnull=False), name="window_batch"),
            models.Index(
                fields=["trigger", "lane", "rank", "index"], condition=Q(status=Status.READY), name="window_ready"
            ),
            models.Index(
                fields=["trigger", "index"], condition=UNMET & Q(refresh__isnull=False), name="window_refreshing"
            ),
            models.Index(fields=["trigger"], condition=QUEUED_URGENTLY, name="window_urgent"),
            models.Index(
                fields=["verdict", "trigger", "index"], condition=Q(verdict__isnull=False), name="window_verdict"
            ),
        ]

    @property
    def has_polled_since_it_ended(self) -> bool:
        """Whether its run is back because a later one found no input. That was at `since`."""
        return bool(self.polls and self.ended_at and self.since > self.ended_at)

    @property
    def first_succeeded_at(self) -> datetime | None:
        """A skip or a waiver counts, and a success that was invalidated does not. In SQL, `FIRST_SUCCEEDED_AT`."""
        return self.earlier_success_at or (self.ended_at if self.status == Status.SUCCEEDED else None)


class PastRun(Run):
    """A run that a later one replaced, or a rerun that was cancelled before it started."""

    window = models.ForeignKey(Window, models.DO_NOTHING, related_name="past_runs")

    class Meta:
        indexes = [
            models.Index(fields=["run_id"], name="past_run_id"),
            models.Index(fields=["batch", "status"], condition=Q(batch__isnull=False), name="past_run_batch"),
        ]
