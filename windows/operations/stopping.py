"""Stopping triggers, until further notice or for maintenance."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from windows.engine.locks import lock_triggers
from windows.engine.stopping import stop_trigger
from windows.models import Event, EventKind, State, Trigger
from windows.operations import backfills
from windows.operations.comments import clean_comment
from windows.operations.consent import NO_CONSENT, Consent, NeedsConsent
from windows.operations.starting import plan_single_start
from windows.refusal import Refusal
from windows.timing import format_time

MAX_MAINTENANCE = timedelta(days=90)


def stop(
    trigger_ids: Iterable[int],
    actor: str,
    now: datetime,
    *,
    until: datetime | None = None,
    reason: str = "",
    consent: Consent = NO_CONSENT,
) -> list[Trigger]:
    """Stop all of these triggers, or none, and return those that changed, as they were.

    With `until` it is maintenance: they start again then. That takes `consent.wake` for any that `would_wake` lists.
    """
    reason = clean_comment(reason)
    if until and not now < until <= now + MAX_MAINTENANCE:
        raise Refusal(
            f"Maintenance must end in the future, and within {MAX_MAINTENANCE.days} days. "
            f"{format_time(until)} is {'not in the future' if until <= now else 'later than that'}."
        )
    with lock_triggers(trigger_ids, now) as held:
        triggers = list(held.graph.values())
        if until:
            for trigger in would_wake(triggers, actor):
                _check_waking(trigger, until, consent)
            for trigger in triggers:
                if backfills.at_start(trigger, until).is_large:
                    raise Refusal(f"{trigger.name} would begin with a large backfill. Leave it out, or start it first.")
        changing = [
            each
            for each in triggers
            if each.is_started or each.resume_at != until or (reason and each.state == State.STOPPED)
        ]
        for trigger in changing:
            # A note on another person's open-ended stop does not make it ours to end.
            by = actor if trigger.is_started or trigger.resume_at != until else trigger.stopped_by or actor
            stop_trigger(held, trigger, State.STOPPED, reason or trigger.state_reason, by, until)
            end = f"Until {format_time(until)}." if until else "No end time any more." if trigger.resume_at else ""
            Event.record(EventKind.STOPPED, trigger, now, actor=actor, detail=f"{end} {reason}".strip())
    return changing


def would_wake(triggers: Iterable[Trigger], actor: str) -> list[Trigger]:
    """Those that the end of a maintenance would start, though somebody else left them out of service."""
    return [
        each
        for each in triggers
        if not (each.is_started or each.resume_at or (each.started_at and each.stopped_by == actor))
    ]


def _check_waking(trigger: Trigger, until: datetime, consent: Consent) -> None:
    message = f"{trigger.name} is not running, and an end time would start it. Leave it out, or start it first."
    if not consent.wake:
        raise NeedsConsent(message)
    if trigger.state == State.DISABLED:
        raise Refusal(message)
    plan_single_start(trigger, until)  # which refuses a trigger that cannot start
