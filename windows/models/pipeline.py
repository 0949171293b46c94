from django.db import models


class Pipeline(models.Model):
    """What a window runs. Triggers refer to it by name, so either may be stored first."""

    name = models.TextField()
    key = models.TextField(unique=True)
    command = models.JSONField(help_text="A string for /bin/sh, or a list to run directly.")
    workdir = models.TextField()
    timeout = models.DurationField()
    idempotent = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
