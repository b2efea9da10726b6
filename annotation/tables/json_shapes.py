"""Finds the rows in a JSON value that is a whole file: a list somewhere in it, or a data frame as pandas saves it."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from annotation.errors import Refusal
from annotation.matching import fold_name
from annotation.messages import Message, Option
from annotation.tables.names import check_columns
from annotation.tables.nested import follow_path, split_path
from annotation.tables.reading import Hints

ONE_OBJECT_A_ROW = 'Save one object for each row, such as {"item": "1", "label": "A"} (in pandas, orient="records").'
_DEEPEST_LIST, _LISTS_SHOWN = 4, 10

Rows = list[Any]
Steps = tuple[str, ...]


class RowFinder:
    def __init__(self, name: str, hints: Hints) -> None:
        self._name, self._hints = name, hints
        self.notices: list[str] = []
        self.index: str | None = None
        """The column that `read_rows` made of a frame's index."""

    def locate_rows(self, document: dict[str, Any]) -> Steps | None:
        """None if the object is itself the one record, as a line of JSON Lines is whatever lists it holds."""
        hints, is_line = self._hints, ".jsonl" in self._name.lower()
        if hints.records is not None:
            found, taken = follow_path(document, steps := tuple(split_path(hints.records)))
            if taken == len(steps) and isinstance(found, list | dict):
                return None if is_line else steps
        lists = dict(_find_lists(document))
        matches = {path: hints.count_matches({key for row in rows for key in row}) for path, rows in lists.items()}
        outer = {path: count for path, count in matches.items() if len(path) == 1}
        best, own = max(outer.values(), default=-1), hints.count_matches(document)
        if own > best and self._read_frame(document) is not None:
            return ()
        has_scalar = not all(isinstance(value, list | dict) for value in document.values())
        if not document or ((outer or has_scalar) and own >= best and (own or is_line or not lists)):
            return None
        if not lists:
            raise Refusal(f"{self._name} holds one JSON object, with no rows in a list of records. {ONE_OBJECT_A_ROW}")
        chosen = [path for path, count in outer.items() if count == best]
        if hints.records is not None or len(chosen) != 1 or (not best and any(matches.values())):
            raise self._refuse_lists(lists, matches)
        if others := [repr(other) for other in document if other != chosen[0][0]]:
            cause = f"{self._name}: read the records under {chosen[0][0]!r}, and not {', '.join(others[:10])}."
            remedy = Message(" To read another list, ", _name_records("PATH"), ".") if len(outer) > 1 else ""
            self.notices.append(Message(cause, remedy))
        return chosen[0]

    def _refuse_lists(self, lists: dict[Steps, Rows], matches: dict[Steps, int]) -> Refusal:
        ranked = sorted(lists, key=lambda path: (len(lists[path]) > 1, matches[path], len(lists[path])), reverse=True)
        described = "; ".join(
            f"{'.'.join(path)[:80]} ({len(lists[path]):,}, with {', '.join(list(lists[path][0])[:5])[:120]})"
            for path in ranked[:_LISTS_SHOWN]
        )
        cause = "holds several lists of records" if len(lists) > 1 else "holds its records further down"
        if (wanted := self._hints.records) is not None:
            cause = f"has no list of records at {wanted[:80]!r}"
        likeliest = _name_records(".".join(ranked[0]))
        return Refusal(f"{self._name} {cause}. It has: {described}. To pick the first, ", likeliest, ".")

    def read_rows(self, document: Any, steps: Sequence[str]) -> Rows:
        found: Any = follow_path(document, steps)[0]
        if isinstance(found, dict):
            rows = self._read_frame(found)
            return [found] if rows is None else rows
        return self._read_arrays(found) if found and isinstance(found[0], list) else list(found)

    def _read_arrays(self, rows: Rows, names: Rows | None = None) -> Rows:
        """Rows that are lists. Without `names`, the first is the header if it has an expected name."""
        if names is None and all(isinstance(cell, str) for cell in rows[0]) and self._hints.count_matches(rows[0]):
            names, rows = rows[0], rows[1:]
        columns = [f"column_{n + 1}" for n in range(len(rows[0]))] if names is None else list(map(str, names))
        check_columns(columns, self._name)
        for number, row in enumerate(rows, 1):
            if not isinstance(row, list) or len(row) != len(columns):
                where = f"{self._name}, record {number}"
                raise Refusal(f"{where}: this is not a list of {len(columns)} cells. {ONE_OBJECT_A_ROW}")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _read_frame(self, frame: dict[str, Any]) -> Rows | None:
        """The rows of the orientations `split`, `columns` and `index`, and of an object of equally long lists."""
        values, names, data = list(frame.values()), frame.get("columns"), frame.get("data")
        if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
            rows, keys = self._read_arrays(data, names), frame.get("index")
            return self._add_index(keys, rows) if isinstance(keys, list) and len(keys) == len(rows) else rows
        if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            is_flat = any(not any(isinstance(cell, dict | list) for cell in column) for column in values)
            return self._read_arrays(list(map(list, zip(*values, strict=True))), list(frame)) if is_flat else None
        if not values or not all(isinstance(value, dict) for value in values):
            return None
        inner = list(dict.fromkeys(key for value in values for key in value))
        if len(inner) * len(values) >= 2 * sum(map(len, values)):
            return None  # its parts have too little in common to be rows or columns
        outside, inside = self._rank_names(list(frame)), self._rank_names(inner)
        if (len(values) == 1 or outside[:2] == inside[:2] == (0, True)) and any(_find_lists(frame)):
            return None
        if outside < inside:
            return self._add_index(list(frame), values)
        return self._add_index(inner, [{name: column.get(key) for name, column in frame.items()} for key in inner])

    def _rank_names(self, names: list[str]) -> tuple[int, bool, bool]:
        """How much they look like the names of columns, and not of rows. A tie goes to pandas' default."""
        numbered = all(any(map(str.isdecimal, name)) for name in names)
        return self._hints.count_matches(names), not all(map(str.isdecimal, names)), not numbered

    def _add_index(self, keys: Rows, rows: Rows) -> Rows:
        taken, self.index = {fold_name(key) for row in rows for key in row}, "index"
        while self.index in taken:
            self.index = f"outer_{self.index}"
        return [{self.index: str(key)} | row for key, row in zip(keys, rows, strict=True)]


def _name_records(path: str) -> Option:
    return Option(f"give --records {shlex.quote(path)}", f"type {path} under “List of records”")


def _find_lists(value: dict[str, Any], path: Steps = ()) -> Iterator[tuple[Steps, Rows]]:
    for key, inner in value.items():
        if inner and isinstance(inner, list) and all(isinstance(record, dict) for record in inner):
            yield (*path, key), inner
        elif isinstance(inner, dict) and len(path) < _DEEPEST_LIST:
            yield from _find_lists(inner, (*path, key))
