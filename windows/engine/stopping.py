"""Taking a trigger out of service, by a person's stop or because the engine cannot process it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import InterfaceError, InternalError, OperationalError, connection

from windows.engine import transitions
from windows.engine.locks import LockedTriggers
from windows.models import Event, EventKind, State, Trigger

log = logging.getLogger(__name__)

# The database's trouble, not a trigger's: the same work is simply tried again. PostgreSQL ending a frozen
# process's transaction, or refusing writes after a fail-over, is an InternalError.
DATABASE_OUTAGE = (OperationalError, InterfaceError, InternalError)


def stop_trigger(
    held: LockedTriggers, trigger: Trigger, state: State, reason: str, by: str = "", until: datetime | None = None
) -> None:
    """Open and start nothing more, for good or `until` a time. Running jobs finish."""
    held.update_trigger(
        trigger,
        state=state,
        state_reason=reason,
        stopped_by=by,
        stopped_at=trigger.stopped_at or held.now,
        resume_at=until,
        catch_up_by=None,
        next_due_at=None,
    )
    transitions.unqueue(trigger, held.now)
    transitions.suspend_timeouts(trigger)


@contextmanager
def disabling_on_error(held: LockedTriggers, trigger: Trigger) -> Iterator[None]:
    """Keep one trigger's fault from undoing what the transaction does for others.

    What the block has written is kept. So put it in a savepoint, unless each write is right by itself.
    """
    locked_before = held.graph
    try:
        yield
    except DATABASE_OUTAGE:
        raise
    except Exception as error:
        if connection.needs_rollback:
            raise
        # Going back to a savepoint lets go of the locks taken since, and undoes any revision.
        held.graph = locked_before
        held.to_fill &= locked_before.keys()
        if held.graph[trigger.pk].state != State.DISABLED:
            reason = f"{type(error).__name__}: {error}"[:500]
            log.error("Trigger %s is disabled, because processing it failed. %s", trigger.name, reason)
            stop_trigger(held, trigger, State.DISABLED, reason)
            Event.record(EventKind.DISABLED, trigger, held.now, detail=reason)
