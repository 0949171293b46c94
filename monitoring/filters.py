"""The filters of the runs list. They give index ranges, which the list, its counts and bulk actions all share."""

from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from monitoring.places import selection_of
from windows.diagnosis import Survey
from windows.models import PastRun, Selection, Status, Trigger, Window
from windows.models.selection import merged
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


class RunFilter(forms.Form):
    trigger = forms.CharField(required=False, max_length=300)
    annotation = forms.CharField(required=False)
    status = forms.MultipleChoiceField(
        required=False,
        choices=Status.choices,
        error_messages={"invalid_choice": f'There is no status "%(value)s". Use one of: {", ".join(Status.values)}.'},
    )
    run = forms.RegexField(
        r"^[0-9a-fA-F-]{8,36}$",
        required=False,
        strip=True,
        error_messages={"invalid": "Give a RunID, or at least its first 8 characters."},
    )

    def __init__(self, query: QueryDict, survey: Survey, zone: tzinfo) -> None:
        query = query.copy()
        query.setlist("status", [status.strip().lower() for status in query.getlist("status") if status])
        super().__init__(query)
        self.survey, self.zone = survey, zone
        self.fields.update({"from": TimeField(zone), "to": TimeField(zone)})
        self.full_clean()

    def clean_trigger(self) -> Trigger | None:
        try:
            return self.survey.graph.named(name) if (name := self.cleaned_data["trigger"]) else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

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
        """For the time fields. Outside UTC they keep their offset, or a repeated hour would come back as its twin."""
        typed = {name: self.data.get(name, "") for name in ("from", "to")}
        for name in typed:
            if moment := self.cleaned_data.get(name):
                text = moment.astimezone(self.zone).isoformat(" ", "seconds" if moment.second else "minutes")
                typed[name] = text.removesuffix("+00:00") if str(self.zone) == str(UTC) else text
        return typed

    def scope(self) -> Selection:
        """The opened windows that pass every filter but status. Nothing passes a filter that has an error."""
        if self.errors:
            return {}
        wanted, survey = self.cleaned_data, self.survey
        triggers = [wanted["trigger"]] if wanted["trigger"] else list(survey.graph.values())
        if wanted["annotation"]:
            triggers = [each for each in triggers if wanted["annotation"] in map(str, each.annotations)]
        survey.cover([each.pk for each in triggers])
        scope = {each.pk: survey.opened(each) for each in triggers}
        if wanted["from"] or wanted["to"]:
            span = Span(wanted["from"] or EARLIEST, wanted["to"] or LATEST)
            scope = {each.pk: scope[each.pk] & IndexSet([each.grid.overlapping(span)]) for each in triggers}
        if wanted["run"]:
            scope = {pk: scope[pk] & found for pk, found in _with_run(wanted["run"].lower()).items() if pk in scope}
        return merged(scope)

    def narrow(self, scope: Selection, statuses: list[str]) -> Selection:
        if not statuses:
            return scope
        survey = self.survey
        return merged({pk: indexes & survey.having(survey.graph[pk], *statuses) for pk, indexes in scope.items()})

    def matches(self) -> Selection:
        return self.narrow(self.scope(), self.cleaned_data.get("status", []))


def _with_run(prefix: str) -> Selection:
    # A range uses the index on both databases, and LIKE on neither.
    begins = {"run_id__gte": prefix, "run_id__lt": prefix + "z"}
    latest = Window.objects.filter(**begins).values_list("trigger", "index")
    earlier = PastRun.objects.filter(**begins).values_list("window__trigger", "window__index")
    return selection_of([*latest, *earlier])
