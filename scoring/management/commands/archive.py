from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.jobs.progress import show_progress
from annotation.protection import protecting
from annotation.storage.outputs import write_output
from annotation.studies import find_study, log_event
from scoring.archive import write_archive


class Command(command.Command):
    help = "Write a whole study, with its text and history but no secret, to one file."
    example = "adjudica archive triage --output triage.adjudica"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("--output", required=True, type=Path, metavar="FILE")

    def handle(self, *, study: str, output: Path, **options: Any) -> None:
        found = find_study(study)
        with (
            protecting(found, "archive"),
            write_output(output, private=True) as draft,
            draft.open("wb") as file,
            show_progress(self.stderr, "Archiving") as progress,
        ):
            digest = write_archive(found, file, progress)
        log_event(found, None, "exported", f"archive {digest}")
        self.say(f"Wrote {output}. The study's hash is {digest}.")
