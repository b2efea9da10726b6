from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.importing.importer import import_files
from annotation.importing.options import read_flags
from annotation.jobs.progress import show_progress
from annotation.management.importing import FILE_TYPES, add_import_flags, describe_import, name_paths
from annotation.studies import find_study


class Command(command.Command):
    help = "Load items, responses and labels from tables. Either everything is stored, or nothing."
    example = """
adjudica import triage prompts.jsonl
adjudica import triage answers.csv --set system=alpha --column response=reply --coder first=label_1 --dry-run
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=FILE_TYPES)
        add_import_flags(parser)
        parser.add_argument("--dry-run", action="store_true", help="show what would change, and store nothing")

    def handle(self, *, study: str, files: list[Path], dry_run: bool, **given: Any) -> None:
        options = read_flags(given, "--{}")
        with show_progress(self.stderr, "Reading") as progress:
            summary = import_files(find_study(study), name_paths(files), options, dry_run=dry_run, progress=progress)
        for line in describe_import(summary):
            self.say(line)
        if dry_run:
            self.say("This was a dry run: nothing was stored.")
        else:
            self.say(f"Imported into {study}." if summary.changes else "Nothing changed: the study has all of this.")
