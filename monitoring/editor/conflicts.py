"""A draft whose trigger someone else has changed: what they did, and the draft with their changes in it."""

from collections.abc import Container
from typing import Any

from django.conf import settings

from monitoring.editor.drafts import DraftForm, starting_from, with_local_times
from monitoring.editor.renames import Renames
from windows.definitions.changes import differences, trigger_differences
from windows.definitions.findings import Findings, InvalidDefinitions, SourceLocation
from windows.definitions.merging import Merge, merge
from windows.definitions.trigger import TriggerDefinition
from windows.diagnosis.redaction import redact_differences
from windows.models import Graph, Version
from windows.refusal import Refusal

MAX_VERSIONS = 5


def conflict(draft: DraftForm) -> dict[str, Any]:
    """The versions that others have stored, what they changed, and where that clashes. Empty if the trigger is gone."""
    if not (versions := _versions(draft)):
        return {}
    first, latest = versions[0], versions[-1]
    old, new = (TriggerDefinition.model_validate(version.definition) for version in (first, latest))
    changes = differences({"name": old.name}, {"name": new.name}) + trigger_differences(old, new)
    clashes = _merge(draft, first, latest).clashes
    return {
        "versions": versions[1:][-MAX_VERSIONS:],
        "differences": redact_differences(latest.trigger, changes),
        "clashes": dict(zip(clashes, redact_differences(latest.trigger, list(clashes.values())), strict=True)),
        "latest": latest.number,
    }


def merged_draft(draft: DraftForm, take_theirs: Container[str]) -> dict[str, Any]:
    """It merges with the version that the person was shown. If there is a later one, the review says so."""
    shown = draft.cleaned_data["latest"] or 0
    if not (versions := [version for version in _versions(draft) if version.number <= shown]):
        raise Refusal("This trigger has been deleted. Close this, and publish the draft as a new trigger.")
    first, latest = versions[0], versions[-1]
    return {
        "document": with_local_times(_merge(draft, first, latest, take_theirs).document),
        "stored": starting_from(latest.trigger, latest),
        "version": latest.number,
    }


def _versions(draft: DraftForm) -> list[Version]:
    """The one that the draft began from, and those after it."""
    if not (base := draft.base):
        return []
    stored = Version.objects.filter(trigger=base.trigger_id, number__gte=base.version)
    return list(stored.select_related("trigger").order_by("number"))


def _merge(draft: DraftForm, base: Version, latest: Version, take_theirs: Container[str] = ()) -> Merge:
    findings, graph = Findings(), Graph.load()
    if not (mine := TriggerDefinition.read(draft.parsed(), SourceLocation(""), findings, settings.DEFINITION_LIMITS)):
        raise InvalidDefinitions(findings)
    began, ended = (Renames.since(version, graph).follow(version.definition) for version in (base, latest))
    # The page has followed its upstreams' renames already.
    documents = (began, mine.to_json() | {"name": began["name"]}, ended)
    old, new, theirs = map(TriggerDefinition.model_validate, documents)
    return merge(old, new, theirs, take_theirs)
