from typing import Any

from django.core.management.commands import migrate

from annotation.storage.database import upgrading


class Command(migrate.Command):
    """Django's own, but it refuses a newer database and copies SQLite first."""

    def handle(self, *args: Any, **options: Any) -> None:
        with upgrading():
            super().handle(*args, **options)
