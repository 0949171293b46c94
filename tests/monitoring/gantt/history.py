from datetime import UTC, datetime, timedelta

from windows.models import Dependency, Status, Trigger, Window
from windows.models.trigger import new_revision
from windows.names import name_key

START = datetime(2026, 3, 1, tzinfo=UTC)


def store(name, count, statuses=None, hours=1, needs=(), **fields):
    """A trigger that has opened `count` windows. Only those given a status get a row: the rest count as succeeded."""
    fields = {"frequency": "Hour", "interval": hours, "start_time": START, "state": "Started"} | fields
    fields["unmet_rows"] = sum(status != Status.SUCCEEDED for status in (statuses or {}).values())
    trigger = Trigger.objects.create(name=name, key=name_key(name), max_concurrency=1, next_index=count, **fields)
    for position, (upstream, offset, size) in enumerate(needs):
        Dependency.objects.create(
            trigger=trigger, upstream=upstream or trigger, position=position, offset=offset, size=size
        )
    Trigger.objects.filter(pk__in=[each.pk for each, _, _ in needs if each]).update(revision=new_revision())
    Window.objects.bulk_create(_row(trigger, index, status) for index, status in (statuses or {}).items())
    return trigger


def _row(trigger, index, status):
    start, end = trigger.grid.window(index)
    watch = {"watch_trigger": trigger.pk, "watch_index": 0} if status == Status.WAITING else {}
    times = {"start": start, "end": end, "created_at": end, "since": end, "wake_at": end + timedelta(days=7)}
    return Window(trigger=trigger, index=index, status=status, **times, **watch)
