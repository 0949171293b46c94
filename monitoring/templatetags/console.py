"""Tags and filters that every template has."""

from datetime import datetime, timedelta

from django.template import Context, Library
from django.utils.html import format_html

from monitoring import times
from windows.models import Status
from windows.timing import Span, format_time

register = Library()


@register.simple_tag(takes_context=True)
def moment(context: Context, at: datetime) -> str:
    text = times.moment(at, context["request"].zone, seconds=True)
    return format_html('<time datetime="{}">{}</time>', format_time(at), text)


@register.simple_tag(takes_context=True)
def period(context: Context, span: Span) -> str:
    return times.period(span, context["request"].zone)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="icon icon-{}" aria-hidden="true"></span>', name)


@register.simple_tag
def status(value: str | None) -> str:
    """A run's status as a mark and a word. A window that has not opened has none."""
    label = Status(value).label if value else "Not opened"
    return format_html('<span class="status {}">{}</span>', value or "unopened", label)


@register.filter
def lasting(duration: timedelta | None) -> str:
    return "" if duration is None else times.length(duration)


@register.filter
def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
