"""The form that reads a chart's URL: its time range, triggers, selected window, width and page."""

import re
from datetime import tzinfo

from django import forms
from django.http import QueryDict

from monitoring.forms import ConsoleForm, Text, read_time
from monitoring.gantt.default_span import PRESETS
from monitoring.gantt.scene import WindowKey
from monitoring.gantt.viewport import LIMITS, drawable
from monitoring.window_refs import parse_keys
from windows.models import Graph, Trigger
from windows.refusal import Refusal
from windows.timing import Span

WIDTHS = range(200, 4001)


class ChartForm(ConsoleForm):
    last = Text(strip=True)
    panel = Text()
    width = Text()
    page = Text()
    column = forms.BooleanField(required=False)  # the page has room for the lanes' names beside the chart

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.fields |= {"from": Text(), "to": Text()}
        self.names = [name for name in query.getlist("trigger") if name.strip()]

    def clean_last(self) -> str:
        preset: str = self.cleaned_data["last"].lower()
        if preset and preset not in PRESETS:
            raise forms.ValidationError(f'last: "{preset[:60]}" is not a preset. Use one of {", ".join(PRESETS)}.')
        return preset

    def clean_width(self) -> int:
        return min(max(self._number("width", default=1200), WIDTHS[0]), WIDTHS[-1])

    def clean_page(self) -> int:
        return max(self._number("page", default=1), 1)

    def span(self, zone: tzinfo) -> Span | None:
        texts = [self.value("from"), self.value("to")]
        if not any(texts):
            return None
        if not all(texts):
            raise Refusal("A time range needs both From and To.")
        start, end = (read_time(text, zone) for text in texts)
        if end <= start:
            raise Refusal("To must be later than From.")
        return drawable(Span(start, end))

    def triggers(self, graph: Graph) -> list[Trigger]:
        return list(dict.fromkeys(map(graph.named, self.names)))

    def selection(self, graph: Graph) -> WindowKey | None:
        """The window in the side panel. If there is no such window the panel says so, and the chart carries on."""
        for pk, index in parse_keys([self.value("panel")]):
            if pk in graph and graph[pk].grid.boundary(index + 1) < LIMITS.end:
                return WindowKey(pk, index)
        return None

    def _number(self, name: str, default: int) -> int:
        text = self.cleaned_data[name] or str(default)
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise forms.ValidationError(f'{name}: "{text[:60]}" is not a whole number.')
        return int(text)
