"""A definition in words."""

from windows.models import Dependency, Trigger
from windows.wording import counted, exactly


def every(trigger: Trigger) -> str:
    unit = trigger.frequency.lower()
    return f"every {unit if trigger.interval == 1 else counted(trigger.interval, unit)}"


def schedule(trigger: Trigger) -> str:
    return every(trigger).capitalize() + (f", {trigger.time_zone}" if trigger.time_zone else "")


def reach(dependency: Dependency) -> str:
    """Its offset and size, leaving out what is the default."""
    link = dependency.link
    parts = [f"{name} {exactly(span)}" for name, span in (("offset", link.offset), ("size", link.size)) if span]
    return ", ".join(parts) or "same window"
