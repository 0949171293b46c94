"""Which project each stored definition came from, and what an `apply` would take from someone else."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from django.db.models import F

from windows.definitions.checkout import Checkout, Owner
from windows.definitions.project import Entry, Project
from windows.models import Pipeline, Pool, Trigger, Version
from windows.names import name_key
from windows.operations.consent import Question
from windows.operations.storing import Change

CONSOLE = "console"

_MODELS: dict[str, Any] = {"pool": Pool, "pipeline": Pipeline, "trigger": Trigger}


class Ownership:
    """Which project each stored definition belongs to. It reads that once, so make it before storing anything."""

    def __init__(self, project: Project, checkout: Checkout) -> None:
        self.entries: dict[str, Mapping[str, Entry[Any]]] = {
            "pool": project.pools,
            "pipeline": project.pipelines,
            "trigger": project.triggers,
        }
        self.owners = {
            kind: {key: Owner(*owner) for key, *owner in model.objects.values_list("key", "project", "source")}
            for kind, model in _MODELS.items()
        }
        self.checkout = checkout.placed((owner, entry.location) for _, _, entry, owner in self._known())
        edits = Version.objects.filter(origin=CONSOLE, number=F("trigger__version"))
        edits = edits.exclude(number=F("trigger__applied_version"))
        self.console_edits = dict(edits.values_list("trigger__key", "actor"))

    def is_gone(self, trigger: Trigger) -> bool:
        """Whether it came from these paths and is no longer in them, and has not been archived for that yet."""
        if trigger.archived_at:
            return False
        return trigger.key not in self.entries["trigger"] and self.checkout.covers(self.owners["trigger"][trigger.key])

    def is_foreign(self, trigger: Trigger) -> bool:
        return not self.checkout.owns(self.owners["trigger"][trigger.key])

    def questions(self, changes: list[Change]) -> Iterator[Question]:
        changed = {(change.kind, name_key(change.name)): tuple(map(str, change.differences)) for change in changes}
        for kind, key, entry, owner in self._known():
            differences = changed.get((kind, key), ())
            subject = f"{kind.capitalize()} {entry.name}"
            if differences and kind == "trigger" and key in self.console_edits:
                editor = self.console_edits[key]
                yield Question(f"{subject} was edited in the console by {editor}. This overwrites that:", differences)
            elif differences and self.checkout.is_elsewhere(owner):
                where = owner.source if self.checkout.owns(owner) else f"another project, {owner.project}"
                yield Question(f"{subject} came from {where}. This overwrites it:", differences)
            elif kind == "trigger" and owner.is_named and self.checkout.name not in ("", owner.project):
                yield Question(f"{subject} came from another project, {owner.project}. This takes it over, as it is.")

    def record(self, changes: list[Change]) -> None:
        changed = {(change.kind, name_key(change.name)) for change in changes}
        owner_of = cache(self.checkout.owner_of)
        for kind, entries in self.entries.items():
            moved = defaultdict(list)
            for key, entry in entries.items():
                old, new = self.owners[kind].get(key), owner_of(entry.location.file)
                if new != old and (not old or (kind, key) in changed or self._adopts(kind, old)):
                    moved[new].append(key)
            for owner, keys in moved.items():
                _MODELS[kind].objects.filter(key__in=keys).update(project=owner.project, source=owner.source)
        behind = Trigger.objects.filter(key__in=self.entries["trigger"]).exclude(applied_version=F("version"))
        behind.update(applied_version=F("version"))

    def _adopts(self, kind: str, owner: Owner) -> bool:
        """An unchanged copy in a stray folder, such as an export, takes nothing from its project."""
        if self.checkout.owns(owner) or not owner.project:
            return True
        return bool(self.checkout.name) and (kind == "trigger" or not owner.is_named)

    def _known(self) -> Iterator[tuple[str, str, Entry[Any], Owner]]:
        for kind, entries in self.entries.items():
            for key, entry in entries.items():
                if owner := self.owners[kind].get(key):
                    yield kind, key, entry, owner
