import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("monitoring", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                (
                    "indexes",
                    models.JSONField(default=list, help_text="For a backlog, the windows that have been in it since."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FailureGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(help_text="Within its incident, from 1.")),
                (
                    "fingerprint",
                    models.CharField(help_text="A hash, so that no log text outlives its log.", max_length=32),
                ),
                (
                    "is_mixed",
                    models.BooleanField(default=False, help_text="Made when there were too many to go by the log."),
                ),
                (
                    "is_repaired",
                    models.BooleanField(default=False, help_text="If the cause comes back now, it is a new group."),
                ),
                (
                    "indexes",
                    models.JSONField(default=list, help_text="Its windows, those that are being rerun included."),
                ),
                ("size", models.BigIntegerField(default=0, help_text="How many of them are failed.")),
                ("first_index", models.BigIntegerField(default=0, help_text="The first of those.")),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="alert",
            name="told_once",
        ),
        migrations.AddField(
            model_name="alert",
            name="number",
            field=models.PositiveIntegerField(
                default=1,
                help_text="The newest cause that an opening covers, or which reminder. A clearing has its opening's.",
            ),
        ),
        migrations.AlterField(
            model_name="alert",
            name="news",
            field=models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("new_cause", "New Cause"),
                    ("reminder", "Reminder"),
                    ("blocked", "Blocked"),
                    ("cleared", "Cleared"),
                ],
                max_length=9,
            ),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(fields=("incident", "destination", "news", "number"), name="told_once"),
        ),
        migrations.AddField(
            model_name="failuregroup",
            name="incident",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="groups",
                to="monitoring.incident",
            ),
        ),
        migrations.AddConstraint(
            model_name="failuregroup",
            constraint=models.UniqueConstraint(fields=("incident", "number"), name="one_group_per_number"),
        ),
        migrations.AddField(
            model_name="incident",
            name="grouped_indexes",
            field=models.JSONField(default=list, help_text="The failed windows whose latest failure is in a group."),
        ),
        migrations.AddField(
            model_name="incident",
            name="grouped_until",
            field=models.BigIntegerField(default=0, help_text="The id of the last event that its groups allow for."),
        ),
        migrations.AddField(
            model_name="incident",
            name="past_indexes",
            field=models.JSONField(default=list, help_text="Those that have left `indexes`. Closing puts them back."),
        ),
        migrations.AddField(
            model_name="incident",
            name="revision",
            field=models.BigIntegerField(
                default=0, help_text="Rises when groups change, so that a late writer can tell."
            ),
        ),
        migrations.AlterField(
            model_name="incident",
            name="kind",
            field=models.CharField(
                choices=[
                    ("failed", "Failed"),
                    ("late", "Late"),
                    ("no_worker", "No Worker"),
                    ("idle_worker", "Idle Worker"),
                    ("silent_worker", "Silent Worker"),
                    ("clock", "Clock"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="incident",
            name="has_failed_again",
            field=models.BooleanField(default=False, help_text="A rerun has, since it was acknowledged."),
        ),
        migrations.AddField(
            model_name="incident",
            name="lapse_number",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The latest lapse of an acknowledgement takes a cause's number, and so alerts like one.",
            ),
        ),
        migrations.AddField(
            model_name="incident",
            name="severity",
            field=models.PositiveSmallIntegerField(default=1, help_text="Flags of `Severity`."),
        ),
    ]
