"""Whether a window's ranges are met, and if not, which window it is to watch."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet, Subquery

from windows.models import Status, Trigger, Window
from windows.models.statements import compiled


class DependencyChecker:
    """Answers for windows of locked triggers. It remembers them, so use one only while no upstream window changes."""

    def __init__(self) -> None:
        self._last_unmet: dict[tuple[int, range], int | None] = {}
        self._unopened_from: dict[int, int] = {}

    def assume_met(self, trigger_id: int, indexes: range) -> None:
        self._last_unmet[trigger_id, indexes] = None

    def of(self, trigger: Trigger, index: int) -> tuple[int, int] | None:
        """The last unmet window of the first unmet range. Windows tend to finish in order, so it is watched once."""
        for edge in trigger.upstreams:
            needs = edge.link.needs(index)
            if needs and (unmet := self._find(edge.upstream_id, needs)) is not None:
                return edge.upstream_id, unmet
        return None

    def placement(self, trigger: Trigger, index: int, now: datetime) -> dict[str, Any]:
        """The fields of a run that is about to make an attempt, if its ranges let it."""
        if blocker := self.of(trigger, index):
            return waiting_on(*blocker) | {"since": now, "wake_at": deadline(trigger, now)}
        return NOT_WAITING | {"status": Status.READY, "since": now}

    def _find(self, trigger_id: int, needs: range) -> int | None:
        if needs[-1] >= self._unopened_from.get(trigger_id, needs.stop):
            return needs[-1]
        if (trigger_id, needs) not in self._last_unmet:
            [(next_index, last_unmet)] = _progress(trigger_id, needs.start, needs.stop)
            self._unopened_from[trigger_id] = next_index
            self._last_unmet[trigger_id, needs] = needs[-1] if needs[-1] >= next_index else last_unmet
        return self._last_unmet[trigger_id, needs]


NOT_WAITING: dict[str, Any] = {"watch_trigger": None, "watch_index": None, "wake_at": None}


def waiting_on(trigger_id: int, index: int) -> dict[str, Any]:
    return {"status": Status.WAITING, "watch_trigger": trigger_id, "watch_index": index}


def deadline(trigger: Trigger, now: datetime) -> datetime | None:
    """When a run that begins to wait now times out. The clock stands still while its trigger is not started."""
    return now + trigger.dependency_timeout if trigger.is_started and trigger.dependency_timeout else None


@compiled
def _progress(trigger_id: int, start: int, stop: int) -> QuerySet[Trigger, Any]:
    # One statement, so one snapshot: the upstream is not locked, and may be opening windows.
    unmet = Window.objects.unmet().filter(trigger=trigger_id, index__gte=start, index__lt=stop)
    last = Subquery(unmet.order_by("-index").values("index")[:1])
    return Trigger.objects.filter(pk=trigger_id).values_list("next_index", last)
