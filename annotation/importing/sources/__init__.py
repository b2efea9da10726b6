"""Other tools' files. Each is recognised from its content, and becomes a table."""

from collections.abc import Collection

from annotation.encoding import Undecodable
from annotation.errors import Refusal
from annotation.importing.options import ImportOptions, NamedFile, expect_names
from annotation.importing.sources.healthbench import open_results
from annotation.importing.sources.inspect_ai import open_json_log, open_zip_log
from annotation.importing.sources.label_studio import LabelStudioFile, is_task
from annotation.matching import is_whole_number
from annotation.tables import TableFile
from annotation.tables.cells import Remarks
from annotation.tables.files import find_format, require_rows
from annotation.tables.formats import json_records
from annotation.tables.reading import Hints
from annotation.tables.source import NAME_THE_ENCODING, Source, find_source


def open_table(file: NamedFile, options: ImportOptions, expected: Collection[str] = ()) -> TableFile:
    """As `read_table`, which knows no tool."""
    source = find_source(*file, options.encoding)
    hints = Hints(frozenset(expected or expect_names(options)), options.sheet, options.records)
    try:
        table = require_rows(_recognise(source, hints), source)
    except Undecodable as refusal:
        raise Refusal(refusal.message, " Or ", NAME_THE_ENCODING, ".") from refusal
    words = {word.strip() for word in options.missing}
    # pandas writes -99 as -99.0 in a column with a blank in it.
    table.missing = frozenset(words | {f"{word}.0" for word in words if is_whole_number(word)})
    return table


def _recognise(source: Source, hints: Hints) -> TableFile | None:
    if log := open_zip_log(source):
        return log
    if (format := find_format(source)) is not json_records.FORMAT:
        return format.read(source, hints)
    if hints.records is None and (results := open_results(source)):
        return results
    if log := open_json_log(source):
        return log
    table = json_records.JsonFile(source, hints, is_task)
    first = next(table.read_records(Remarks()), None)
    return LabelStudioFile(table) if first and is_task(first[1]) else table
