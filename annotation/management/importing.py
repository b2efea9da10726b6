"""What the commands that read files share: the importer's flags, and its summary in the terminal."""

from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from collections.abc import Iterator
from pathlib import Path

from annotation import command
from annotation.importing.findings import ImportSummary, describe_counts
from annotation.importing.options import ROLES, NamedFile
from annotation.text import count_of

FILE_TYPES = "CSV, JSON, Excel, Parquet, or a job folder or its zip"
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


def add_import_flags(parser: ArgumentParser | _ArgumentGroup) -> None:
    """For `read_flags`."""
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


def name_paths(paths: list[Path]) -> list[NamedFile]:
    names = [path.name for path in paths]
    return [(path, path.name if path.name and names.count(path.name) == 1 else str(path)) for path in paths]


def describe_import(summary: ImportSummary) -> Iterator[str]:
    for file in summary.files:
        yield f"{file.name}: {count_of(file.rows, 'row')}"
        lines = file.roles | ({"attributes": ", ".join(file.attributes)} if file.attributes else {})
        for role, origin in lines.items():
            yield f"  {role:<{max(map(len, lines))}}  {origin}"
    yield from describe_counts(summary.counts)
    yield from (f"Note: {notice}" for notice in summary.notices)
