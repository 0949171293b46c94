"""The stored marks that staleness is worked out from."""

from dataclasses import dataclass

from django.db import models

from windows.models.selection import Selection
from windows.models.trigger import Trigger
from windows.timing import IndexSet


@dataclass
class StaleMarks:
    outdated: Selection
    accepted: Selection


class Staleness(models.Model):
    """Where staleness begins and ends in one trigger, as index ranges. How it spreads is worked out when asked."""

    trigger = models.OneToOneField(Trigger, models.CASCADE, primary_key=True, related_name="+")
    outdated = models.JSONField(default=list, help_text="An input began an attempt after these began their last.")
    accepted = models.JSONField(default=list, help_text="Accepted as they are, with nothing upstream run since.")

    @classmethod
    def marks(cls) -> StaleMarks:
        rows = list(cls.objects.values_list("trigger", "outdated", "accepted"))
        return StaleMarks(
            outdated={pk: IndexSet.from_json(pairs) for pk, pairs, _ in rows if pairs},
            accepted={pk: IndexSet.from_json(pairs) for pk, _, pairs in rows if pairs},
        )
