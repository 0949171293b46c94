"""The outbox: a row for each alert to each destination."""

from datetime import datetime

from django.db import models
from django.db.models import Q

from monitoring.models.incident import Incident


class AlertKind(models.TextChoices):
    OPENED = "opened"
    NEW_CAUSE = "new_cause"
    REMINDER = "reminder"
    BLOCKED = "blocked"  # to a team that waits behind another's incident
    CLEARED = "cleared"


# Each of these is answered by a clearing. A reminder belongs to the one before it.
OPENINGS = (AlertKind.OPENED, AlertKind.NEW_CAUSE, AlertKind.BLOCKED)


class Alert(models.Model):
    """What one destination is to be told about one incident. Those that wait together leave as one message."""

    incident = models.ForeignKey(Incident, models.CASCADE, db_index=False, related_name="alerts")
    destination = models.TextField(help_text="Its name. Its URL is a secret, and is never stored.")
    news = models.CharField(max_length=9, choices=AlertKind)
    number = models.PositiveIntegerField(
        default=1, help_text="The newest cause that an opening covers, or which reminder. A clearing has its opening's."
    )
    title = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    page = models.TextField(default="", db_index=True, help_text="The key of the message that an opening left in.")
    claimed_until = models.DateTimeField(null=True, help_text="While it is being sent, by the database's clock.")
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(default="")
    retry_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "destination", "news", "number"], name="told_once")]
        indexes = [models.Index(fields=["destination", "id"], condition=Q(sent_at=None), name="alert_unsent")]

    def is_held(self, now: datetime) -> bool:
        """A clearing is never held: it pages nobody, and those who were told would wait for it."""
        return self.incident.closed_at is None and self.incident.is_muted(now)
