import datetime

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import windows.models.trigger
import windows.models.window


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.TextField()),
                ("pid", models.PositiveIntegerField()),
                ("started_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "seen_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), help_text="By the database's clock."
                    ),
                ),
                ("slots", models.PositiveIntegerField()),
                ("queues", models.JSONField(default=list)),
                ("lease", models.DurationField()),
                (
                    "stopping",
                    models.BooleanField(default=False, help_text="It claims nothing more, and waits for its jobs."),
                ),
                (
                    "ended",
                    models.BooleanField(
                        db_index=True, default=False, help_text="The lease was given up or revoked, for good."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "action",
                    models.CharField(
                        choices=[("rerun", "Rerun"), ("cancel", "Cancel"), ("waive", "Waive")], max_length=6
                    ),
                ),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("size", models.PositiveBigIntegerField(help_text="How many windows its plan held.")),
                ("reason", models.TextField(default="")),
                (
                    "cap",
                    models.PositiveIntegerField(
                        help_text="The most of its runs that may hold slots at once.", null=True
                    ),
                ),
                ("cancelled_by", models.TextField(default="")),
                (
                    "pending",
                    models.JSONField(
                        help_text="[trigger id, index ranges] still to do, in order. Null when done.", null=True
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("pending__isnull", False)), fields=["id"], name="batch_pending")
                ],
            },
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("key", models.TextField(unique=True)),
                ("version", models.PositiveIntegerField(default=1, help_text="The number of the current Version.")),
                (
                    "revision",
                    models.BigIntegerField(
                        default=windows.models.trigger.new_revision,
                        help_text="Changes with the trigger, its neighbours or its pipeline, but not as windows open. See Graph.",
                    ),
                ),
                ("frequency", models.CharField(max_length=6)),
                ("interval", models.PositiveBigIntegerField()),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                ("time_zone", models.TextField(default="")),
                ("delay", models.DurationField(default=datetime.timedelta(0))),
                ("max_concurrency", models.PositiveIntegerField()),
                ("retry_count", models.PositiveIntegerField(default=0)),
                ("retry_interval", models.DurationField(default=datetime.timedelta(seconds=30))),
                (
                    "dependency_timeout",
                    models.DurationField(default=datetime.timedelta(days=7), help_text="Null is never.", null=True),
                ),
                ("late_after", models.DurationField(help_text="Null is never.", null=True)),
                ("pipeline_name", models.TextField(default="")),
                ("parameters", models.JSONField(default=dict, help_text="As written, with expressions unevaluated.")),
                ("annotations", models.JSONField(default=list)),
                (
                    "project",
                    models.TextField(default="", help_text="The project that it was applied from. Blank if none was."),
                ),
                ("source", models.TextField(default="", help_text="Its file in that project.")),
                (
                    "applied_version",
                    models.PositiveIntegerField(default=0, help_text="The latest version that its file matched."),
                ),
                (
                    "archived_at",
                    models.DateTimeField(
                        help_text="When it was pruned. It is stopped, and keeps its history.", null=True
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("Started", "Started"), ("Stopped", "Stopped"), ("Disabled", "Disabled")],
                        default="Stopped",
                        max_length=8,
                    ),
                ),
                ("state_reason", models.TextField(default="")),
                ("stopped_by", models.TextField(default="", help_text="Blank unless a person's stop is in force.")),
                ("stopped_at", models.DateTimeField(null=True)),
                (
                    "resume_at",
                    models.DateTimeField(
                        db_index=True, help_text="Set during maintenance, which ends then.", null=True
                    ),
                ),
                (
                    "catch_up_by",
                    models.DateTimeField(help_text="Set after maintenance, until its backlog has cleared.", null=True),
                ),
                ("catch_up_from", models.BigIntegerField(default=0, help_text="The first window of that backlog.")),
                (
                    "started_at",
                    models.DateTimeField(help_text="The latest start. Null if there never was one.", null=True),
                ),
                (
                    "first_index",
                    models.BigIntegerField(default=0, help_text="Earlier windows ran elsewhere, and count as met."),
                ),
                (
                    "next_index",
                    models.BigIntegerField(default=0, help_text="Every window from first_index up to this has a row."),
                ),
                (
                    "unmet_rows",
                    models.BigIntegerField(
                        default=0,
                        help_text="How many of its windows are open and have not succeeded. A Graph's copy is out of date.",
                    ),
                ),
                (
                    "opened_early",
                    models.JSONField(default=list, help_text="The index ranges before first_index that reruns opened."),
                ),
                (
                    "waived_ahead",
                    models.JSONField(default=list, help_text="[start, end, detail] of waivers of windows yet to open."),
                ),
                (
                    "needed_early_until",
                    models.BigIntegerField(
                        default=0,
                        help_text="Windows before this may have dependents that ran before the dependency was added.",
                    ),
                ),
                (
                    "next_due_at",
                    models.DateTimeField(
                        db_index=True, help_text="For the tick to search by: see opens_at.", null=True
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("next_index__gte", models.F("first_index"))), name="opens_in_order"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Pipeline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("key", models.TextField(unique=True)),
                (
                    "command",
                    models.JSONField(default=str, help_text="A string for /bin/sh, or a list to run directly."),
                ),
                (
                    "remote",
                    models.JSONField(
                        default=dict,
                        help_text="In place of a command: {url, token_env}, or {adf: {subscription, resource_group, factory}}.",
                    ),
                ),
                ("workdir", models.TextField()),
                ("timeout", models.DurationField()),
                ("idempotent", models.BooleanField(default=False)),
                ("pool", models.TextField(default="", help_text="The key of a Pool, or blank.")),
                ("queue", models.TextField(default="default", help_text="In the form that name_key gives.")),
                (
                    "env_file",
                    models.TextField(default="", help_text="A path on the worker. Its contents are never stored."),
                ),
                ("project", models.TextField(default="", help_text="The project that it was applied from.")),
                ("source", models.TextField(default="", help_text="Its file in that project.")),
            ],
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("key", models.TextField(unique=True)),
                ("size", models.PositiveIntegerField()),
                ("project", models.TextField(default="", help_text="The project that it was applied from.")),
                ("source", models.TextField(default="", help_text="Its file in that project.")),
            ],
        ),
        migrations.CreateModel(
            name="Scheduler",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.TextField()),
                ("pid", models.PositiveIntegerField()),
                ("started_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "seen_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), help_text="By the database's clock."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dependency",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "trigger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="windows.trigger"
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="windows.trigger"
                    ),
                ),
                ("position", models.PositiveSmallIntegerField()),
                ("offset", models.TextField(default="00:00:00")),
                ("size", models.TextField(default="", help_text="Blank for the dependent window, shifted.")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("trigger", "position"), name="one_dependency_per_position")
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                (
                    "kind",
                    models.CharField(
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
                            ("pruned", "Pruned"),
                            ("access", "Changed access"),
                        ],
                        max_length=16,
                    ),
                ),
                ("actor", models.TextField(default="", help_text="Blank for the engine.")),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="events",
                        to="windows.trigger",
                    ),
                ),
                ("trigger_name", models.TextField(default="", help_text="Outlives the trigger.")),
                (
                    "first_index",
                    models.BigIntegerField(help_text="With last_index, the bounds of `indexes`.", null=True),
                ),
                ("last_index", models.BigIntegerField(null=True)),
                ("indexes", models.JSONField(default=list, help_text="The windows concerned, as index ranges.")),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="windows.batch",
                    ),
                ),
                ("detail", models.TextField(default="")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["trigger", "last_index"], name="event_windows"),
                    models.Index(fields=["kind", "at"], name="event_kind"),
                    models.Index(
                        condition=models.Q(("actor", ""), _negated=True), fields=["id"], name="event_by_people"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Staleness",
            fields=[
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="windows.trigger",
                    ),
                ),
                (
                    "outdated",
                    models.JSONField(default=list, help_text="An input began an attempt after these began their last."),
                ),
                (
                    "accepted",
                    models.JSONField(default=list, help_text="Accepted as they are, with nothing upstream run since."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "trigger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="windows.trigger"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("definition", models.JSONField()),
                ("created_at", models.DateTimeField()),
                ("actor", models.TextField()),
                (
                    "origin",
                    models.TextField(default="", help_text='"console", or the path of the project that was applied.'),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("trigger", "number"), name="one_version_per_number")],
            },
        ),
        migrations.CreateModel(
            name="Window",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_id", models.CharField(default=windows.models.window.new_run_id, max_length=36)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting on dependency"),
                            ("ready", "Waiting on concurrency"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=9,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("", ""),
                            ("exit_code", "Exit code"),
                            ("remote", "Failed in its service"),
                            ("unanswered", "No answer from its service"),
                            ("timeout", "Time-out"),
                            ("cannot_start", "Could not start"),
                            ("worker_lost", "Worker lost"),
                            ("not_started", "Never started"),
                            ("dependency_timeout", "Dependency time-out"),
                            ("retry_timeout", "Dependency time-out before a retry"),
                            ("withdrawn", "Cancelled before it started"),
                            ("elsewhere", "Ran elsewhere"),
                            ("waived", "Waived"),
                        ],
                        default="",
                        max_length=18,
                    ),
                ),
                ("detail", models.TextField(default="", help_text="The reason as a sentence.")),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(help_text="When its first attempt began.", null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="windows.batch",
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="windows",
                        to="windows.trigger",
                    ),
                ),
                ("index", models.BigIntegerField()),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("reruns", models.PositiveIntegerField(default=0)),
                (
                    "urgent",
                    models.BooleanField(
                        default=False, help_text="Newly due or singly rerun: first in line for a worker."
                    ),
                ),
                (
                    "lane",
                    models.BigIntegerField(
                        default=0, help_text="The id of its bulk rerun, or 0. Lower lanes get slots first."
                    ),
                ),
                ("since", models.DateTimeField(help_text="When it entered its status.")),
                ("wake_at", models.DateTimeField(help_text="When a retry is due, or a wait times out.", null=True)),
                (
                    "watch_trigger",
                    models.BigIntegerField(
                        help_text="With watch_index, one unmet window that it waits for.", null=True
                    ),
                ),
                ("watch_index", models.BigIntegerField(null=True)),
                (
                    "failures",
                    models.PositiveIntegerField(
                        default=0, help_text="Attempts of this run charged to the retry policy."
                    ),
                ),
                (
                    "losses",
                    models.PositiveIntegerField(
                        default=0, help_text="Attempts of this run that were lost and retried free."
                    ),
                ),
                ("cancelling", models.BooleanField(default=False)),
                (
                    "next_batch",
                    models.ForeignKey(
                        db_index=False,
                        help_text="The batch that reruns this window as soon as its live attempt ends.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="windows.batch",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["run_id"], name="window_run_id"),
                    models.Index(fields=["start", "trigger"], name="window_start"),
                    models.Index(
                        condition=models.Q(("status", "succeeded"), _negated=True),
                        fields=["trigger", "index"],
                        name="window_unmet",
                    ),
                    models.Index(
                        condition=models.Q(("status", "succeeded"), _negated=True),
                        fields=["status", "trigger", "index"],
                        name="window_status",
                    ),
                    models.Index(
                        condition=models.Q(("reason", ""), _negated=True),
                        fields=["reason", "trigger", "index"],
                        name="window_reason",
                    ),
                    models.Index(
                        condition=models.Q(("status", "ready")),
                        fields=["trigger", "lane", "index"],
                        name="window_ready",
                    ),
                    models.Index(
                        condition=models.Q(("watch_trigger__isnull", False)),
                        fields=["watch_trigger", "watch_index"],
                        name="window_watch",
                    ),
                    models.Index(
                        condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="window_wake"
                    ),
                    models.Index(
                        condition=models.Q(("batch__isnull", False)), fields=["batch", "status"], name="window_batch"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("trigger", "index"), name="one_row_per_window"),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("status", "waiting"), ("watch_index__isnull", False), ("watch_trigger__isnull", False)
                            ),
                            models.Q(models.Q(("status", "waiting"), _negated=True), ("watch_trigger", None)),
                            _connector="OR",
                        ),
                        name="waiting_means_watching",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status", "retrying"), _negated=True), ("wake_at__isnull", False), _connector="OR"
                        ),
                        name="a_retry_has_a_time",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "window",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="all_attempts", to="windows.window"
                    ),
                ),
                ("run_id", models.CharField(max_length=36)),
                ("number", models.PositiveIntegerField(help_text="Within its run, from 1.")),
                (
                    "worker",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="windows.worker",
                    ),
                ),
                (
                    "version",
                    models.PositiveIntegerField(help_text="The number of the trigger's Version that it ran under."),
                ),
                (
                    "parameters",
                    models.JSONField(
                        default=dict, help_text="The values that the job was given, with secure ones masked."
                    ),
                ),
                ("pool", models.TextField(default="", help_text="The key of the pool that it counts against.")),
                (
                    "remote",
                    models.JSONField(help_text="A remote job's handle, with what it takes to follow it.", null=True),
                ),
                (
                    "adrift",
                    models.BooleanField(
                        default=False, help_text="A remote job whose worker is gone, for another to pick up."
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting on dependency"),
                            ("ready", "Waiting on concurrency"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="running",
                        max_length=9,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("", ""),
                            ("exit_code", "Exit code"),
                            ("remote", "Failed in its service"),
                            ("unanswered", "No answer from its service"),
                            ("timeout", "Time-out"),
                            ("cannot_start", "Could not start"),
                            ("worker_lost", "Worker lost"),
                            ("not_started", "Never started"),
                            ("dependency_timeout", "Dependency time-out"),
                            ("retry_timeout", "Dependency time-out before a retry"),
                            ("withdrawn", "Cancelled before it started"),
                            ("elsewhere", "Ran elsewhere"),
                            ("waived", "Waived"),
                        ],
                        default="",
                        max_length=18,
                    ),
                ),
                ("detail", models.TextField(default="")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at", None)), fields=("window",), name="one_live_attempt"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="PastRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_id", models.CharField(default=windows.models.window.new_run_id, max_length=36)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting on dependency"),
                            ("ready", "Waiting on concurrency"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=9,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("", ""),
                            ("exit_code", "Exit code"),
                            ("remote", "Failed in its service"),
                            ("unanswered", "No answer from its service"),
                            ("timeout", "Time-out"),
                            ("cannot_start", "Could not start"),
                            ("worker_lost", "Worker lost"),
                            ("not_started", "Never started"),
                            ("dependency_timeout", "Dependency time-out"),
                            ("retry_timeout", "Dependency time-out before a retry"),
                            ("withdrawn", "Cancelled before it started"),
                            ("elsewhere", "Ran elsewhere"),
                            ("waived", "Waived"),
                        ],
                        default="",
                        max_length=18,
                    ),
                ),
                ("detail", models.TextField(default="", help_text="The reason as a sentence.")),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(help_text="When its first attempt began.", null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="windows.batch",
                    ),
                ),
                (
                    "window",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="past_runs", to="windows.window"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["run_id"], name="past_run_id"),
                    models.Index(
                        condition=models.Q(("batch__isnull", False)), fields=["batch", "status"], name="past_run_batch"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="chunks",
                        to="windows.attempt",
                    ),
                ),
                ("position", models.BigIntegerField(help_text="How many bytes the job had written before these.")),
                ("data", models.BinaryField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("attempt", "position"), name="one_chunk_per_position")],
            },
        ),
    ]
