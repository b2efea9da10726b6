from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.lifecycle import delete_study
from annotation.storage.database import list_kept_copies
from annotation.studies import find_study


class Command(command.Command):
    help = "Delete a study with all its text, labels and log. This cannot be undone."
    example = "adjudica delete triage --confirm triage"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("--confirm", default="", metavar="STUDY", help="its name again")

    def handle(self, *, study: str, confirm: str, **options: Any) -> None:
        delete_study(find_study(study), confirm)
        self.say(f"Deleted {study}. Backups, archives and exports still hold it.")
        for copy in list_kept_copies():
            self.say(f"This copy of the database may hold it too: {copy}")
