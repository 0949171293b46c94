"""What a person should know about a plan before confirming it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from windows.diagnosis import Survey, walks
from windows.diagnosis.causes import impact
from windows.diagnosis.forecast import estimate
from windows.diagnosis.reports import selection_json
from windows.models import Action, Graph, Selection, Status, Trigger
from windows.models.selection import without
from windows.operations.plans import Plan
from windows.timing import IndexSet


@dataclass(frozen=True)
class Preview:
    held_up: Selection  # outside the plan, and will have to wait because of it
    released: Selection  # waiting behind what the plan waives
    estimate: timedelta | None
    warnings: list[str]

    def to_json(self, plan: Plan, graph: Graph) -> dict[str, Any]:
        """The plan and this preview of it, by names and times, for people and their scripts."""
        waived = plan.windows if plan.action == Action.WAIVE else {}
        opened = {pk: IndexSet.between(0, trigger.next_index) for pk, trigger in graph.items()}
        selections = {
            "selected": plan.windows,
            "downstream": plan.downstream,
            "brought_back": plan.revived,
            "skipped": plan.skipped,
            "unopened": without(waived, opened),
            "held_up": self.held_up,
            "released": self.released,
        }
        return {
            "action": plan.action.value,
            "windows": plan.size,
            **{name: selection_json(graph, selection) for name, selection in selections.items()},
            "cap": plan.cap,
            "reason": plan.reason or None,
            "estimate_seconds": None if self.estimate is None else round(self.estimate.total_seconds(), 1),
            "warnings": self.warnings,
        }


def preview(plan: Plan, now: datetime) -> Preview:
    survey = Survey(now)
    windows = {pk: indexes for pk, indexes in plan.everything.items() if pk in survey.graph}
    survey.cover(windows)
    triggers = survey.graph.upstream_first(windows)
    if plan.action == Action.WAIVE:
        return Preview({}, without(impact(survey, windows), windows), None, [])
    if plan.action == Action.CANCEL:
        return Preview({} if plan.ends_batch else impact(survey, windows), {}, None, [])
    duration = estimate(survey, windows, plan.cap)

    def is_live(trigger: Trigger) -> IndexSet:
        """Not started yet, or coming due before the plan is through."""
        coming = IndexSet.between(trigger.next_index, trigger.due_stop(now + (duration or timedelta(0))))
        unstarted = survey.having(trigger, Status.WAITING, Status.READY, Status.QUEUED, Status.RETRYING)
        return unstarted | coming if trigger.is_started else unstarted

    # What already waits behind a failure is not held up by rerunning that failure.
    met = without(windows, {trigger.pk: survey.unmet(trigger) for trigger in triggers})
    held_up = without(walks.downstream(survey, met, is_live), windows)
    warnings = [each for trigger in triggers for each in _warnings(survey, trigger, windows)]
    return Preview(held_up, {}, duration, warnings)


def _warnings(survey: Survey, trigger: Trigger, windows: Selection) -> list[str]:
    warnings = []
    ran = windows[trigger.pk] - survey.timed_out(trigger) - survey.waived(trigger)
    if ran and trigger.pipeline and not trigger.pipeline.idempotent:
        warnings.append(
            f"{trigger.name} has already run {len(ran):,} of these windows, and its pipeline "
            f"{trigger.pipeline_name} is not marked idempotent: running it again may duplicate data."
        )
    if not trigger.is_started:
        warnings.append(f"{trigger.name} is {trigger.state.lower()}, so its runs will wait until it is started.")
    return warnings
