from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.lifecycle import set_frozen
from annotation.studies import find_study


class Command(command.Command):
    help = "Freeze a study for publication: it can be read and exported, but not changed."
    example = "adjudica freeze triage"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("--undo", action="store_true", help="unfreeze it")

    def handle(self, *, study: str, undo: bool, **options: Any) -> None:
        set_frozen(find_study(study), not undo)
        self.say(f"{study} is {'open' if undo else 'frozen'}.")
