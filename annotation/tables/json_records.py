"""Reads JSON Lines, a JSON array of records, or an object that holds such an array."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import make_cells, repair_text
from annotation.tables.header import count_matches
from annotation.tables.json_stream import JsonStream
from annotation.tables.names import check_columns, strip_name
from annotation.tables.table import Row, Table, Tally
from annotation.tables.text import Text

_REMEDY = 'Save one object for each row, such as {"item": "1", "label": "A"} (in pandas, orient="records").'


def is_task(record: dict[str, Any]) -> bool:
    """Whether Label Studio wrote this record."""
    lists = [works for key in ("annotations", "predictions") if isinstance(works := record.get(key), list)]
    works = [work for works in lists for work in works]
    has_results = any(isinstance(work, dict) and "result" in work for work in works)
    return isinstance(record.get("data"), dict) and (has_results or len(lists) == 2 or (bool(lists) and not works))


class JsonRecords(Table):
    def __init__(self, text: Text, expected: Collection[str]) -> None:
        super().__init__(text.source.name)
        self._text = text
        self.notices += text.notices
        self._list_key: str | None = None
        with text.open(newline=None) as stream:
            values = JsonStream(stream, self.name)
            self._is_array = values.peek() == "["
            first = [] if self._is_array else [value for _, value in islice(values.read_values(), 2)]
        if len(first) == 1 and isinstance(first[0], dict) and not is_task(first[0]):
            self._list_key = self._find_list(first[0], expected)
        if self._is_array or self._list_key is not None:
            self.unit = "record"
        self._keys = self._collect_keys()

    def _find_list(self, document: dict[str, Any], expected: Collection[str]) -> str | None:
        """The key of the records in a lone object, or None if that object is itself the one record."""
        lists = {
            key: count_matches({name for record in value for name in record}, expected)
            for key, value in document.items()
            if value and isinstance(value, list) and all(isinstance(record, dict) for record in value)
        }
        best, own = max(lists.values(), default=0), count_matches(document, expected)
        nested = [isinstance(value, list | dict) for value in document.values()]
        if not lists and nested and all(nested):
            raise Refusal(f"{self.name} holds one JSON object, with no rows in a list of records. {_REMEDY}")
        # One line of JSON Lines may hold a list too: a prompt's chat messages, say.
        if not lists or own > best or (own == best and (own or ".jsonl" in self.name.lower())):
            return None
        chosen = [key for key, matches in lists.items() if matches == best]
        if len(chosen) > 1:
            names = ", ".join(map(repr, chosen[:10]))
            raise Refusal(f"{self.name} holds several lists of records ({names}). Save each in a file of its own.")
        if others := [repr(key) for key in document if key != chosen[0]]:
            self.notices.append(f"{self.name}: read the records under {chosen[0]!r}, and not {', '.join(others[:10])}.")
        return chosen[0]

    def _collect_keys(self) -> list[str]:
        keys: dict[str, None] = {}
        for line, record in self.parse():
            if not record.keys() <= keys.keys():
                added = list(enumerate((key for key in record if key not in keys), len(keys) + 1))
                keys.update(dict.fromkeys(record))
                self.columns += [repair_text(strip_name(key)) or f"column_{number}" for number, key in added]
                # Checked as it grows, to name the line; with very many keys that would take too long.
                if not 200 < len(keys) <= limits.MAX_COLUMNS:
                    check_columns(self.columns, self.where(line))
        check_columns(self.columns, self.name)
        return list(keys)

    def parse(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self._text.open(newline=None) as stream:
            values = JsonStream(stream, self.name)
            records = enumerate(values.read_array(), 1) if self._is_array else values.read_values()
            if self._list_key is not None:
                records = enumerate(next(records)[1][self._list_key], 1)
            for line, record in records:
                if not isinstance(record, dict):
                    raise Refusal(f"{self.where(line)}: this is not a JSON object. {_REMEDY}")
                yield line, record

    def _read(self, tally: Tally) -> Iterator[Row]:
        for line, record in self.parse():
            if record:
                yield line, make_cells([record.get(key) for key in self._keys], self, line, tally)
