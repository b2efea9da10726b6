from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.jobs.progress import show_progress
from annotation.protection import protecting
from annotation.storage.database import require_database, write_backup


class Command(command.Command):
    help = "Copy the whole database to one file, while people go on coding. It holds all text and password hashes."
    example = "adjudica backup adjudica.backup"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def prepare(self) -> None:
        """A backup comes before an upgrade, so it must not need or start one."""
        require_database()

    def handle(self, *, file: Path, **options: Any) -> None:
        with show_progress(self.stderr, "Copying"), protecting(None, "backup"):
            write_backup(file)
        self.say(f"Wrote {file}.")
