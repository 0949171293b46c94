"""The triggers that a draft can wait for. A draft names them, so its page must learn when a name changes hands."""

from hashlib import sha256
from typing import Any

from django.template.loader import render_to_string

from monitoring.triggers.search import TriggerSearch
from windows.models import Graph


def names_digest(graph: Graph) -> str:
    return sha256(repr(sorted(_names(graph).items())).encode()).hexdigest()[:24]


def upstreams(graph: Graph, edited: int | None) -> dict[str, Any]:
    """Each trigger's name by its id, and the options of "Wait for"."""
    context = {
        "upstreams": [upstream for upstream in TriggerSearch().matching(graph) if upstream.pk != edited],
        "descendants": graph.with_descendants(graph.keys() & {edited}),
    }
    options = render_to_string("monitoring/editor/upstreams.html", context)
    return {"names": _names(graph), "digest": names_digest(graph), "options": options}


def _names(graph: Graph) -> dict[int, str]:
    return {pk: trigger.name for pk, trigger in graph.items()}
