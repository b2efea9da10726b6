"""JSON Lines, a JSON array of records, or one JSON value that holds a table."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from annotation.errors import Refusal
from annotation.tables.cells import Remarks
from annotation.tables.formats import Format, OutgoingTable
from annotation.tables.json_shapes import ONE_OBJECT_A_ROW, RowFinder, Steps
from annotation.tables.json_stream import JsonStream
from annotation.tables.reading import Hints, Record, RecordFile
from annotation.tables.source import Source

# A title such as "[draft]" opens with a bracket too; and JSON under a comment must not pass for CSV.
_OPENING = r"""[\s\ufeff]*((#|//).*+\s++)*+(\{\s*(["'}]|\w+\s*:|$)|\[\s*([\[{\]"]|\d+\s*,|$))"""


class JsonFile(RecordFile):
    def __init__(self, source: Source, hints: Hints, is_record: Callable[[Any], bool] = lambda _: False) -> None:
        """A lone object that `is_record` is one row, whatever lists it holds."""
        self._text, self._finder = source.text, RowFinder(source.name, hints)
        self._steps: Steps | None = None
        """Where the rows are, in a file that must be parsed whole."""
        with self._text.open(newline=None) as stream:
            self._is_array = JsonStream(stream, source.name).peek() == "["
            stream.seek(0)
            values = JsonStream(stream, source.name)
            first = list(islice(values.read_items(), 1) if self._is_array else islice(values.read_values(), 2))
        if self._is_array:
            self._steps = () if first and isinstance(first[0], list) else None
        elif len(first) == 1 and isinstance(document := first[0][1], dict) and not is_record(document):
            self._steps = self._finder.locate_rows(document)
        super().__init__(source.name, "record" if self._is_array or self._steps is not None else "line")
        self.notices += [*source.text.notices, *self._finder.notices]
        self.took_records = bool(self._steps)
        if (index := self._finder.index) in self.columns:
            counts = all(record[index].isdecimal() for _, record in self.read_records(Remarks()))
            self.counters, self.index = ({index}, None) if counts else (set(), index)

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        with self._text.open(newline=None) as stream:
            values = JsonStream(stream, self.name)
            records = enumerate(values.read_array(), 1) if self._is_array else values.read_values()
            if self._steps is not None:
                whole = [value for _, value in records]
                records = enumerate(self._finder.read_rows(whole if self._is_array else whole[0], self._steps), 1)
            for line, record in records:
                if not isinstance(record, dict):
                    raise Refusal(f"{self.where(line)}: this is not a JSON object. {ONE_OBJECT_A_ROW}")
                yield line, record


def _write(stream: BinaryIO, table: OutgoingTable) -> None:
    records = (_encode_record(dict(zip(table.columns, row, strict=True))) for row in table.rows())
    if table.extension == ".json":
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


FORMAT = Format((".jsonl", ".json"), JsonFile, _write, opening=_OPENING)
