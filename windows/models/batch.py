from django.db import models
from django.db.models import Q


class Action(models.TextChoices):
    RERUN = "rerun"
    CANCEL = "cancel"


class Batch(models.Model):
    """A person's action on many windows. It is stored whole, then applied a bounded step at a time."""

    action = models.CharField(max_length=6, choices=Action)
    actor = models.TextField()
    created_at = models.DateTimeField()
    size = models.PositiveBigIntegerField(help_text="How many windows its plan held.")
    pending = models.JSONField(null=True, help_text="[trigger id, index ranges] still to do, in order. Null when done.")

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(pending__isnull=False), name="batch_pending")]
