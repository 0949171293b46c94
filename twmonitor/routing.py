from typing import Any

from django.conf import settings


class SkipUnusedTables:
    """Keeps Django from making or filling the tables of the apps that have no migrations here."""

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return app_label not in settings.MIGRATION_MODULES
