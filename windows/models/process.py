import secrets
from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

# A scheduler ticks twice a second and a worker renews once a second. One that is quiet for this long is in trouble.
SILENCE = timedelta(seconds=10)


def new_token() -> int:
    """A number that is never given twice. A sequence's are, when a standby that missed some writes is promoted."""
    return secrets.randbits(52)  # JSON's numbers hold that many bits exactly


class Process(models.Model):
    """Create one with `new_token()` as its id."""

    host = models.TextField()
    pid = models.PositiveIntegerField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now(), help_text="By the database's clock.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class Scheduler(Process):
    """A process that ticks."""

    @classmethod
    def live(cls) -> models.QuerySet["Scheduler"]:
        return cls.objects.filter(seen_at__gt=Now() - SILENCE)


class Worker(Process):
    """One lease of a process that runs jobs. A process that loses its lease takes a new one, as a new row."""

    slots = models.PositiveIntegerField()
    queues = models.JSONField(default=list)
    lease = models.DurationField()
    stopping = models.BooleanField(default=False, help_text="It claims nothing more, and waits for its jobs.")
    ended = models.BooleanField(default=False, db_index=True, help_text="The lease was given up or revoked, for good.")

    @classmethod
    def live(cls) -> models.QuerySet["Worker"]:
        return cls.objects.filter(ended=False, seen_at__gt=Now() - SILENCE)

    @classmethod
    def served_queues(cls) -> set[str]:
        return {
            queue for queues in cls.live().filter(stopping=False).values_list("queues", flat=True) for queue in queues
        }
