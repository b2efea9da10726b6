"""Hands a file to its format's reader or writer."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.storage.outputs import write_output
from annotation.tables.formats import Format, OutgoingTable, list_extensions, list_formats
from annotation.tables.reading import Hints, TableFile
from annotation.tables.source import Source, find_source

_SAVE = "Save the table as CSV, JSON Lines or Excel (.xlsx)."
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old Excel (.xls) or a password-protected file. Save it as .xlsx, with no password.",
    rb"%PDF-": f"a PDF. {_SAVE}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"an image. {_SAVE}",
    rb"SQLite format 3\0": f"a SQLite database. {_SAVE}",
    rb"\{\\rtf": f"a rich-text document. {_SAVE}",
    rb"ARROW1\0|\xff\xff\xff\xff": f"an Arrow file. {_SAVE}",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b|(?s:.{257})ustar[\0 ][\0 0]": (
        "an archive that cannot be read directly. Unpack it first."
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": f"a web page or XML. {_SAVE}",
    rb"(\xef\xbb\xbf)?\s*```": "wrapped in a Markdown code fence. Remove the lines that start with ```.",
    rb"version https://git-lfs": Message(
        "a Git LFS pointer, not the data. ", Option("Run `git lfs pull`.", "Download the file itself.")
    ),
}


def read_table(
    path: Path,
    *,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    expected: Collection[str] = (),
) -> TableFile:
    """Opens a table of any format. A fault further down the file is refused while its rows are read."""
    source = find_source(path, name, encoding)
    return require_rows(find_format(source).read(source, Hints(frozenset(expected), sheet)), source)


def find_format(source: Source) -> Format:
    formats, start = list_formats(), source.read_start(512)
    for format in formats:
        if format.signature and re.match(format.signature, start):
            return format
    for signature, description in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise Refusal(f"{source.name} is ", description)
    opening = source.text.read_start(4096)
    fitting = [format for format in formats if format.opening is not None and re.match(format.opening, opening)]
    return next((format for format in fitting if format.opening), fitting[0])


def require_rows(table: TableFile | None, source: Source) -> TableFile:
    if table is None or next(table.rows(), None) is None:
        raise Refusal(f"{source.name} has no rows. A table needs column names and at least one row of data.")
    return table


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], *, exact: bool = False
) -> list[str]:
    """Writes the whole file or leaves `path` as it was, and returns notices. `exact` turns formula escaping off."""
    extension = path.suffix.lower()
    if not (format := next((format for format in list_formats() if extension in format.extensions), None)):
        known = ", ".join(list_extensions())
        raise Refusal(f"The file type of {path.name!r} is not known. End its name with one of {known}.")
    if repeated := [column for position, column in enumerate(columns) if column in columns[:position]]:
        raise Refusal(f"{path.name} would have two columns named {repeated[0]!r}. Rename one of them.")
    with write_output(path) as draft, draft.open("wb") as stream:
        format.write(stream, table := OutgoingTable(draft, extension, path.name, columns, rows, exact))
    return list(table.remarks.describe(lambda row: f"{path.name}, row {row}"))
