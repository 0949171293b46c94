"""Which triggers an address asks for. Every list, and every action on all that match, reads it here."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlencode

from django.db.models import Q

from monitoring.models import QUEUE_KINDS
from windows.models import Graph, Trigger
from windows.names import name_key

YES, NO = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


@dataclass(frozen=True)
class Choice:
    name: str = ""  # a part of the name or, with * or ?, a pattern for all of it
    annotation: str = ""
    pool: str = ""
    needs: str = ""
    archived: str = ""  # "1" takes in the archived triggers too

    @classmethod
    def of(cls, query: Mapping[str, Any]) -> Self:
        texts = {field: query.get(field, "").strip() for field in ("name", "annotation", "pool", "needs")}
        wants_archived = query.get("archived", "").strip().lower() in YES
        return cls(**texts, archived="1" if wants_archived else "")

    @property
    def query(self) -> str:
        return urlencode({field: value for field, value in asdict(self).items() if value})

    @cached_property
    def narrows(self) -> bool:
        return bool(self.name or self.annotation or self.pool or self.needs)

    def among(self, graph: Graph) -> list[Trigger]:
        return sorted(filter(self._fits, graph.values()), key=lambda each: each.key)

    def concerns(self, graph: Graph) -> set[int]:
        """The chosen triggers and, as a team needs to know what holds it up, all that an annotation's wait for."""
        chosen = {pk for pk, each in graph.items() if self._fits(each)}
        return graph.with_ancestors(chosen) & graph.keys() if self.annotation else chosen

    def incidents(self, graph: Graph) -> Q:
        """Those of the triggers that it concerns, and of their queues."""
        if not self.narrows:
            return Q()
        ids = self.concerns(graph)
        return Q(trigger__in=ids) | Q(kind__in=QUEUE_KINDS, subject__in={graph[pk].queue for pk in ids})

    def _fits(self, trigger: Trigger) -> bool:
        if trigger.archived_at and not self.archived:
            return False
        if not self.narrows:
            return True
        name, needs = name_key(self.name), name_key(self.needs)
        return (
            (name in trigger.key or fnmatchcase(trigger.key, name))
            and (not self.annotation or name_key(self.annotation) in (name_key(str(n)) for n in trigger.annotations))
            and (not self.pool or name_key(self.pool) == trigger.pool)
            and (not needs or any(edge.upstream.key == needs and not edge.is_self for edge in trigger.upstreams))
        )


def annotations_in(graph: Graph, chosen: str) -> list[str]:
    """For a menu, in which `chosen` is there as it was typed."""
    notes = {str(note) for each in graph.values() if not each.archived_at for note in each.annotations}
    spellings = {name_key(note): note for note in [*sorted(notes), chosen]}
    return [spellings[key] for key in sorted(spellings) if key]
