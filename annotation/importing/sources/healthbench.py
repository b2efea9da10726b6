"""Reads HealthBench's `*_allresults.json`, a graded response a row. The file is large, so it is never parsed whole."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from annotation.errors import Refusal
from annotation.importing.options import GRADED
from annotation.tables.cells import Remarks
from annotation.tables.json_stream import JsonStream
from annotation.tables.reading import Record, RecordFile
from annotation.tables.source import Source

_PATH = ("metadata", "example_level_metadata")


class HealthBenchResults(RecordFile):
    def __init__(self, source: Source) -> None:
        self._source = source
        super().__init__(source.name, "record")
        self.notices += source.text.notices

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        seen: Counter[str] = Counter()
        for line, record in enumerate(_read_results(self._source), 1):
            if not isinstance(record, dict):
                raise Refusal(f"{self.where(line)}: this is not a JSON object. Save the results again.")
            # A run with repeats lists each example several times. The first reading finds that out.
            seen[key := str(record.get("prompt_id"))] += 1
            numbered = "prompt_id" in record and (seen[key] > 1 or "repeat" in self.columns)
            yield line, ({"repeat": seen[key]} if numbered else {}) | record


def open_results(source: Source) -> HealthBenchResults | None:
    first = None
    with suppress(Refusal):  # reported by whichever reader takes the file
        first = next(_read_results(source), None)
    return HealthBenchResults(source) if isinstance(first, dict) and GRADED in first else None


def _read_results(source: Source) -> Iterator[Any]:
    with source.text.open(newline=None) as stream:
        values = JsonStream(stream, source.name)
        if values.peek() != "{":
            return
        yield from values.read_items_at(_PATH)
        if values.peek():
            raise Refusal(f"{source.name}, line {values.line}: more follows the results. Keep one run a file.")
