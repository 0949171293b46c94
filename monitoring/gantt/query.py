"""What a chart's URL asks for. Anything that cannot be read is a `Refusal`."""

import re
from datetime import tzinfo

from django.http import QueryDict

from monitoring.gantt.default_span import PRESETS
from monitoring.gantt.scene import WindowKey
from monitoring.gantt.viewport import LIMITS, drawable
from monitoring.window_refs import parse_keys
from windows.models import Graph, Trigger
from windows.refusal import Refusal
from windows.timing import Span, parse_time

WIDTHS = range(200, 4001)


def span(query: QueryDict, zone: tzinfo) -> Span | None:
    texts = [query.get("from", ""), query.get("to", "")]
    if not any(texts):
        return None
    if not all(texts):
        raise Refusal("A time range needs both From and To.")
    try:
        start, end = (parse_time(text, zone) for text in texts)
    except ValueError as error:
        raise Refusal(str(error)) from None
    if end <= start:
        raise Refusal("To must be later than From.")
    return drawable(Span(start, end))


def preset(query: QueryDict) -> str:
    name = query.get("last", "").strip().lower()
    if name and name not in PRESETS:
        raise Refusal(f'last: "{name[:60]}" is not a preset. Use one of {", ".join(PRESETS)}.')
    return name


def triggers(query: QueryDict, graph: Graph) -> list[Trigger]:
    return list(dict.fromkeys(graph.named(name) for name in query.getlist("trigger") if name.strip()))


def selection(query: QueryDict, graph: Graph) -> WindowKey | None:
    """The window in the side panel. If there is no such window the panel says so, and the chart carries on."""
    for pk, index in parse_keys([query.get("panel", "")]):
        if pk in graph and graph[pk].grid.boundary(index + 1) < LIMITS.end:
            return WindowKey(pk, index)
    return None


def width(query: QueryDict) -> int:
    return min(max(_number(query, "width", 1200), WIDTHS[0]), WIDTHS[-1])


def page(query: QueryDict) -> int:
    return max(_number(query, "page", 1), 1)


def _number(query: QueryDict, name: str, default: int) -> int:
    text = query.get(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise Refusal(f'{name}: "{text[:60]}" is not a whole number.')
    return int(text)
