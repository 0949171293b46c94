"""The words for a trigger that is not running, for the console, the command line and alerts."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from windows.timing import format_time

if TYPE_CHECKING:
    from windows.models import Trigger


def state_label(trigger: Trigger) -> str:
    """Started, Stopped, Disabled, Maintenance or Archived."""
    return "Archived" if trigger.archived_at else "Maintenance" if trigger.resume_at else trigger.state


def describe_stop_state(trigger: Trigger, when: Callable[[datetime], str] = format_time) -> str:
    """For inside a sentence, such as "stopped until 2026-03-02T06:00:00Z, by ops: database upgrade"."""
    until = f" until {when(trigger.resume_at)}{',' if trigger.stopped_by else ''}" if trigger.resume_at else ""
    return f"{trigger.state.lower()}{until}{_by(trigger)}{_reason(trigger).rstrip('.')}"


def describe_stop_in_full(trigger: Trigger) -> str:
    """For a listing, such as "under maintenance by ops since TIME, until TIME: database upgrade"."""
    state = "under maintenance" if trigger.resume_at else trigger.state.lower()
    since = f" since {format_time(trigger.stopped_at)}" if trigger.stopped_at else ""
    until = f", until {format_time(trigger.resume_at)}" if trigger.resume_at else ""
    return f"{state}{_by(trigger)}{since}{until}{_reason(trigger)}"


def stop_sentence(trigger: Trigger) -> str:
    if trigger.started_at or trigger.resume_at:
        return f"{trigger.name} is {describe_stop_state(trigger)}."
    return f"{trigger.name} has never been started."


def _by(trigger: Trigger) -> str:
    return f" by {trigger.stopped_by}" if trigger.stopped_by else ""


def _reason(trigger: Trigger) -> str:
    return f": {trigger.state_reason}" if trigger.state_reason else ""
