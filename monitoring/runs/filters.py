"""The filter form of the runs list, which its CSV and its bulk actions share. WindowFilter does the filtering."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from monitoring.incidents.groups import windows_of_cause
from monitoring.times import as_typed, parse_typed
from monitoring.triggers.search import NO, YES, TriggerSearch
from monitoring.window_refs import WindowRef, parse_keys
from windows.diagnosis import StatusSnapshot
from windows.models import Selection, Status, Trigger
from windows.refusal import Refusal
from windows.timing import Span, format_time
from windows.timing.instants import EARLIEST, LATEST
from windows.window_filter import WindowFilter
from windows.zones import find_zone


class TimeField(forms.CharField):
    def __init__(self, zone: tzinfo) -> None:
        super().__init__(required=False)
        self.zone = zone

    def clean(self, value: Any) -> datetime | None:
        try:
            return parse_typed(text, self.zone) if (text := super().clean(value)) else None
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


class RunFilterForm(forms.Form):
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
        typed_in = find_zone(query.get("times_in", "")) or zone  # another tab may have changed the user's since
        self.fields.update({"from": TimeField(typed_in), "to": TimeField(typed_in)})
        self.full_clean()

    def clean_trigger(self) -> Trigger | None:
        try:
            return self.snapshot.graph.named(name) if (name := self.cleaned_data["trigger"]) else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def clean_behind(self) -> str:
        text: str = self.cleaned_data["behind"]
        if text and not self._find_window(text):
            raise forms.ValidationError("The window that these were behind is not there. It may have been deleted.")
        return text

    def clean_cause(self) -> str:
        text: str = self.cleaned_data["cause"]
        try:
            self._of_cause = windows_of_cause(self.snapshot, *map(int, text.split("."))) if text else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return text

    @property
    def blocker(self) -> WindowRef | None:
        return self._find_window(self.cleaned_data.get("behind", ""))

    def _find_window(self, key: str) -> WindowRef | None:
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
            for item in filter(None, value if isinstance(value, list) else [value]):
                pairs.append((name, format_time(item) if isinstance(item, datetime) else str(item)))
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

    def matches(self, names: Sequence[str] = ()) -> Selection:
        """No window matches a form with errors. `names` are for the API, which takes several triggers."""
        return {} if self.errors else self._window_filter().matching(self.snapshot, self._triggers(names))

    def in_any_status(self) -> Selection:
        return {} if self.errors else self._window_filter().in_any_status(self.snapshot, self._triggers())

    def _triggers(self, names: Sequence[str] = ()) -> list[Trigger]:
        wanted = self.cleaned_data
        names = [wanted["trigger"].name] if wanted["trigger"] else names
        # A run or a batch that is asked for by its id is found even in an archived trigger.
        archived = bool(wanted["archived"] or wanted["run"] or wanted["batch"])
        return replace(TriggerSearch.of(self.data), names=names, archived=archived).matching(self.snapshot.graph)

    def _window_filter(self) -> WindowFilter:
        wanted, blocker = self.cleaned_data, self.blocker
        start, end = wanted["from"], wanted["to"]
        return WindowFilter(
            overlapping=Span(start or EARLIEST, end or LATEST) if start or end else None,
            statuses=wanted["status"],
            stale=bool(wanted["stale"]),
            run=wanted["run"],
            batch=int(wanted["batch"]) if wanted["batch"] else None,
            behind=(blocker.trigger, blocker.index) if blocker else None,
            within=self._of_cause,
        )
