"""What people do about an incident. Each leaves an entry in the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from monitoring.alerts.outbox import withdraw_reminders
from monitoring.models import QUEUE_KINDS, Incident, IncidentKind, Note
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.models import Event, EventKind, Graph, Worker
from windows.operations.comments import clean_comment
from windows.operations.giving_up import triggers_of_workers
from windows.operations.teams import denial, is_limited, lock_own
from windows.refusal import Refusal
from windows.timing import format_time

MAX_MUTE = timedelta(days=90)
INCIDENT = "This incident"


def acknowledge(incident_id: int, actor: str, now: datetime) -> None:
    """Tell the others that somebody is on it, and end the reminders."""
    with _handling(incident_id, EventKind.ACKNOWLEDGED, actor, now, "") as incident:
        incident.acknowledged_by, incident.has_failed_again = actor, False
        incident.revision += 1
        incident.save(update_fields=["acknowledged_by", "has_failed_again", "revision"])
        withdraw_reminders(incident)


def mute(incident_id: int, until: datetime | None, actor: str, now: datetime) -> None:
    """Raise no alert about this incident before `until`. None lifts the mute."""
    if until and not now < until <= now + MAX_MUTE:
        raise Refusal(f"A mute must end in the future, and within {MAX_MUTE.days} days.")
    detail = f"Until {format_time(until)}." if until else "Lifted."
    with _handling(incident_id, EventKind.MUTED, actor, now, detail) as incident:
        incident.muted_until, incident.muted_by = until, actor if until else ""
        incident.save(update_fields=["muted_until", "muted_by"])


def add_note(incident_id: int, text: str, actor: str, now: datetime) -> None:
    if not (text := clean_comment(text)):
        raise Refusal("The note is empty.")
    with _handling(incident_id, EventKind.NOTED, actor, now, text) as incident:
        Note.objects.create(incident=incident, at=now, author=actor, text=text)


def incident_denial(graph: Graph, incident: Incident) -> str:
    """Why the person may not handle it, or nothing if they may."""
    return denial((graph[pk] for pk in _triggers_of(graph, incident)), INCIDENT) if is_limited() else ""


def _triggers_of(graph: Graph, incident: Incident) -> set[int]:
    """Whoever handles it needs all of these. What it merely blocks is not among them, and the clocks have none."""
    if incident.kind in QUEUE_KINDS:
        return graph.on_queues([incident.subject])
    if incident.kind == IncidentKind.SILENT_WORKER:
        leases = Worker.objects.filter(ended=False)
        return triggers_of_workers(graph, [worker for worker in leases if str(worker) == incident.subject])
    return {incident.trigger_id} & graph.keys() if incident.trigger_id else set()


@contextmanager
def _handling(incident_id: int, kind: EventKind, actor: str, now: datetime, detail: str) -> Iterator[Incident]:
    needed = _triggers_of(Graph.load(), Incident.get_or_refuse(incident_id)) if is_limited() else set()
    with lock_own(needed, now, shared=INCIDENT):
        advisory_lock(LockTopic.INCIDENTS)  # or its trigger could be deleted before the entry that names it is stored
        incident = Incident.get_or_refuse(incident_id)
        if incident.closed_at and kind != EventKind.NOTED:
            raise Refusal(f"Incident {incident_id} has already cleared.")
        yield incident
        Event.objects.create(
            at=now,
            kind=kind,
            actor=actor,
            trigger_id=incident.trigger_id,
            trigger_name=incident.trigger.name if incident.trigger else incident.subject,
            detail=f"Incident {incident_id}. {detail}".strip(),
        )
