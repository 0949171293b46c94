"""Choosing triggers by name, pattern, annotation or pool."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from windows.models import Graph, Trigger
from windows.names import name_key
from windows.refusal import Refusal
from windows.wording import did_you_mean


class Chosen(NamedTuple):
    triggers: list[Trigger]
    by_name: set[int]  # those that were named in full

    @property
    def is_wide(self) -> bool:
        return any(each.pk not in self.by_name for each in self.triggers)


def choose(graph: Graph, names: Sequence[str] = (), annotations: Sequence[str] = (), pool: str | None = None) -> Chosen:
    """The triggers that fit any of `names`, or all if there are none, and have every annotation and the pool.

    An archived trigger is chosen only by its full name.
    """
    everything = sorted((each for each in graph.values() if not each.archived_at), key=lambda each: each.key)
    by_key = {each.key: each for each in graph.values()}
    found: dict[Trigger, None] = {}
    for name in names:
        is_pattern = name_key(name) not in by_key and any(mark in name for mark in "*?[")
        found |= dict.fromkeys(_matching(everything, name) if is_pattern else [graph.named(name)])
    triggers = list(found) if names else everything
    for annotation in annotations:
        triggers = _having(triggers, everything, "annotation", annotation, lambda each: map(str, each.annotations))
    if pool is not None:
        triggers = _having(triggers, everything, "pool", pool, lambda each: filter(None, [each.pool]))
    if not triggers:
        raise Refusal("There are no triggers yet. `twmonitor apply` stores them.")
    return Chosen(triggers, {by_key[key].pk for key in map(name_key, names) if key in by_key})


def _matching(triggers: list[Trigger], pattern: str) -> list[Trigger]:
    if found := [each for each in triggers if fnmatchcase(each.key, name_key(pattern))]:
        return found
    hint = did_you_mean(pattern.replace("*", ""), (each.name for each in triggers))
    raise Refusal(f'No trigger\'s name matches "{pattern}".{hint or " `twmonitor triggers` lists them."}')


def _having(
    triggers: list[Trigger], everything: list[Trigger], noun: str, wanted: str, of: Callable[[Trigger], Iterable[str]]
) -> list[Trigger]:
    if found := [each for each in triggers if name_key(wanted) in map(name_key, of(each))]:
        return found
    known = {value for each in everything for value in of(each)}
    if name_key(wanted) in map(name_key, known):
        raise Refusal(f'No trigger fits all of that: none with the {noun} "{wanted}" fits the rest.')
    raise Refusal(f'No trigger has the {noun} "{wanted}".{did_you_mean(wanted, known)}')
