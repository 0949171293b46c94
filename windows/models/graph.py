"""Triggers with their dependencies and pipelines, cached in each process."""

from collections.abc import Callable, Collection, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from copy import copy
from graphlib import TopologicalSorter
from typing import Any, Self

from django.db.models import Q, QuerySet

from windows.models.pipeline import Pipeline
from windows.models.statements import compiled
from windows.models.trigger import Dependency, Trigger
from windows.names import ANY_PIPELINE, name_key
from windows.refusal import Refusal
from windows.wording import did_you_mean

CACHE_FIELDS = ("id", "revision", "next_index")

# Shared by all threads, so a cached trigger is never changed, only replaced.
_cache: dict[int, Trigger] = {}


class Graph(Mapping[int, Trigger]):
    """Triggers by id, with their edges and pipelines, as they stood at one read. Treat them as read-only.

    Definitions are cached per process under each trigger's `revision`, so a read costs one narrow query. The triggers
    at the ends of an edge are good for their name and grid only; look one up by id for its state.
    """

    def __init__(self, triggers: dict[int, Trigger]) -> None:
        self._triggers = triggers

    @classmethod
    def load(cls) -> Self:
        return cls.from_heads(_heads())

    @classmethod
    def from_heads(cls, heads: Iterable[tuple[int, int, int]]) -> Self:
        triggers, outdated = {}, []
        for pk, revision, next_index in heads:
            trigger = _cache.get(pk)
            if trigger is None or trigger.revision != revision:
                outdated.append(pk)
                continue
            if trigger.next_index != next_index:
                trigger = _cache[pk] = copy(trigger)
                trigger.next_index = next_index
            triggers[pk] = trigger
        if outdated:
            triggers |= _read(outdated)
        return cls(triggers)

    @classmethod
    def cached(cls) -> Self:
        """What this process saw last, without a query. Good for a guess, and no more."""
        return cls(_cache)

    def named(self, name: str) -> Trigger:
        key = name_key(name)
        for trigger in self.values():
            if trigger.key == key:
                return trigger
        hint = did_you_mean(name, (trigger.name for trigger in self.values()))
        raise Refusal(f'There is no trigger named "{name}".{hint or " `twmonitor triggers` lists them."}')

    def on_queues(self, queues: Collection[str]) -> set[int]:
        return {pk for pk, trigger in self.items() if trigger.queue in queues and not trigger.archived_at}

    def with_dependents(self, ids: Iterable[int]) -> set[int]:
        ids = set(ids)
        return ids | {edge.trigger_id for pk in ids if pk in self for edge in self[pk].dependents}

    def with_upstreams(self, ids: Iterable[int]) -> set[int]:
        ids = set(ids)
        return ids | {edge.upstream_id for pk in ids if pk in self for edge in self[pk].upstreams}

    def with_descendants(self, ids: Iterable[int]) -> set[int]:
        return _closure(ids, self.with_dependents)

    def with_ancestors(self, ids: Iterable[int]) -> set[int]:
        return _closure(ids, self.with_upstreams)

    def upstream_first(self, ids: Iterable[int]) -> list[Trigger]:
        """These triggers, each after all that it depends on, directly or not."""
        wanted = set(ids)
        order = TopologicalSorter({pk: self.with_upstreams([pk]) - {pk} for pk in sorted(self.with_ancestors(wanted))})
        return [self[pk] for pk in order.static_order() if pk in wanted and pk in self]

    def __or__(self, other: "Graph") -> "Graph":
        return Graph(self._triggers | other._triggers)

    def __contains__(self, pk: object) -> bool:
        return pk in self._triggers

    def __getitem__(self, pk: int) -> Trigger:
        return self._triggers[pk]

    def __iter__(self) -> Iterator[int]:
        return iter(self._triggers)

    def __len__(self) -> int:
        return len(self._triggers)

    # Mapping's own views would call Python for each trigger.
    def keys(self) -> KeysView[int]:
        return self._triggers.keys()

    def values(self) -> ValuesView[Trigger]:
        return self._triggers.values()

    def items(self) -> ItemsView[int, Trigger]:
        return self._triggers.items()


def attach_pipelines(triggers: Iterable[Trigger], pipelines: Mapping[str, Pipeline], token_names: set[str]) -> None:
    """Give each trigger the pipeline that it names, or else "*". `pipelines` are by key."""
    for pipeline in pipelines.values():
        pipeline.token_names = tuple(token_names)
    for trigger in triggers:
        fallback = pipelines.get(ANY_PIPELINE) if trigger.pipeline_name else None
        trigger.pipeline = pipelines.get(name_key(trigger.pipeline_name), fallback)


def _closure(ids: Iterable[int], widen: Callable[[Iterable[int]], set[int]]) -> set[int]:
    reached, frontier = set[int](), set(ids)
    while frontier:
        reached |= frontier
        frontier = widen(frontier) - reached
    return reached


@compiled
def _heads() -> QuerySet[Trigger, Any]:
    return Trigger.objects.values_list(*CACHE_FIELDS)


def _read(ids: list[int]) -> dict[int, Trigger]:
    # Triggers before edges: if an edit lands in between, the newer edges are cached under a revision that is gone.
    triggers = Trigger.objects.in_bulk(ids)
    is_few = len(ids) < 200  # beyond that, naming them takes longer than reading all
    nearby = Q(trigger__in=ids) | Q(upstream__in=ids) if is_few else Q()
    edges = list(Dependency.objects.filter(nearby).order_by("trigger", "position"))
    neighbours = {pk for edge in edges for pk in (edge.trigger_id, edge.upstream_id)} - triggers.keys()
    ends = Trigger.objects.in_bulk(neighbours) | triggers
    names = {ANY_PIPELINE, *(name_key(trigger.pipeline_name) for trigger in triggers.values())}
    pipelines = Pipeline.objects.in_bulk(names if is_few else None, field_name="key")
    remotes = Pipeline.objects.filter(remote__has_key="token_env").values_list("remote", flat=True)
    attach_pipelines(triggers.values(), pipelines, {remote["token_env"] for remote in remotes})
    for trigger in triggers.values():
        trigger.upstreams, trigger.dependents = [], []
    for edge in edges:
        if edge.trigger_id in ends and edge.upstream_id in ends:
            edge.trigger, edge.upstream = ends[edge.trigger_id], ends[edge.upstream_id]
            if edge.trigger_id in triggers:
                edge.trigger.upstreams.append(edge)
            if edge.upstream_id in triggers:
                edge.upstream.dependents.append(edge)
    _cache.update(triggers)
    return triggers
