"""Which incidents should be open, given the state of the windows. It reads, and decides nothing about alerts."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from monitoring.models import Incident, Kind
from windows.diagnosis import Cause, RootCause, Survey
from windows.diagnosis.causes import classify, impact, root_causes_of
from windows.diagnosis.forecast import Forecast, Outlook, forecasts
from windows.diagnosis.lateness import late_windows
from windows.models import HOLDING_SLOT, Selection, State, Status, Trigger, Window
from windows.models.selection import NONE, merged, without
from windows.timing import IndexSet


class Trouble(NamedTuple):
    kind: Kind
    trigger: Trigger | None = None
    windows: IndexSet = NONE

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.trigger.pk if self.trigger else ''}"


def detect(survey: Survey, current: Mapping[str, Incident], workers_returned_at: datetime | None) -> list[Trouble]:
    """`current` holds the open incidents by key. One stays open until its windows are right, not just under way."""
    survey.cover(survey.graph)
    failures = list(_failures(survey, current))
    outages = list(_outages(survey, current))
    failed = {trouble.trigger.pk: trouble.windows for trouble in failures if trouble.trigger}
    roots = _roots_of_lateness(survey, failed)
    is_moving = any(cause.reason == Cause.IN_PROGRESS for causes in roots.values() for cause in causes)
    outlooks = forecasts(survey) if is_moving and survey.workers else {}
    late = []
    for trigger in survey.graph.values():
        causes = roots.get(trigger.pk, [])
        if causes or trigger.state == State.DISABLED:
            trouble = Trouble(Kind.LATE, trigger, IndexSet.union(cause.windows for cause in causes))
            forecast = outlooks.get(trigger.pk)
            if trouble.key in current or _needs_a_person(survey, trigger, causes, forecast, workers_returned_at):
                late.append(trouble)
    return failures + outages + late


def _failures(survey: Survey, current: Mapping[str, Incident]) -> Iterator[Trouble]:
    for pk in sorted(survey.unsettled):
        trigger = survey.graph[pk]
        windows = survey.having(trigger, Status.FAILED)
        windows = windows and windows - survey.blocked(trigger)
        if known := current.get(Trouble(Kind.FAILED, trigger).key):
            windows |= known.windows & survey.unmet(trigger)
        if windows:
            yield Trouble(Kind.FAILED, trigger, windows)


def _outages(survey: Survey, current: Mapping[str, Incident]) -> Iterator[Trouble]:
    trouble = Trouble(Kind.NO_WORKER)
    # Long enough for a worker to be restarted without paging anyone.
    patience = timedelta(seconds=min(settings.LEASE_SECONDS, 60) / 2)
    starved = Window.objects.having(Status.QUEUED).filter(since__lte=survey.now - patience)
    if not survey.workers and (trouble.key in current or starved.exists()):
        yield trouble


def _roots_of_lateness(survey: Survey, failed: Selection) -> dict[int, list[RootCause]]:
    """The root causes of the late windows that no failure explains, by trigger id."""
    timed_out = {pk: survey.timed_out(survey.graph[pk]) for pk in survey.unsettled}
    late = merged(late_windows(survey), timed_out)
    late = without(late, merged(failed, impact(survey, failed))) if late else {}
    blocked = merged({pk: indexes & survey.blocked(survey.graph[pk]) for pk, indexes in late.items()})
    causes = root_causes_of(survey, blocked)
    for pk, indexes in without(late, blocked).items():
        causes.extend(classify(survey, survey.graph[pk], indexes))
    roots: dict[int, list[RootCause]] = {}
    for cause in causes:
        if cause.reason != Cause.NOT_DUE:
            roots.setdefault(cause.trigger.pk, []).append(cause)
    return roots


def _needs_a_person(
    survey: Survey,
    trigger: Trigger,
    causes: list[RootCause],
    forecast: Forecast | None,
    workers_returned_at: datetime | None,
) -> bool:
    if trigger.state == State.DISABLED or any(not cause.reason.clears_itself for cause in causes):
        return True
    if forecast is None:
        return False  # there is no worker, which is an incident of its own
    windows = IndexSet.union(cause.windows for cause in causes)
    return forecast.outlook == Outlook.LOSING_GROUND or _is_overdue(survey, trigger, windows, workers_returned_at)


def _is_overdue(survey: Survey, trigger: Trigger, late: IndexSet, workers_returned_at: datetime | None) -> bool:
    """Whether a live window is slow in its own right, as opposed to one of a backlog that is catching up."""
    rows = Window.objects.filter(trigger=trigger.pk)
    under_way = list(rows.having(*HOLDING_SLOT, Status.RETRYING))
    if all(window.lane for window in under_way):
        # A bulk rerun has every slot. The next in line may be a live window that it is starving.
        under_way += rows.filter(status=Status.READY, lane=0).order_by("index")[:1]
    allowed = trigger.late_after or timedelta(minutes=15)
    for window in under_way:
        if window.urgent and window.index in late:
            # One that was already late when it was released, or rerun, first gets a fair time to run.
            began = max(window.started_at or window.since, workers_returned_at or window.created_at)
            if survey.now - began >= (allowed if window.reruns else allowed / 2):
                return True
    return False
