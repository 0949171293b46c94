import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("windows", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("failed", "Failed"), ("late", "Late"), ("no_worker", "No Worker")], max_length=9
                    ),
                ),
                ("key", models.TextField(help_text="Equal for incidents that have the same cause.")),
                (
                    "trigger",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="windows.trigger"
                    ),
                ),
                ("subject", models.TextField(help_text="The trigger's name, which outlives the trigger.")),
                (
                    "indexes",
                    models.JSONField(
                        default=list, help_text="The trigger's windows at the root of it, as index ranges."
                    ),
                ),
                ("opened_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "successor",
                    models.ForeignKey(
                        help_text="The incident that it turned into, in the end.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="monitoring.incident",
                    ),
                ),
                ("acknowledged_by", models.TextField(default="")),
                ("muted_by", models.TextField(default="")),
                ("muted_until", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["key", "closed_at"], name="incident_key")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("closed_at", None)), fields=("key",), name="one_open_incident"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("name", models.CharField(max_length=150, unique=True)),
                ("key", models.TextField(unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("operator", "Operator"), ("admin", "Admin")], max_length=8
                    ),
                ),
                ("time_zone", models.TextField(default="UTC")),
            ],
        ),
        migrations.CreateModel(
            name="SignInTry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(db_index=True, help_text="A hash of the name and the address.", max_length=64),
                ),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "incident",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="monitoring.incident",
                    ),
                ),
                ("destination", models.TextField(help_text="Its name. Its URL is a secret, and is never stored.")),
                ("news", models.CharField(choices=[("opened", "Opened"), ("cleared", "Cleared")], max_length=7)),
                ("title", models.TextField()),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "page",
                    models.TextField(
                        db_index=True, default="", help_text="The key of the message that an opening left in."
                    ),
                ),
                (
                    "claimed_until",
                    models.DateTimeField(help_text="While it is being sent, by the database's clock.", null=True),
                ),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(default="")),
                ("retry_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("sent_at", None)), fields=["destination", "id"], name="alert_unsent"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("incident", "destination", "news"), name="told_once")],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="monitoring.incident"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("author", models.TextField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("made_by", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("label", models.TextField(default="")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField()),
                ("used_at", models.DateTimeField(null=True)),
            ],
        ),
    ]
