"""An incident as a page shows it: its report, the end of its log, and the one repair that fits."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlencode

from django.db.models import BigIntegerField, F, OuterRef, QuerySet, Subquery, prefetch_related_objects
from django.db.models.functions import Cast, Coalesce, Length

from monitoring import times
from monitoring.incidents.actions import incident_denial
from monitoring.incidents.fingerprints import TERMINAL_CODES
from monitoring.incidents.groups import GroupReport
from monitoring.incidents.reports import IncidentReport, reports
from monitoring.models import Incident, IncidentKind
from monitoring.window_refs import WindowRef, window_refs
from windows.diagnosis import Cause, RootCause, StatusSnapshot, read_log
from windows.diagnosis.redaction import redact_log_line
from windows.models import Attempt, LogChunk, Reason, Window
from windows.models.statements import compiled
from windows.timing import format_time

LOG_LINES = 4
LOG_BYTES = 1200
GROUPS_ON_OVERVIEW = 3


@dataclass(frozen=True)
class GroupCard:
    report: GroupReport
    ref: WindowRef

    @property
    def log(self) -> str:
        return _last_lines(self.ref.window) if self.ref.window else ""

    @property
    def without_log(self) -> str:
        return _without_log(self.ref)

    @property
    def query(self) -> str:
        """The filter that finds its windows."""
        return _query_of(self.report)


@dataclass(frozen=True)
class IncidentCard:
    report: IncidentReport
    snapshot: StatusSnapshot
    max_groups: int | None

    @cached_property
    def groups(self) -> list[GroupCard]:
        """Empty if there is only one cause: the card as a whole then stands for it."""
        shown = self.report.groups[: self.max_groups] if len(self.report.groups) > 1 else []
        refs = window_refs(self.snapshot.graph, [(group.trigger.pk, group.group.first_index) for group in shown])
        return [GroupCard(*pair) for pair in zip(shown, refs, strict=True)]

    @property
    def waive_query(self) -> str:
        """A waiver is for one cause, so that a window which has just failed in another way is not swept in."""
        if len(groups := self.report.groups) != 1:
            return "" if groups else self.rerun_query
        return _query_of(groups[0])

    @property
    def incident(self) -> Incident:
        return self.report.incident

    @property
    def cause(self) -> RootCause | None:
        return self.report.causes[0] if self.report.causes else None

    @cached_property
    def denial(self) -> str:
        return incident_denial(self.snapshot.graph, self.incident)

    @property
    def is_muted(self) -> bool:
        return self.incident.is_muted(self.snapshot.now)

    @property
    def state(self) -> tuple[str, str]:
        """The name of its mark, and its label."""
        if self.incident.closed_at:
            return ("cancelled", "Superseded") if self.incident.successor_id else ("succeeded", "Cleared")
        if self.incident.kind == IncidentKind.FAILED and (not self.cause or self.cause.reason.clears_itself):
            return "running", "Under repair"
        return "failed", "Open"

    @property
    def ref(self) -> WindowRef | None:
        window = self.report.window
        return WindowRef(self.snapshot.graph[window.trigger_id], window.index, window) if window else None

    @property
    def log(self) -> str:
        return _last_lines(self.report.window) if self.report.window else ""

    @property
    def without_log(self) -> str:
        return _without_log(self.ref) if self.ref else ""

    @property
    def rerun_query(self) -> str:
        """The filters of the plan that repairs it, if a rerun does."""
        if not self.cause or self.cause.reason not in (Cause.FAILED, Cause.CANCELLED):
            return ""
        start, end = map(format_time, self.cause.trigger.grid.span(self.cause.windows.bounds))
        return urlencode({"status": self.cause.reason, "trigger": self.cause.trigger.name, "from": start, "to": end})

    @property
    def needs_start(self) -> bool:
        """Whether starting its trigger is what repairs it."""
        trigger = self.report.trigger
        return bool(
            trigger
            and not (trigger.is_started or trigger.archived_at)
            and (not self.cause or self.cause.reason == Cause.STOPPED)
        )


def cards_of(
    snapshot: StatusSnapshot, incidents: list[Incident], zone: tzinfo, max_groups: int | None = GROUPS_ON_OVERVIEW
) -> list[IncidentCard]:
    prefetch_related_objects(incidents, "notes")
    return [
        IncidentCard(report, snapshot, max_groups)
        for report in reports(snapshot, incidents, partial(times.moment, zone=zone))
    ]


def _query_of(report: GroupReport) -> str:
    cause = f"{report.group.incident_id}.{report.group.number}"
    return urlencode({"status": Cause.FAILED, "trigger": report.trigger.name, "cause": cause})


def _without_log(ref: WindowRef) -> str:
    """What stands in place of an empty log."""
    if ref.window and ref.window.reason == Reason.INVALIDATED:
        return redact_log_line(ref.trigger, ref.window.detail)
    return f"{ref.status[1]}, with no output{'' if ref.window and ref.window.is_finished else ' yet'}."


def _last_lines(window: Window) -> str:
    """The end of the log of the window's current run. It reads no more of a long log than of a short one."""
    [(attempt_id, log_end)] = _end_of_log(window.pk, window.run_id) or [(0, 0)]
    if not log_end or not (attempt := Attempt.objects.filter(pk=attempt_id).first()):
        return ""
    start = max(log_end - LOG_BYTES, 0)
    text = ("…" if start else "") + read_log(attempt, start).text
    return "\n".join([line for line in TERMINAL_CODES.sub("", text).splitlines() if line.strip()][-LOG_LINES:])


@compiled
def _end_of_log(window_id: int, run_id: str) -> QuerySet[Attempt, Any]:
    """The run's last attempt, and the length of its log."""
    chunks = LogChunk.objects.filter(attempt=Coalesce(OuterRef("leader"), OuterRef("pk"))).order_by("-position")
    ends = chunks.values_list(Cast(F("position") + Length("data"), BigIntegerField()))
    attempts = Attempt.objects.filter(window=window_id, run_id=run_id)
    return attempts.order_by("-pk").values_list("pk", Subquery(ends[:1]))[:1]
