from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from annotation import command
from annotation.jobs.progress import show_progress
from annotation.studies import find_study
from annotation.text import count_of
from scoring.exports import FORMATS, ExportOptions, export_study


class Command(command.Command):
    help = "Write a submission folder, or a wide or long table. A table's extension picks its file type."
    example = "adjudica export triage --format submission --labels final,gpt --output submission"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("--format", required=True, choices=FORMATS)
        add("--output", required=True, type=Path, metavar="PATH", help="a folder, or a .csv .tsv .jsonl .xlsx .parquet")
        add("--labels", type=command.comma_list, metavar="SOURCE,...", help="in order of precedence (default: final)")
        add("--round", default="", help="only the responses drawn in this round")
        add("--split", default="", help="only this split")
        add("--attributes", type=command.comma_list, metavar="NAME,...", help="add these to a table as columns")
        add(
            "--finals",
            action="store_true",
            help="a long table has every final label and its origin, not only decisions",
        )
        add("--no-answer-as", default="", metavar="LABEL", help="what a submission holds in place of NO_ANSWER")
        add("--pseudonyms", action="store_true", help="replace coders' names")
        add("--no-text", dest="text", action="store_false", help="leave out prompts, responses and notes")
        add("--codebook-version", type=command.positive, metavar="N", help="the labels given under an earlier codebook")

    def handle(self, *, study: str, format: str, output: Path, **options: Any) -> None:
        chosen = ExportOptions(**{field.name: options[field.name] for field in fields(ExportOptions)})
        with show_progress(self.stderr, "Reading labels") as progress:
            written = export_study(find_study(study), format, output, chosen, progress=progress)
        for notice in written.notices:
            self.warn(notice)
        self.say(f"Wrote {count_of(written.rows, 'row')} to:")
        for path in written.paths:
            self.say(f"  {path}")
