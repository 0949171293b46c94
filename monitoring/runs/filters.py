"""The filters of the runs list. They give index ranges, which the list, its counts and bulk actions all share."""

from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from monitoring.incidents.groups import windows_of_cause
from monitoring.times import as_typed
from monitoring.triggers.choice import NO, YES, Choice
from monitoring.window_refs import WindowRef, parse_keys, selection_of
from windows.diagnosis import StatusSnapshot, stale_windows
from windows.diagnosis.causes import impact_of
from windows.models import Event, PastRun, Selection, Status, Trigger, Window
from windows.models.selection import intersection, union
from windows.refusal import Refusal
from windows.timing import IndexSet, Span, format_time, parse_time
from windows.timing.instants import EARLIEST, LATEST


class TimeField(forms.CharField):
    def __init__(self, zone: tzinfo) -> None:
        super().__init__(required=False)
        self.zone = zone

    def clean(self, value: Any) -> datetime | None:
        try:
            return parse_time(text, self.zone) if (text := super().clean(value)) else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class Flag(forms.CharField):
    """Cleans to "1" or "", which is how it goes back into an address."""

    def __init__(self) -> None:
        super().__init__(required=False)

    def clean(self, value: Any) -> str:
        text = super().clean(value).lower()
        if text not in YES + NO:
            raise forms.ValidationError(f'"{text[:60]}" is neither yes nor no. Use 1 or 0.')
        return "1" if text in YES else ""


class RunFilter(forms.Form):
    trigger = forms.CharField(required=False, max_length=300)
    name = forms.CharField(required=False)
    annotation = forms.CharField(required=False)
    pool = forms.CharField(required=False)
    needs = forms.CharField(required=False)
    archived = Flag()
    status = forms.MultipleChoiceField(
        required=False,
        choices=Status.choices,
        error_messages={"invalid_choice": f'There is no status "%(value)s". Use one of: {", ".join(Status.values)}.'},
    )
    stale = Flag()
    batch = forms.RegexField(r"^[0-9]{1,15}$", required=False, error_messages={"invalid": "A batch is a number."})
    behind = forms.CharField(required=False)
    cause = forms.RegexField(
        r"^[0-9]{1,15}\.[0-9]{1,9}$",
        required=False,
        error_messages={"invalid": "A cause is its incident's number and its own, like 12.2."},
    )
    run = forms.RegexField(
        r"^[0-9a-fA-F-]{8,36}$",
        required=False,
        strip=True,
        error_messages={"invalid": "Give a RunID, or at least its first 8 characters."},
    )

    def __init__(self, query: QueryDict, snapshot: StatusSnapshot, zone: tzinfo) -> None:
        query = query.copy()
        query.setlist("status", [status.strip().lower() for status in query.getlist("status") if status])
        super().__init__(query)
        self.snapshot, self.zone = snapshot, zone
        self.fields.update({"from": TimeField(zone), "to": TimeField(zone)})
        self.full_clean()

    def clean_trigger(self) -> Trigger | None:
        try:
            return self.snapshot.graph.named(name) if (name := self.cleaned_data["trigger"]) else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def clean_behind(self) -> str:
        text: str = self.cleaned_data["behind"]
        if text and not self._place(text):
            raise forms.ValidationError("The window that these were behind is not there. It may have been deleted.")
        return text

    def clean_cause(self) -> str:
        text: str = self.cleaned_data["cause"]
        try:
            self._of_cause = windows_of_cause(self.snapshot, *map(int, text.split("."))) if text else {}
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return text

    @property
    def blocker(self) -> WindowRef | None:
        return self._place(self.cleaned_data.get("behind", ""))

    def _place(self, key: str) -> WindowRef | None:
        graph = self.snapshot.graph
        for pk, index in parse_keys([key]):
            if pk in graph and index < graph[pk].next_index:
                return WindowRef(graph[pk], index, None)
        return None

    def clean(self) -> None:
        start, end = self.cleaned_data.get("from"), self.cleaned_data.get("to")
        if start and end and end <= start:
            self.add_error("to", "The time range must end after it starts.")

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The filters in use, with times in UTC so that they mean the same windows to everyone."""
        pairs = []
        for name, value in self.cleaned_data.items():
            for each in filter(None, value if isinstance(value, list) else [value]):
                pairs.append((name, format_time(each) if isinstance(each, datetime) else str(each)))
        return pairs

    def query(self, **changes: list[str]) -> str:
        kept = [(name, value) for name, value in self.pairs if name not in changes]
        return urlencode([*kept, *changes.items()], doseq=True, safe=":")

    @property
    def typed_times(self) -> dict[str, str]:
        typed = {name: self.data.get(name, "") for name in ("from", "to")}
        for name in typed:
            if moment := self.cleaned_data.get(name):
                typed[name] = as_typed(moment, self.zone)
        return typed

    def scope(self) -> Selection:
        """The windows, opened or run elsewhere, that pass every filter but status and stale. None passes an error."""
        if self.errors:
            return {}
        wanted, snapshot = self.cleaned_data, self.snapshot
        # What is asked for by name is found even in an archived trigger.
        is_named = any(wanted[field] for field in ("trigger", "run", "batch"))
        choice = replace(Choice.of(self.data), archived="1" if is_named else wanted["archived"])
        triggers = [each for each in choice.among(snapshot.graph) if wanted["trigger"] in (None, each)]
        snapshot.prefetch([each.pk for each in triggers])
        scope = {each.pk: each.opened | snapshot.elsewhere(each) for each in triggers}
        if wanted["from"] or wanted["to"]:
            span = Span(wanted["from"] or EARLIEST, wanted["to"] or LATEST)
            scope = {each.pk: scope[each.pk] & IndexSet([each.grid.overlapping(span)]) for each in triggers}
        if wanted["run"]:
            scope = intersection(scope, with_run(wanted["run"].lower()))
        if wanted["batch"]:
            scope = intersection(scope, windows_of(int(wanted["batch"])))
        if wanted["cause"]:
            scope = intersection(scope, self._of_cause)
        if blocker := self.blocker:
            scope = intersection(scope, impact_of(snapshot, blocker.trigger, blocker.index))
        return union(scope)

    def narrow(self, scope: Selection, statuses: list[str], stale: bool = False) -> Selection:
        """A window that ran elsewhere and has no row is listed only as stale."""
        snapshot = self.snapshot
        if stale:
            scope = intersection(scope, stale_windows(snapshot))
        if not statuses:
            return scope if stale else intersection(scope, {pk: snapshot.graph[pk].opened for pk in scope})
        ids = scope.keys() if Status.SUCCEEDED in statuses else scope.keys() & snapshot.unsettled
        return union({pk: scope[pk] & snapshot.with_status(snapshot.graph[pk], *statuses) for pk in ids})

    def matches(self) -> Selection:
        return self.narrow(self.scope(), self.cleaned_data.get("status", []), bool(self.cleaned_data.get("stale")))


def windows_of(batch_id: int) -> Selection:
    """All that a batch was asked to do, from the events that recorded it."""
    events = Event.objects.filter(batch=batch_id)
    return union(*({each.trigger_id: each.windows} for each in events if each.trigger_id))


def with_run(prefix: str) -> Selection:
    # A range uses the index on both databases, and LIKE on neither.
    begins = {"run_id__gte": prefix, "run_id__lt": prefix + "z"}
    latest = Window.objects.filter(**begins).values_list("trigger", "index")
    earlier = PastRun.objects.filter(**begins).values_list("window__trigger", "window__index")
    return selection_of([*latest, *earlier])
