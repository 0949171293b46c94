"""The trigger filter in a URL's query string, as every list and every action on "all that match" has it."""

from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import urlencode

from django.db.models import Q

from monitoring.models import QUEUE_KINDS
from windows.models import Graph
from windows.names import name_key
from windows.trigger_filter import TriggerFilter

YES, NO = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


class TriggerSearch(TriggerFilter):
    @classmethod
    def of(cls, query: Mapping[str, Any]) -> Self:
        annotation = query.get("annotation", "").strip()
        return cls(
            search=query.get("name", "").strip(),
            annotations=(annotation,) if annotation else (),
            pool=query.get("pool", "").strip() or None,
            needs=query.get("needs", "").strip(),
            archived=query.get("archived", "").strip().lower() in YES,
        )

    @property
    def annotation(self) -> str:
        return self.annotations[0] if self.annotations else ""

    @property
    def query(self) -> str:
        fields = {"name": self.search, "annotation": self.annotation, "pool": self.pool, "needs": self.needs}
        fields["archived"] = "1" if self.archived else ""
        return urlencode({field: value for field, value in fields.items() if value})

    def incidents(self, graph: Graph) -> Q:
        """The incidents of the triggers that it concerns, and of their queues."""
        if not self.narrows:
            return Q()
        ids = self.concerns(graph)
        return Q(trigger__in=ids) | Q(kind__in=QUEUE_KINDS, subject__in={graph[pk].queue for pk in ids})


def annotations_in(graph: Graph, chosen: str) -> list[str]:
    """For a menu, in which `chosen` is there as it was typed."""
    notes = {str(note) for trigger in graph.values() if not trigger.archived_at for note in trigger.annotations}
    spellings = {name_key(note): note for note in [*sorted(notes), chosen]}
    return [spellings[key] for key in sorted(spellings) if key]
