"""The rows by which schedulers and workers show that they are alive."""

import secrets
from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

# A scheduler ticks twice a second and a worker renews once a second. One that is quiet for this long is in trouble.
SILENCE = timedelta(seconds=10)


def new_token() -> int:
    """A number that is never given twice. A sequence's are, when a standby that missed some writes is promoted."""
    return secrets.randbits(52)  # JSON's numbers hold that many bits exactly


def seen_within(length: timedelta) -> models.Q:
    """Bounded on both sides, or after a step back of the database's clock the dead would look alive."""
    return models.Q(seen_at__gt=Now() - length, seen_at__lt=Now() + length)


IS_SILENT = models.Q(silent=True) | ~seen_within(SILENCE)  # of a worker


class Process(models.Model):
    """Create one with `new_token()` as its id."""

    host = models.TextField()
    pid = models.PositiveIntegerField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now(), help_text="By the database's clock.")
    redis_away = models.BooleanField(db_default=False, help_text="It is set to use Redis, and cannot reach it.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class Scheduler(Process):
    """A process that ticks."""

    clock_at = models.DateTimeField(null=True, help_text="Its latest tick, by the clock that it goes by.")
    skew = models.DurationField(default=timedelta(0), help_text="How far its machine is ahead of the database's clock.")
    sends_alerts = models.BooleanField(db_default=False, help_text="It has a destination for them.")

    @classmethod
    def live(cls) -> models.QuerySet["Scheduler"]:
        return cls.objects.filter(seen_within(SILENCE))


class Worker(Process):
    """One lease of a process that runs jobs. A process that loses its lease takes a new one, as a new row."""

    slots = models.PositiveIntegerField()
    queues = models.JSONField(default=list)
    lease = models.DurationField()
    renewals = models.BigIntegerField(default=0)
    silent = models.BooleanField(default=False, help_text="It was watched for `patience`, and did not renew.")
    boot_id = models.TextField(default="", help_text="With the next two and pid, it names the process, on Linux.")
    pid_namespace = models.TextField(default="")
    pid_started = models.BigIntegerField(null=True, help_text="In clock ticks since the boot.")
    stopping = models.BooleanField(default=False, help_text="It claims nothing more, and waits for its jobs.")
    ended = models.BooleanField(default=False, db_index=True, help_text="The lease was given up or revoked, for good.")

    @property
    def patience(self) -> timedelta:
        """How long it may go without renewing before that is an incident."""
        return min(self.lease / 2, timedelta(minutes=1))

    @classmethod
    def live(cls) -> models.QuerySet["Worker"]:
        return cls.objects.filter(seen_within(SILENCE), ended=False)

    @classmethod
    def quiet(cls) -> models.QuerySet["Worker"]:
        """Those that hold a lease and have stopped renewing it, which people see as silent."""
        return cls.objects.filter(IS_SILENT, ended=False)

    @classmethod
    def served_queues(cls) -> set[str]:
        return {
            queue for queues in cls.live().filter(stopping=False).values_list("queues", flat=True) for queue in queues
        }


def shared_slots(slots: int) -> int:
    """How many of a worker's slots may run shared jobs, which can be long. One is left for live windows."""
    return max(slots - 1, 1)
