"""Reading an incident's failure groups: the report of each cause, and the windows to repair for it."""

from dataclasses import dataclass
from datetime import datetime

from monitoring.incidents.fingerprints import read_failures
from monitoring.incidents.grouping import windows_failed_again
from monitoring.models import FailureGroup, Incident, IncidentKind
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.redaction import redact_log_line
from windows.models import Selection, Status, Trigger
from windows.models.selection import difference
from windows.refusal import Refusal
from windows.timing import IndexSet


@dataclass(frozen=True)
class GroupReport:
    group: FailureGroup
    trigger: Trigger
    detail: str  # with last_line, of its first window
    last_line: str  # log text, which no alert may hold

    @property
    def start(self) -> datetime:
        return self.trigger.grid.boundary(self.group.first_index)


def group_reports(snapshot: StatusSnapshot, incident: Incident) -> list[GroupReport]:
    """The groups that have a failed window, newest first."""
    trigger = snapshot.graph.get(incident.trigger_id or 0)
    if trigger is None or incident.kind != IncidentKind.FAILED or incident.closed_at or not incident.pk:
        return []
    groups = incident.groups.filter(size__gt=0).order_by("-number")
    still_failed = incident.grouped & snapshot.with_status(trigger, Status.FAILED)
    if still_failed == incident.grouped:
        return reports_of(trigger, list(groups.defer("indexes")))
    # Some were repaired since the last look, as when the page follows a repair.
    for group in groups:
        group.count_in(group.windows & still_failed)
    return reports_of(trigger, [group for group in groups if group.size])


def reports_of(trigger: Trigger, groups: list[FailureGroup]) -> list[GroupReport]:
    firsts = {
        failure.position: failure
        for failure in read_failures(trigger, IndexSet.of(group.first_index for group in groups))
    }
    return [
        GroupReport(group, trigger, first.detail, redact_log_line(trigger, first.last_line))
        for group in groups
        if (first := firsts.get(group.first_index))
    ]


def windows_of_cause(snapshot: StatusSnapshot, incident_id: int, number: int) -> Selection:
    """The windows that are failed now, of that cause. There are none once the incident has cleared."""
    incident = Incident.objects.filter(pk=incident_id).first()
    if incident is None:
        raise Refusal(f"There is no incident {incident_id}. `twmonitor incidents` lists the open ones.")
    trigger = snapshot.graph.get(incident.trigger_id or 0)
    if incident.closed_at:
        return {}
    group = incident.groups.filter(number=number).first()
    if trigger is None or group is None:
        raise Refusal(f"Incident {incident_id} has no cause {number}. `twmonitor incidents` lists its causes.")
    windows = group.windows & incident.grouped & snapshot.with_status(trigger, Status.FAILED)
    return difference({trigger.pk: windows}, windows_failed_again([incident]))
