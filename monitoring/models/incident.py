from datetime import datetime

from django.db import models
from django.db.models import Q

from windows.models import Trigger
from windows.timing import IndexSet


class Kind(models.TextChoices):
    FAILED = "failed"
    LATE = "late"
    NO_WORKER = "no_worker"


class Incident(models.Model):
    """One root cause, from when it is first seen until it is gone. The scheduler opens and closes it."""

    kind = models.CharField(max_length=9, choices=Kind)
    key = models.TextField(help_text="Equal for incidents that have the same cause.")
    trigger = models.ForeignKey(Trigger, models.SET_NULL, null=True, related_name="+")
    subject = models.TextField(help_text="The trigger's name, which outlives the trigger.")
    indexes = models.JSONField(default=list, help_text="The trigger's windows at the root of it, as index ranges.")
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, db_index=True)
    successor = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="The incident that it turned into, in the end."
    )
    acknowledged_by = models.TextField(default="")
    muted_by = models.TextField(default="")
    muted_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key"], condition=Q(closed_at=None), name="one_open_incident")]
        indexes = [models.Index(fields=["key", "closed_at"], name="incident_key")]

    @property
    def windows(self) -> IndexSet:
        return IndexSet.from_json(self.indexes)

    def is_muted(self, now: datetime) -> bool:
        return self.muted_until is not None and now < self.muted_until


class Note(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="notes")
    at = models.DateTimeField()
    author = models.TextField()
    text = models.TextField()
