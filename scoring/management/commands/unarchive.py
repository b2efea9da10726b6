from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.jobs.progress import show_progress
from scoring.archive import restore_archive


class Command(command.Command):
    help = "Restore a study archive as a new study, with the same figures."
    example = "adjudica unarchive triage.adjudica --as triage-copy"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--as", dest="name", metavar="STUDY", help="default: its own name")
        parser.add_argument(
            "--same-people", action="store_true", help="accounts here with its members' names are those members"
        )

    def handle(self, *, file: Path, name: str | None, same_people: bool, **options: Any) -> None:
        with show_progress(self.stderr, "Restoring") as progress:
            restored = restore_archive(file, name, same_people=same_people, progress=progress)
        for old, new in restored.renamed.items():
            self.warn(f"There is already an account named {old}, so that member is {new} here.")
        self.say(f"Restored {restored.study.name}, with the hash {restored.hash}.")
        self.say("An archive holds no password: `adjudica invite` gives a member a link.")
