"""Choosing triggers by name, pattern, annotation, pool or upstream, for the console, the API and the commands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from windows.names import name_key
from windows.refusal import Refusal
from windows.wording import did_you_mean

if TYPE_CHECKING:  # the command line reads its arguments before it starts Django
    from windows.models import Graph, Trigger


class Chosen(NamedTuple):
    """The triggers that an action is for."""

    triggers: list[Trigger]
    by_name: set[int]  # those that were named in full

    @property
    def is_wide(self) -> bool:
        """Whether a pattern, an annotation, a pool or "all" took in a trigger that was not named."""
        return any(trigger.pk not in self.by_name for trigger in self.triggers)


@dataclass(frozen=True)
class TriggerFilter:
    """A trigger must pass every field that is set. Letter case never matters."""

    names: Sequence[str] = ()  # whole names or patterns, any of which will do. A whole name finds an archived trigger.
    search: str = ""  # a part of the name, or a pattern for all of it
    annotations: Sequence[str] = ()  # it has all of these
    pool: str | None = None
    needs: str = ""  # it depends on the trigger of this name
    archived: bool = False  # take in the archived triggers too

    @cached_property
    def narrows(self) -> bool:
        return bool(self.names or self.search or self.annotations or self.needs) or self.pool is not None

    def matching(self, graph: Graph) -> list[Trigger]:
        """For a list, which may be empty. They come in the order of `names`, or else by name."""
        triggers = self._named(graph)
        return [trigger for trigger in triggers if self._passes(trigger)] if self.narrows else triggers

    def choose(self, graph: Graph) -> Chosen:
        """For an action: if nothing matches, this refuses and says which field is to blame."""
        if not (triggers := self.matching(graph)):
            raise Refusal(self._why_none(graph))
        keys = set(map(name_key, self.names))
        return Chosen(triggers, {trigger.pk for trigger in graph.values() if trigger.key in keys})

    def concerns(self, graph: Graph) -> set[int]:
        """The matching triggers' ids. An annotation adds all upstream, since a team must see what holds it up."""
        ids = {trigger.pk for trigger in self.matching(graph)}
        return graph.with_ancestors(ids) & graph.keys() if self.annotations else ids

    def _listed(self, graph: Graph) -> list[Trigger]:
        triggers = (trigger for trigger in graph.values() if self.archived or not trigger.archived_at)
        return sorted(triggers, key=lambda trigger: trigger.key)

    def _named(self, graph: Graph) -> list[Trigger]:
        """Refuses a name or a pattern that finds nothing."""
        listed = self._listed(graph)
        if not self.names:
            return listed
        keys, found = {trigger.key for trigger in graph.values()}, []
        for name in self.names:
            is_pattern = name_key(name) not in keys and any(mark in name for mark in "*?[")
            found += _with_pattern(listed, name) if is_pattern else [graph.named(name)]
        return list(dict.fromkeys(found))

    def _passes(self, trigger: Trigger) -> bool:
        search, needs = name_key(self.search), name_key(self.needs)
        return (
            (search in trigger.key or fnmatchcase(trigger.key, search))
            and all(_is_among(annotation, _annotations(trigger)) for annotation in self.annotations)
            and (self.pool is None or _is_among(self.pool, _pools(trigger)))
            and (not needs or any(edge.upstream.key == needs and not edge.is_self for edge in trigger.upstreams))
        )

    def _why_none(self, graph: Graph) -> str:
        tests: list[tuple[str, str, Callable[[Trigger], list[str]]]]
        tests = [("annotation", annotation, _annotations) for annotation in self.annotations]
        if self.pool is not None:
            tests.append(("pool", self.pool, _pools))
        triggers = self._named(graph)
        for noun, wanted, values_of in tests:
            triggers = [trigger for trigger in triggers if _is_among(wanted, values_of(trigger))]
            if not triggers:
                known = {value for trigger in self._listed(graph) for value in values_of(trigger)}
                if _is_among(wanted, known):
                    return f'No trigger fits all of that: none with the {noun} "{wanted}" fits the rest.'
                return f'No trigger has the {noun} "{wanted}".{did_you_mean(wanted, known)}'
        return "No trigger matches." if triggers else "There are no triggers yet. `twmonitor apply` stores them."


def _with_pattern(triggers: list[Trigger], pattern: str) -> list[Trigger]:
    if found := [trigger for trigger in triggers if fnmatchcase(trigger.key, name_key(pattern))]:
        return found
    hint = did_you_mean(pattern.replace("*", ""), (trigger.name for trigger in triggers))
    raise Refusal(f'No trigger\'s name matches "{pattern}".{hint or " `twmonitor triggers` lists them."}')


def _is_among(wanted: str, values: Iterable[str]) -> bool:
    return name_key(wanted) in map(name_key, values)


def _annotations(trigger: Trigger) -> list[str]:
    return list(map(str, trigger.annotations))


def _pools(trigger: Trigger) -> list[str]:
    return [trigger.pool] if trigger.pool else []
