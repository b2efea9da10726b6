from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.contrib.sessions.models import Session
from django.utils import timezone

from annotation import command
from annotation.jobs.progress import show_progress
from annotation.models import SignInLink, Study
from annotation.storage.database import restore_backup
from annotation.studies import log_event


class Command(command.Command):
    help = "Restore the whole database from a backup. Stop the server first. PostgreSQL needs an empty database."
    example = "adjudica restore adjudica.backup --replace"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--replace", action="store_true", help="replace the SQLite database, keeping a copy of it")

    def prepare(self) -> None:
        """The database may be damaged or gone."""

    def handle(self, *, file: Path, replace: bool, **options: Any) -> None:
        with show_progress(self.stderr, "Restoring"):
            kept = restore_backup(file, replace=replace)
        _end_sessions_and_links()
        self.warn("Everyone is signed out. Passwords, tokens and members are as they were at the backup: check them.")
        self.say(f"Restored {file}." + (f" What it replaced is kept in {kept}." if kept else ""))


def _end_sessions_and_links() -> None:
    """A session or link that has ended since the backup must not come back with it."""
    Session.objects.all().delete()
    SignInLink.objects.filter(used_at=None).update(used_at=timezone.now())
    for study in Study.objects.all():
        log_event(study, None, "restored", "from a backup")
