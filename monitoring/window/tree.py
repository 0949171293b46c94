"""The List tab: what a window needs, and what needs it, as far as the reader has opened them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from urllib.parse import urlencode
from zlib import crc32

from monitoring.places import Place, places_at
from windows.diagnosis import RangeState, Survey, range_of, stale_windows
from windows.models import Dependency, Status, Trigger
from windows.models.selection import NONE
from windows.timing import IndexSet, Span, format_time

MOST_NEEDED = 25
MOST_DEPENDENT = 8
MOST_OPEN = 20


@dataclass(frozen=True)
class Node:
    id: str
    place: Place
    toggle: str  # the query that opens or closes it
    branches: list["Branch"] | None  # None while it is closed


@dataclass(frozen=True)
class Branch:
    """One dependency's windows, on either side of it. `state` is for the side that is waited for."""

    dependency: Dependency
    trigger: Trigger
    indexes: IndexSet
    nodes: list[Node]
    state: RangeState | None = None

    @property
    def span(self) -> Span:
        return self.trigger.grid.span(self.indexes.bounds)

    @property
    def hidden(self) -> int:
        return len(self.indexes) - len(self.nodes)

    @property
    def runs_query(self) -> str:
        start, end = map(format_time, self.span)
        return urlencode({"trigger": self.trigger.name, "from": start, "to": end}, safe=":")


class Tree:
    """A node's id comes from its path, because one window can be needed in several places."""

    def __init__(self, survey: Survey, opened: list[str]) -> None:
        self.survey = survey
        self.opened = opened[-MOST_OPEN:]

    def needs(self, trigger: Trigger, index: int, path: str = "") -> list[Branch]:
        branches = []
        for dependency in trigger.upstreams:
            upstream, state = self.survey.graph[dependency.upstream_id], range_of(self.survey, dependency, index)
            indexes = IndexSet([state.needs])
            nodes = self._nodes(upstream, indexes, MOST_NEEDED, f"{path}/{dependency.position}")
            branches.append(Branch(dependency, upstream, indexes, nodes, state))
        return branches

    def needed_by(self, trigger: Trigger, index: int) -> list[Branch]:
        branches = []
        for dependency in trigger.dependents:
            dependent = self.survey.graph[dependency.trigger_id]
            among = range(dependent.first_index, dependent.stop_index)
            if indexes := dependency.link.needed_by(IndexSet.of([index]), among):
                nodes = self._nodes(dependent, indexes, MOST_DEPENDENT, f"{dependent.pk}.{dependency.position}")
                branches.append(Branch(dependency, dependent, indexes, nodes))
        return branches

    def _nodes(self, trigger: Trigger, indexes: IndexSet, most: int, path: str) -> list[Node]:
        keys = [(trigger.pk, index) for index in islice(self._worst_first(trigger, indexes), most)]
        return [self._node(place, path) for place in places_at(self.survey.graph, keys)]

    def _worst_first(self, trigger: Trigger, indexes: IndexSet) -> Iterator[int]:
        unmet = indexes & self.survey.unmet(trigger)
        broken = unmet & self.survey.having(trigger, Status.FAILED, Status.CANCELLED)
        doubtful = indexes & (stale_windows(self.survey).get(trigger.pk, NONE) | self.survey.waived(trigger))
        return chain(broken, unmet - broken, doubtful, indexes - unmet - doubtful)

    def _node(self, place: Place, path: str) -> Node:
        name = f"{crc32(f'{path}/{place.index}'.encode()):08x}"
        is_open = name in self.opened
        toggled = [each for each in self.opened if each != name] if is_open else [*self.opened, name]
        branches = self.needs(place.trigger, place.index, name) if is_open else None
        return Node(name, place, urlencode({"open": toggled}, doseq=True), branches)
