"""Deleting triggers, with their windows, attempts and logs."""

from collections.abc import Iterable
from datetime import datetime

from windows.engine import transitions
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.batch_steps import forget_triggers
from windows.models import Attempt, Dependency, Event, EventKind, LogChunk, Status, Trigger, Window
from windows.operations.editing import editing
from windows.refusal import Refusal


def delete(trigger_ids: Iterable[int], actor: str, now: datetime) -> None:
    """Delete all of these triggers, with their history, or none."""
    with editing(now, actor) as edit:
        doomed = {pk for pk in trigger_ids if pk in edit.graph}
        for trigger in edit.graph.upstream_first(doomed):
            dependents = sorted({edge.trigger.name for edge in trigger.dependents if edge.trigger_id not in doomed})
            if dependents:
                raise Refusal(
                    f"{trigger.name} cannot be deleted while others depend on it: {', '.join(dependents)}. "
                    "Delete them too, or remove those dependencies."
                )
            if Window.objects.filter(trigger=trigger.pk).with_status(Status.RUNNING).exists():
                raise Refusal(f"{trigger.name} has a job running. Stop the trigger, and let the job end or cancel it.")
            Event.record(EventKind.DELETED, trigger, now, actor=actor)
        # Bottom up and by hand: Django's own cascade would load every window first.
        LogChunk.objects.filter(attempt__window__trigger__in=doomed).delete()
        Attempt.objects.filter(window__trigger__in=doomed).delete()
        transitions.delete_windows(doomed)
        Dependency.objects.filter(trigger__in=doomed).delete()
        advisory_lock(LockTopic.INCIDENTS)  # or one could open on a trigger after Django has unlinked its incidents
        Trigger.objects.filter(pk__in=doomed).delete()
        forget_triggers(doomed)
        edit.changed(doomed)
