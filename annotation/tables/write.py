"""Writes a table in the format that the file's extension names."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from annotation.errors import Refusal
from annotation.storage.outputs import open_spool, write_output
from annotation.tables.cells import repair_surrogates
from annotation.tables.parquet import write_parquet
from annotation.tables.table import Tally
from annotation.tables.values import simplify_value, spell_value
from annotation.tables.write_delimited import REPLACED, write_delimited

EXTENSIONS = (".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet")


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], *, exact: bool = False
) -> list[str]:
    """Writes the whole file or leaves `path` as it was, and returns notices. `exact` turns formula escaping off."""
    extension = path.suffix.lower()
    if extension not in EXTENSIONS:
        raise Refusal(f"The file type of {path.name!r} is not known. End its name with one of {', '.join(EXTENSIONS)}.")
    if repeated := [column for position, column in enumerate(columns) if column in columns[:position]]:
        raise Refusal(f"{path.name} would have two columns named {repeated[0]!r}. Rename one of them.")
    tally = Tally()
    values = ([simplify_value(value) for _, value in zip(columns, row, strict=True)] for row in rows)
    with write_output(path) as draft, draft.open("wb") as stream:
        if extension in (".json", ".jsonl"):
            _write_json(stream, columns, values, array=extension == ".json")
        elif extension == ".xlsx":
            from annotation.tables.write_xlsx import write_xlsx  # openpyxl is slow to import

            with open_spool(draft) as spool:
                write_xlsx(stream, spool, path.name, columns, _flatten(values, tally))
        elif extension == ".parquet":
            with open_spool(draft) as spool:
                write_parquet(stream, spool, path.name, columns, _flatten(values, tally))
        else:
            write_delimited(stream, columns, rows, tally, "\t" if extension == ".tsv" else ",", exact)
    return list(tally.describe(lambda row: f"{path.name}, row {row}"))


def _flatten(rows: Iterable[list[Any]], tally: Tally) -> Iterator[list[Any]]:
    """Nested values become JSON text, and all text becomes fit for UTF-8. The header counts as row 1."""
    for number, row in enumerate(rows, 2):
        flat = [spell_value(value) if isinstance(value, list | dict) else value for value in row]
        repaired = [repair_surrogates(value) if isinstance(value, str) else value for value in flat]
        if repaired != flat:
            tally.add(REPLACED, number)
        yield repaired


def _write_json(stream: BinaryIO, columns: Sequence[str], rows: Iterable[list[Any]], *, array: bool) -> None:
    records = (_encode_record(dict(zip(columns, row, strict=True))) for row in rows)
    if array:
        stream.write(b"[")
        stream.writelines((b",\n" if index else b"\n") + record for index, record in enumerate(records))
        stream.write(b"\n]\n")
    else:
        stream.writelines(record + b"\n" for record in records)


def _encode_record(record: dict[str, Any]) -> bytes:
    text = json.dumps(record, ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # some readers split lines at these
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does
