import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("windows", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="token",
            field=models.BigIntegerField(
                help_text="Random. A fail-over can give its id to another attempt.", null=True
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="cascade",
            field=models.JSONField(
                help_text="[trigger id, index ranges to leave out] for each trigger in which it takes in more.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
                choices=[
                    ("applied", "Applied"),
                    ("renamed", "Renamed"),
                    ("archived", "Archived"),
                    ("deleted", "Deleted"),
                    ("started", "Started"),
                    ("stopped", "Stopped"),
                    ("disabled", "Disabled"),
                    ("rerun", "Rerun"),
                    ("cancelled", "Cancelled"),
                    ("waived", "Waived"),
                    ("accepted", "Accepted"),
                    ("failed", "Failed"),
                    ("acknowledged", "Acknowledged"),
                    ("muted", "Muted"),
                    ("noted", "Noted"),
                    ("gave_up", "Gave up"),
                    ("pruned", "Pruned"),
                    ("access", "Changed access"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="scheduler",
            name="clock_at",
            field=models.DateTimeField(help_text="Its latest tick, by the clock that it goes by.", null=True),
        ),
        migrations.AddField(
            model_name="scheduler",
            name="skew",
            field=models.DurationField(
                default=datetime.timedelta(0), help_text="How far its machine is ahead of the database's clock."
            ),
        ),
        migrations.AddField(
            model_name="scheduler",
            name="redis_away",
            field=models.BooleanField(db_default=False, help_text="It is set to use Redis, and cannot reach it."),
        ),
        migrations.AddField(
            model_name="scheduler",
            name="sends_alerts",
            field=models.BooleanField(db_default=False, help_text="It has a destination for them."),
        ),
        migrations.AddField(
            model_name="trigger",
            name="due_by_edits",
            field=models.BigIntegerField(
                default=0,
                help_text="How many windows edits have made due since it stopped. Its start must agree to them.",
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="boot_id",
            field=models.TextField(default="", help_text="With the next two and pid, it names the process, on Linux."),
        ),
        migrations.AddField(
            model_name="worker",
            name="pid_namespace",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="worker",
            name="pid_started",
            field=models.BigIntegerField(help_text="In clock ticks since the boot.", null=True),
        ),
        migrations.AddField(
            model_name="worker",
            name="renewals",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="worker",
            name="silent",
            field=models.BooleanField(default=False, help_text="It was watched for `patience`, and did not renew."),
        ),
        migrations.AddField(
            model_name="worker",
            name="redis_away",
            field=models.BooleanField(db_default=False, help_text="It is set to use Redis, and cannot reach it."),
        ),
        # A live attempt needs one, to be rescued or adopted.
        migrations.RunSQL("UPDATE windows_attempt SET token = id WHERE ended_at IS NULL", migrations.RunSQL.noop),
    ]
