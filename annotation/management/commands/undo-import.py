from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.importing.history import describe_changes, list_imports, name_files
from annotation.importing.undoing import undo_import
from annotation.jobs.progress import show_progress
from annotation.studies import find_study


class Command(command.Command):
    help = "Undo an import that nothing depends on yet. Without an id, list the study's imports."
    example = """
adjudica undo-import triage
adjudica undo-import triage 3
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("number", nargs="?", type=command.positive, metavar="ID", help="the import to undo")

    def handle(self, *, study: str, number: int | None, **_: Any) -> None:
        if number:
            with show_progress(self.stderr, "Undoing"):
                undone = undo_import(find_study(study), number)
            self.say(f"Undid import {number} ({undone}).")
            return
        records = list_imports(find_study(study))
        for record in records:
            self.say(f"{record.pk}  {record.published_at:%Y-%m-%d %H:%M} UTC  {name_files(record)}")
            self.say(f"    {'; '.join(describe_changes(record))}")
        if not records:
            self.say(f"Nothing has been imported into {study}.")
