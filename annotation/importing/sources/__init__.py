"""Other tools' files. Each is recognised from its content, and becomes a table."""

from collections.abc import Collection
from pathlib import Path

from annotation.encoding import Undecodable
from annotation.errors import Refusal
from annotation.importing.sources.inspect_ai import InspectFile, find_json_log, find_zip_log
from annotation.importing.sources.label_studio import LabelStudioFile, is_task
from annotation.tables import TableFile
from annotation.tables.cells import Tally
from annotation.tables.files import find_format, require_rows
from annotation.tables.formats import json_records
from annotation.tables.reading import Hints
from annotation.tables.source import NAME_THE_ENCODING, Source, find_source


def open_table(
    path: Path,
    *,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    expected: Collection[str] = (),
) -> TableFile:
    """As `read_table`, which knows no tool."""
    source = find_source(path, name, encoding)
    try:
        return require_rows(_recognise(source, Hints(frozenset(expected), sheet)), source)
    except Undecodable as refusal:
        raise Refusal(refusal.message, " Or ", NAME_THE_ENCODING, ".") from refusal


def _recognise(source: Source, hints: Hints) -> TableFile | None:
    if zipped := find_zip_log(source):
        return InspectFile(source.name, zipped)
    if (format := find_format(source)) is not json_records.FORMAT:
        return format.read(source, hints)
    if log := find_json_log(source):
        return InspectFile(source.name, log)
    table = json_records.JsonFile(source, hints, is_task)
    first = next(table.read_records(Tally()), None)
    return LabelStudioFile(table) if first and is_task(first[1]) else table
