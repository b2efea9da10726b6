from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.accounts.members import find_user
from annotation.errors import Refusal
from annotation.models import Study
from annotation.protection import protecting
from annotation.storage.outputs import write_output
from annotation.studies import find_study
from annotation.text import count_of
from annotation.workbooks.download import OFFLINE_HOLD, USUAL_SIZE, make_workbook
from annotation.workbooks.upload import load_workbook


class Command(command.Command):
    help = "Write a blinded Excel workbook for one coder, or load one that has come back."
    example = "adjudica workbook triage --for coder1 --output coder1.xlsx\nadjudica workbook triage --load coder1.xlsx"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        action = parser.add_mutually_exclusive_group(required=True)
        action.add_argument("--for", dest="coder", metavar="USER", help="the member who will code it")
        action.add_argument("--load", type=Path, metavar="FILE", help="a filled-in workbook, as .xlsx or CSV")
        parser.add_argument("--output", type=Path, metavar="FILE", help="a new .xlsx file")
        parser.add_argument("--size", type=command.positive, metavar="N", help=f"responses (default {USUAL_SIZE})")
        parser.add_argument("--replace", action="store_true", help="let the file replace stored answers that differ")

    def handle(self, *, study: str, load: Path | None, output: Path | None, replace: bool, **options: Any) -> None:
        if load and not output and not options["size"]:
            summary = load_workbook(find_study(study), load, replace=replace)
            self.say(summary.headline)
            for warning in summary.warnings:
                self.warn(warning)
        elif output and not load and not replace:
            self._write(find_study(study), options["coder"], output, options["size"] or USUAL_SIZE)
        else:
            raise Refusal("Give either --for USER --output FILE [--size N], or --load FILE [--replace].")

    def _write(self, study: Study, coder: str, output: Path, size: int) -> None:
        if not (member := study.members.filter(user=find_user(coder)).first()):
            raise Refusal(f"{coder} is not a member of {study.name}. Add them with `adjudica invite`.")
        if output.suffix.lower() != ".xlsx":
            raise Refusal(f"A workbook is an Excel file. End the name {output.name!r} with .xlsx.")
        with protecting(study, "workbook"), write_output(output) as draft:  # a bad path must hold no slot
            book = make_workbook(member, size)
            draft.write_bytes(book.content)
        written = count_of(book.count, study.codebook.subject)
        self.say(f"Wrote {written} to {output}, held for {coder} for {OFFLINE_HOLD.days} days.")
        self.say(f"When it comes back: adjudica workbook {study.name} --load FILE")
