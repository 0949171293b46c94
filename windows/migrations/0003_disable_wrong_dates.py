from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfoNotFoundError

from django.db import migrations

from windows import clock
from windows.definitions.parameters import date_fault
from windows.models.trigger import new_revision
from windows.timing import Frequency, Grid


def disable_wrong_dates(apps: Any, schema_editor: object) -> None:
    """Disable each trigger whose parameters miss its local date, as `halt` would. Definitions are left as they are."""
    triggers, windows, events = (apps.get_model("windows", name).objects for name in ("Trigger", "Window", "Event"))
    now = clock.now()
    # One that is stopped until further notice stays so, and `start` refuses it. Disabled, it would page until started.
    for trigger in triggers.exclude(time_zone="").exclude(state="Stopped", resume_at=None):
        if not (reason := _fault(trigger)):
            continue
        triggers.filter(pk=trigger.pk).update(
            revision=new_revision(),
            state="Disabled",
            state_reason=reason,
            stopped_by="",
            stopped_at=trigger.stopped_at or now,
            resume_at=None,
            catch_up_by=None,
            next_due_at=None,
        )
        unmet = windows.filter(trigger=trigger.pk).exclude(status="succeeded")
        unmet.filter(status="queued").update(status="ready", since=now)
        unmet.filter(status="waiting").update(wake_at=None)
        events.create(at=now, kind="disabled", trigger_id=trigger.pk, trigger_name=trigger.name, detail=reason)


def _fault(trigger: Any) -> str:
    with suppress(ZoneInfoNotFoundError):  # for which the engine disables it
        grid = Grid.every(trigger.interval, Frequency(trigger.frequency), trigger.start_time, trigger.time_zone)
        return date_fault(trigger.parameters, grid, trigger.delay)
    return ""


class Migration(migrations.Migration):
    dependencies = [("windows", "0002_leases_and_cascades")]

    operations = [migrations.RunPython(disable_wrong_dates, migrations.RunPython.noop)]
