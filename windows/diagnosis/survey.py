from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from django.db.models import Q

from windows.diagnosis.islands import FEW, islands, snapshot
from windows.models import Graph, Reason, Status, Trigger, Window, Worker
from windows.models.selection import NONE
from windows.timing import IndexSet

UNSUCCEEDED = [status for status in Status if status != Status.SUCCEEDED]

Answer = TypeVar("Answer")


class Survey:
    """One reading of which windows are in which status, as index ranges. Make a new one for each question.

    It reads only the windows that have not succeeded: the other opened ones have. So history costs nothing.
    """

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.graph = Graph.load()
        self.unsettled: set[int] = set()  # the covered triggers that have an opened window which has not succeeded
        self.answers: dict[object, Any] = {}  # see once_per_survey
        self._covered: set[int] = set()
        self._statuses: dict[tuple[str, int], IndexSet] = {}
        self._reasons: dict[tuple[str, int], IndexSet] = {}
        self._unmet: dict[int, IndexSet] = {}
        self._blocked: dict[int, IndexSet] = {}

    def cover(self, trigger_ids: Iterable[int]) -> None:
        """Read these triggers now, in a few queries for all of them."""
        new = set(trigger_ids) - self._covered
        if not new:
            return
        self._covered |= new
        special = Window.objects.because(Reason.DEPENDENCY_TIMEOUT, Reason.WAIVED, Reason.ELSEWHERE)
        special = special.filter(~Q(reason=Reason.DEPENDENCY_TIMEOUT) | Q(attempts=0), trigger__in=new)
        unmet = Window.objects.having(*UNSUCCEEDED)
        with snapshot():
            self._reasons |= (reasons := islands(special, "reason"))
            # A long run of time-outs is known to have failed, and is not counted a second time.
            known = {
                pk: longest
                for (reason, pk), indexes in reasons.items()
                if reason == Reason.DEPENDENCY_TIMEOUT and len(longest := max(indexes.ranges, key=len)) > FEW
            }
            self._note(islands(unmet.filter(trigger__in=new - known.keys()), "status"))
            for pk, run in known.items():
                self._note({(Status.FAILED, pk): IndexSet([run])})
                for side in (Q(index__lt=run.start), Q(index__gte=run.stop)):
                    self._note(islands(unmet.filter(side, trigger=pk), "status"))

    def opened(self, trigger: Trigger) -> IndexSet:
        return IndexSet.between(trigger.first_index, trigger.next_index) | IndexSet.from_json(trigger.opened_early)

    def having(self, trigger: Trigger, *statuses: str) -> IndexSet:
        self.cover([trigger.pk])
        if Status.SUCCEEDED in statuses:
            return self.opened(trigger) - self.having(trigger, *(set(UNSUCCEEDED) - set(statuses)))
        if trigger.pk not in self.unsettled:
            return NONE
        found = IndexSet.union(self._statuses.get((status, trigger.pk), NONE) for status in statuses)
        return found & self.opened(trigger) if found else found

    def unmet(self, trigger: Trigger) -> IndexSet:
        """The windows that a dependent would wait for, all that have yet to open included."""
        if trigger.pk not in self._unmet:
            self._unmet[trigger.pk] = self.having(trigger, *UNSUCCEEDED) | IndexSet.between(trigger.next_index)
        return self._unmet[trigger.pk]

    def waived(self, trigger: Trigger) -> IndexSet:
        return self._because(trigger, Reason.WAIVED)

    def built(self, trigger: Trigger) -> IndexSet:
        """The windows that succeeded by running a job here."""
        return self.having(trigger, Status.SUCCEEDED) - self.waived(trigger) - self._because(trigger, Reason.ELSEWHERE)

    def timed_out(self, trigger: Trigger) -> IndexSet:
        """The windows that gave up waiting without ever making an attempt."""
        return self._because(trigger, Reason.DEPENDENCY_TIMEOUT)

    def blocked(self, trigger: Trigger) -> IndexSet:
        """The windows whose trouble lies upstream: waiting, or timed out on a range that is still not met."""
        if trigger.pk not in self._blocked:
            blocked = self.having(trigger, Status.WAITING)
            if timed_out := self.timed_out(trigger):
                for edge in trigger.upstreams:
                    blocked |= timed_out & edge.link.needed_by(
                        self.unmet(self.graph[edge.upstream_id]), timed_out.bounds
                    )
            self._blocked[trigger.pk] = blocked
        return self._blocked[trigger.pk]

    @cached_property
    def workers(self) -> list[Worker]:
        """The workers that are alive and taking work."""
        return list(Worker.live().filter(stopping=False))

    def _note(self, found: dict[tuple[str, int], IndexSet]) -> None:
        for (status, pk), indexes in found.items():
            self._statuses[status, pk] = self._statuses.get((status, pk), NONE) | indexes
            self.unsettled.add(pk)

    def _because(self, trigger: Trigger, reason: Reason) -> IndexSet:
        self.cover([trigger.pk])
        return self._reasons.get((reason, trigger.pk), NONE)


def once_per_survey(question: Callable[[Survey], Answer]) -> Callable[[Survey], Answer]:
    """Callers share the answer, so none may change it."""

    @wraps(question)
    def ask(survey: Survey) -> Answer:
        if question not in survey.answers:
            survey.answers[question] = question(survey)
        return cast(Answer, survey.answers[question])

    return ask
