"""Triggers, their dependencies, and the versions of their definitions."""

import secrets
from datetime import datetime, timedelta
from functools import cached_property

from django.db import models
from django.db.models.fields.json import KT

from windows.definitions.succession import has_predecessor
from windows.models.pipeline import Pipeline
from windows.names import DEFAULT_QUEUE, name_key
from windows.timing import (
    ENDLESS,
    Frequency,
    Grid,
    IndexSet,
    Link,
    Recurrence,
    Span,
    Timespan,
    parse_offset,
    parse_time,
)

FAILURE_LIMIT = "stopAfterFailures"  # stands where a person's name would, in `stopped_by` and the audit log


def new_revision() -> int:
    return secrets.randbits(62)


class State(models.TextChoices):
    STARTED = "Started"
    STOPPED = "Stopped"
    DISABLED = "Disabled"


class Trigger(models.Model):
    """A schedule of windows. Get one from a `Graph`, which also gives it its edges and its pipeline."""

    name = models.TextField()
    key = models.TextField(unique=True)
    version = models.PositiveIntegerField(default=1, help_text="The number of the current Version.")
    revision = models.BigIntegerField(
        default=new_revision,
        help_text="Changes with the trigger, its neighbours or its pipeline, but not as windows open. See Graph.",
    )

    frequency = models.CharField(max_length=6)
    interval = models.PositiveBigIntegerField()
    schedule = models.JSONField(
        null=True, help_text="The recurrence schedule, as it is exported. Null for even windows."
    )
    start_time = models.DateTimeField()
    end_time = models.DateTimeField(null=True)
    time_zone = models.TextField(default="")
    delay = models.DurationField(default=timedelta(0))
    max_concurrency = models.PositiveIntegerField()
    retry_count = models.PositiveIntegerField(default=0)
    retry_interval = models.DurationField(default=timedelta(seconds=30))
    dependency_timeout = models.DurationField(null=True, default=timedelta(days=7), help_text="Null is never.")
    late_after = models.DurationField(null=True, help_text="Null is never.")
    stop_after_failures = models.PositiveIntegerField(null=True, help_text="Null is never.")
    rerun_after = models.JSONField(null=True, help_text="Seconds after a window's end, in rising order.")
    refresh_stale_every = models.DurationField(null=True, help_text="Null is never.")
    pipeline_name = models.TextField(default="")
    parameters = models.JSONField(default=dict, help_text="As written, with expressions unevaluated.")
    annotations = models.JSONField(default=list)

    project = models.TextField(default="", help_text="The project that it was applied from. Blank if none was.")
    source = models.TextField(default="", help_text="Its file in that project.")
    applied_version = models.PositiveIntegerField(default=0, help_text="The latest version that its file matched.")
    archived_at = models.DateTimeField(null=True, help_text="When it was pruned. It is stopped, and keeps its history.")

    state = models.CharField(max_length=8, choices=State, default=State.STOPPED)
    state_reason = models.TextField(default="")
    stopped_by = models.TextField(default="", help_text="Blank unless a person's stop is in force.")
    stopped_at = models.DateTimeField(null=True)
    resume_at = models.DateTimeField(null=True, db_index=True, help_text="Set during maintenance, which ends then.")
    catch_up_by = models.DateTimeField(null=True, help_text="Set after maintenance, until its backlog has cleared.")
    catch_up_from = models.BigIntegerField(default=0, help_text="The first window of that backlog.")
    started_at = models.DateTimeField(null=True, help_text="The latest start. Null if there never was one.")
    first_index = models.BigIntegerField(default=0, help_text="Earlier windows ran elsewhere, and count as met.")
    next_index = models.BigIntegerField(default=0, help_text="Every window from first_index up to this has a row.")
    next_due_at = models.DateTimeField(null=True, db_index=True, help_text="For the tick to search by: see opens_at.")
    unmet_rows = models.BigIntegerField(
        default=0, help_text="How many of its windows are open and have not succeeded. A Graph's copy is out of date."
    )
    opened_early = models.JSONField(default=list, help_text="The index ranges before first_index that reruns opened.")
    waived_ahead = models.JSONField(default=list, help_text="[start, end, detail] of waivers of windows yet to open.")
    needed_early_until = models.BigIntegerField(
        default=0, help_text="Windows before this may have dependents that ran before the dependency was added."
    )
    due_by_edits = models.BigIntegerField(
        default=0, help_text="How many windows edits have made due since it stopped. Its start must agree to them."
    )
    failure_streak = models.JSONField(
        null=True, help_text="The index ranges that count towards stop_after_failures. A Graph's copy is out of date."
    )
    late_at_start = models.JSONField(null=True, help_text="The index ranges that were late when it was first started.")
    deadlines_passed = models.JSONField(
        null=True, help_text="Index ranges in which no success can be on time any more, whatever is edited."
    )
    earlier_delays = models.JSONField(null=True, help_text="[stop index, seconds] of each delay that it had before.")
    refreshed_until = models.DateTimeField(
        null=True, help_text="The refreshes due by then have been noted. A Graph's copy is out of date."
    )
    refresh_at = models.DateTimeField(null=True, db_index=True, help_text="When the tick next looks at its refreshes.")

    upstreams: list["Dependency"]  # what it waits for, in the order of dependsOn, self-dependencies included
    dependents: list["Dependency"]  # what waits for it, self-dependencies included
    pipeline: Pipeline | None

    class Meta:
        constraints = [
            models.CheckConstraint(condition=models.Q(next_index__gte=models.F("first_index")), name="opens_in_order")
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def grid(self) -> Grid:
        make = Recurrence.from_json(self.schedule).grid if self.schedule else Grid.every
        return make(self.interval, Frequency(self.frequency), self.start_time, self.time_zone)

    @cached_property
    def stop_index(self) -> int:
        """The first window that does not exist, because it would end after `end_time`."""
        return ENDLESS if self.end_time is None else max(self.grid.index_at(self.end_time), 0)

    @property
    def queue(self) -> str:
        return self.pipeline.queue if self.pipeline else DEFAULT_QUEUE

    @property
    def pool(self) -> str:
        return self.pipeline.pool if self.pipeline else ""

    @property
    def max_windows(self) -> int:
        return self.pipeline.max_windows if self.pipeline else 1

    @property
    def is_started(self) -> bool:
        return self.state == State.STARTED

    @property
    def rerun_waits(self) -> list[timedelta]:
        return [timedelta(seconds=seconds) for seconds in self.rerun_after or []]

    @property
    def refreshes(self) -> bool:
        return bool(self.rerun_after or self.refresh_stale_every)

    @property
    def can_refresh(self) -> bool:
        return self.refreshes and self.is_started and bool(self.pipeline and self.pipeline.idempotent)

    @property
    def is_stopped_by_failures(self) -> bool:
        return self.stopped_by == FAILURE_LIMIT

    @property
    def opened(self) -> IndexSet:
        """The windows that have a row."""
        since_start = IndexSet.between(self.first_index, self.next_index)
        return since_start | IndexSet.from_json(self.opened_early) if self.opened_early else since_start

    @property
    def has_windows(self) -> bool:
        return bool(self.opened)

    @cached_property
    def waivers_ahead(self) -> dict[range, str]:
        """The windows that will open as waived, with the reason. Kept as times, since the grid may yet change."""
        spans = {Span(parse_time(start), parse_time(end)): detail for start, end, detail in self.waived_ahead}
        return {self.grid.inside(span): detail for span, detail in spans.items()}

    @property
    def to_open_waived(self) -> IndexSet:
        return IndexSet(self.waivers_ahead) & IndexSet.between(self.next_index, self.stop_index)

    def waivers_to_come(self) -> list[tuple[range, str]]:
        """`to_open_waived` in time order, with who waived each range and why."""
        if not self.waived_ahead:
            return []
        windows = self.to_open_waived
        found = [(part, detail) for indexes, detail in self.waivers_ahead.items() for part in windows.within(indexes)]
        return sorted(found, key=lambda waiver: waiver[0].start)

    @cached_property
    def backfill(self) -> IndexSet:
        """The windows that never had the chance to be on time here."""
        return IndexSet.between(0, self.first_index) | IndexSet.from_json(self.late_at_start or [])

    @cached_property
    def past_deadline(self) -> IndexSet:
        return IndexSet.from_json(self.deadlines_passed or [])

    @property
    def self_links(self) -> list[Link]:
        return [dependency.link for dependency in self.upstreams if dependency.is_self]

    def input_deadline(self, not_ready_since: datetime) -> datetime | None:
        """When a run stops waiting for input. As with a dependency, the time begins again at the trigger's start."""
        if not (self.is_started and self.started_at and self.dependency_timeout):
            return None
        deadline: datetime = max(not_ready_since, self.started_at) + self.dependency_timeout
        return deadline

    def has_predecessor(self, dependency: "Dependency") -> bool:
        """Whether another of its dependencies, with `until`, waits for the time before that one's upstream begins."""
        return has_predecessor(dependency.link, (other.link for other in self.upstreams))

    def due_at(self, index: int) -> datetime:
        """An edit of the delay does not change when earlier windows came due."""
        earlier = (timedelta(seconds=seconds) for stop, seconds in self.earlier_delays or [] if index < stop)
        return Timespan(exact=next(earlier, self.delay)).after(self.grid.boundary(index + 1))

    def due_stop(self, now: datetime) -> int:
        """The first window that is not due at `now`."""
        return min(max(self.grid.index_at(now - self.delay), 0), self.stop_index)

    def not_due(self, now: datetime) -> IndexSet:
        """The windows that have yet to open, and are not due at `now`."""
        return IndexSet.between(max(self.due_stop(now), self.next_index), self.stop_index)

    def opens_at(self, index: int) -> datetime | None:
        """When the tick is to open window `index`, if ever."""
        return self.due_at(index) if self.is_started and index < self.stop_index else None


class Dependency(models.Model):
    """One entry of a trigger's `dependsOn`."""

    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="+")
    upstream = models.ForeignKey(Trigger, models.RESTRICT, related_name="+")
    position = models.PositiveSmallIntegerField()
    offset = models.TextField(default="00:00:00")
    size = models.TextField(default="", help_text="Blank for the dependent window, shifted.")
    until = models.DateTimeField(null=True, help_text="No range reaches past this.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trigger", "position"], name="one_dependency_per_position")]

    @property
    def is_self(self) -> bool:
        return self.trigger_id == self.upstream_id

    @cached_property
    def link(self) -> Link:
        size = Timespan.parse(self.size) if self.size else None
        return Link(self.trigger.grid, self.upstream.grid, parse_offset(self.offset), size, self.is_self, self.until)


class Version(models.Model):
    """A trigger's definition as it was stored at one time, in Data Factory's shape."""

    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    definition = models.JSONField()
    created_at = models.DateTimeField()
    actor = models.TextField()
    origin = models.TextField(default="", help_text='"console", or the path of the project that was applied.')

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trigger", "number"], name="one_version_per_number")]

    @classmethod
    def name_holders(cls, moment: datetime) -> dict[str, int]:
        """The trigger that had each name for a version stored at `moment`. Every rename stores a version too."""
        stored = cls.objects.filter(created_at__lte=moment).order_by("pk")
        rows = list(stored.values_list("trigger", KT("definition__name"), "created_at"))
        earlier = {pk: name for pk, name, at in rows if at < moment}
        # One apply may rename several triggers, and that version may come before or after each.
        at_once = [(pk, name) for pk, name, at in rows if at == moment]
        return {name_key(name): pk for pk, name in (*earlier.items(), *at_once)}
