from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from annotation import command
from annotation.importing.findings import ImportSummary, describe_counts
from annotation.importing.importer import import_files
from annotation.importing.options import ROLES, read_flags
from annotation.jobs.progress import show_progress
from annotation.studies import find_study
from annotation.text import count_of

_ROLES = f"{', '.join(ROLES)}, or a panel's attribute; for pairs, system_a, response_a, system_b, response_b"
_PAIRS = {
    "column": ("ROLE=COL[+COL]", f"read a role from a column or a path such as output.text; roles: {_ROLES}"),
    "set": ("ROLE=VALUE", "give every row this value"),
    "coder": ("NAME=COL", "a column of one person's labels"),
    "mapper": ("NAME=COL", "a column of one model's labels"),
    "swapped": ("NAME=COL", "that mapper's verdicts on pairs when shown side B first; A still means system_a"),
    "across": ("system|item=COL,...", "a wide file: each column is one system's responses, or one item's labels"),
    "label": ("SPELLING=CODE", "read this spelling as that label"),
}


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ArgumentTypeError(f"{text!r} needs a name, then =, then a value")
    return name.strip(), value.strip()


class Command(command.Command):
    help = "Load items, responses and labels from tables. Either everything is stored, or nothing."
    example = """
adjudica import triage prompts.jsonl
adjudica import triage answers.csv --set system=alpha --column response=reply --coder first=label_1 --dry-run
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument(
            "files", nargs="+", type=Path, metavar="FILE", help="CSV, JSON, Excel, Parquet, or a job folder or its zip"
        )
        for option, (metavar, help) in _PAIRS.items():
            parser.add_argument(f"--{option}", action="append", default=[], type=_pair, metavar=metavar, help=help)
        parser.add_argument("--final", metavar="COL", help="a column of final labels, recorded as decisions")
        parser.add_argument("--attribute", action="append", default=[], metavar="COL", help="do not recognise its name")
        parser.add_argument("--round", metavar="ROUND", help="count the coders' ratings toward this round")
        parser.add_argument("--random-sample", action="store_true", help="people coded a random sample drawn elsewhere")
        parser.add_argument("--strata", type=command.comma_list, default=[], metavar="ATTRIBUTE,...", help="its strata")
        parser.add_argument("--sheet", metavar="NAME", help="the sheet to read from a workbook")
        parser.add_argument("--encoding", metavar="NAME", help="of text that is not Unicode or Windows-1252")
        parser.add_argument("--records", metavar="PATH", help="the list that holds the rows, such as results.results")
        parser.add_argument("--missing", action="append", metavar="TEXT", help="read this word as empty, such as NA")
        parser.add_argument("--reasoning-apart", action="store_true", help="keep a leading <think> block from raters")
        parser.add_argument("--verbatim", action="store_true", help="keep a text that spells chat messages as text")
        parser.add_argument("--blinding", choices=["blind", "open"], help="record whether the coders were blinded")
        parser.add_argument("--empty-is-no-answer", action="store_true", help="a blank response is a failed generation")
        parser.add_argument("--dry-run", action="store_true", help="show what would change, and store nothing")

    def handle(self, *, study: str, files: list[Path], dry_run: bool, **given: Any) -> None:
        options = read_flags(given, "--{}")
        names = [path.name for path in files]
        named = [(path, path.name if path.name and names.count(path.name) == 1 else str(path)) for path in files]
        with show_progress(self.stderr, "Reading") as progress:
            summary = import_files(find_study(study), named, options, dry_run=dry_run, progress=progress)
        self._report(summary)
        if dry_run:
            self.say("This was a dry run: nothing was stored.")
        else:
            self.say(f"Imported into {study}." if summary.changes else "Nothing changed: the study has all of this.")

    def _report(self, summary: ImportSummary) -> None:
        for file in summary.files:
            self.say(f"{file.name}: {count_of(file.rows, 'row')}")
            lines = file.roles | ({"attributes": ", ".join(file.attributes)} if file.attributes else {})
            for role, origin in lines.items():
                self.say(f"  {role:<{max(map(len, lines))}}  {origin}")
        for line in describe_counts(summary.counts):
            self.say(line)
        for notice in summary.notices:
            self.say(f"Note: {notice}")
