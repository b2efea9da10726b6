"""JSON Lines, a JSON array of records, or an object that holds such an array."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from annotation.errors import Refusal
from annotation.tables.cells import Remarks
from annotation.tables.formats import Format, OutgoingTable
from annotation.tables.json_stream import JsonStream
from annotation.tables.reading import Hints, Record, RecordFile
from annotation.tables.source import Source

# A title such as "[draft]" opens with a bracket too; and JSON under a comment must not pass for CSV.
_OPENING = r"""[\s\ufeff]*((#|//).*+\s++)*+(\{\s*(["'}]|\w+\s*:|$)|\[\s*([\[{\]"]|\d+\s*,|$))"""
_REMEDY = 'Save one object for each row, such as {"item": "1", "label": "A"} (in pandas, orient="records").'


class JsonFile(RecordFile):
    def __init__(self, source: Source, hints: Hints, is_record: Callable[[Any], bool] = lambda _: False) -> None:
        """A lone object that `is_record` is one row, whatever lists it holds."""
        self._text, self._list_key, notices = source.text, None, source.text.notices
        with self._text.open(newline=None) as stream:
            self._is_array = JsonStream(stream, source.name).peek() == "["
            stream.seek(0)
            first = [] if self._is_array else list(islice(JsonStream(stream, source.name).read_values(), 2))
        if len(first) == 1 and isinstance(document := first[0][1], dict) and not is_record(document):
            self._list_key = key = _find_list(document, source.name, hints)
            if key is not None and (others := [repr(other) for other in document if other != key]):
                notices = [
                    *notices,
                    f"{source.name}: read the records under {key!r}, and not {', '.join(others[:10])}.",
                ]
        super().__init__(source.name, "record" if self._is_array or self._list_key is not None else "line")
        self.notices += notices

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        with self._text.open(newline=None) as stream:
            values = JsonStream(stream, self.name)
            records = enumerate(values.read_array(), 1) if self._is_array else values.read_values()
            if self._list_key is not None:
                records = enumerate(next(records)[1][self._list_key], 1)
            for line, record in records:
                if not isinstance(record, dict):
                    raise Refusal(f"{self.where(line)}: this is not a JSON object. {_REMEDY}")
                yield line, record


def _find_list(document: dict[str, Any], name: str, hints: Hints) -> str | None:
    """The key of the records in a lone object, or None if that object is itself the one record."""
    lists = {
        key: hints.count_matches({column for record in value for column in record})
        for key, value in document.items()
        if value and isinstance(value, list) and all(isinstance(record, dict) for record in value)
    }
    best, own = max(lists.values(), default=0), hints.count_matches(document)
    nested = [isinstance(value, list | dict) for value in document.values()]
    if not lists and nested and all(nested):
        raise Refusal(f"{name} holds one JSON object, with no rows in a list of records. {_REMEDY}")
    # One line of JSON Lines may hold a list too: a prompt's chat messages, say.
    if not lists or own > best or (own == best and (own or ".jsonl" in name.lower())):
        return None
    chosen = [key for key, matches in lists.items() if matches == best]
    if len(chosen) > 1:
        keys = ", ".join(map(repr, chosen[:10]))
        raise Refusal(f"{name} holds several lists of records ({keys}). Save each in a file of its own.")
    return chosen[0]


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
