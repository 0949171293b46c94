"""The triggers that a draft can wait for. A draft names them, so its page must learn when a name changes hands."""

from hashlib import sha256
from typing import Any

from django.utils.html import format_html_join

from monitoring.triggers.search import TriggerSearch
from monitoring.triggers.wording import schedule
from windows.models import Graph, Trigger
from windows.wording import counted

_ITSELF = '\n<option value="">itself</option>\n'


def names_digest(graph: Graph) -> str:
    return sha256(repr(sorted(_names(graph).items())).encode()).hexdigest()[:24]


def upstreams(graph: Graph, edited: int | None) -> dict[str, Any]:
    """Each trigger's name by its id, and the options of "Wait for"."""
    descendants = graph.with_descendants(graph.keys() & {edited})
    others = (trigger for trigger in TriggerSearch().matching(graph) if trigger.pk != edited)
    # A template's loop takes three times as long, and there may be a thousand.
    options = format_html_join(
        "", '<option value="{}"{}>{}</option>', (_option(trigger, trigger.pk in descendants) for trigger in others)
    )
    return {"names": _names(graph), "digest": names_digest(graph), "options": options + _ITSELF}


def _option(trigger: Trigger, is_descendant: bool) -> tuple[str, str, str]:
    """Its value, its attribute if it has one, and its label."""
    period = schedule(trigger) if trigger.schedule else f"every {counted(trigger.interval, trigger.frequency).lower()}"
    if is_descendant:
        return trigger.name, " disabled", f"{trigger.name} · {period} (waits for this trigger)"
    return trigger.name, "", f"{trigger.name} · {period}"


def _names(graph: Graph) -> dict[int, str]:
    return {pk: trigger.name for pk, trigger in graph.items()}
