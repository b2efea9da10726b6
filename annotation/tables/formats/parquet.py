"""Parquet, through the optional pyarrow."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

from annotation.errors import Refusal
from annotation.messages import Option
from annotation.storage.outputs import open_spool
from annotation.tables.cells import Remarks, spell_value
from annotation.tables.formats import Format, OutgoingTable
from annotation.tables.reading import Hints, Record, RecordFile
from annotation.tables.source import CHUNK, Source, check_unpacked_size

_BATCH_ROWS = 2000
_PANDAS_INDEX = "__index_level_0__"
_DAMAGE = (OSError, ValueError, OverflowError, KeyError, TypeError, AttributeError)


def _import_arrow(name: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        install = Option("Run `pip install pyarrow`", "Ask the server’s operator to install it")
        raise Refusal(f"{name}: Parquet needs pyarrow. ", install, ", or use CSV or JSON Lines.") from error
    return pyarrow


class ParquetFile(RecordFile):
    def __init__(self, source: Source, hints: Hints) -> None:
        self._source = source
        with self._open() as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked_size(sum(group.total_byte_size for group in groups), source.size, source.name)
            keys = [f.name for f in file.schema_arrow if (f.name, str(f.type)) != (_PANDAS_INDEX, "int64")]
            self._ranges = _find_ranges(file)
        super().__init__(source.name, "row", [*keys, *self._ranges])

    @contextmanager
    def _open(self) -> Iterator[Any]:
        arrow = _import_arrow(name := self._source.name)
        with self._source.open() as stream:
            try:
                yield arrow.parquet.ParquetFile(stream, buffer_size=CHUNK, pre_buffer=False)
            except (arrow.ArrowException, *_DAMAGE) as error:
                raise Refusal(f"{name} is a damaged or cut-off Parquet file. Copy or save it again.") from error

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        with self._open() as file:
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            for row, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
                yield row, record | {key: start + step * (row - 1) for key, (start, step) in self._ranges.items()}


def _find_ranges(file: Any) -> dict[str, tuple[int, int]]:
    """pandas saves a named index such as 1, 2, 3 as its start and step, and not as a column."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return {
        str(index["name"]): (index["start"], index["step"])
        for index in indexes
        if isinstance(index, dict)
        and index["name"] not in (None, *file.schema_arrow.names)
        # A file that was filtered by another tool keeps the old range.
        and len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows
    }


def _write(stream: BinaryIO, table: OutgoingTable) -> None:
    arrow = _import_arrow(table.name)
    kinds: list[set[type]] = [set() for _ in table.columns]
    rows, batches = table.flat_rows(), 0
    # A column's type is known only after its last row, so the rows wait on disk.
    with open_spool(table.draft) as spool:
        while batch := list(zip(*islice(rows, _BATCH_ROWS), strict=True)):
            for seen, values in zip(kinds, batch, strict=True):
                seen.update(_classify(value) for value in values if value is not None)
            pickle.dump(batch, spool)
            batches += 1
        types = [_choose_type(seen) for seen in kinds]
        schema = arrow.schema(list(zip(table.columns, types, strict=True)))
        spool.seek(0)
        with arrow.parquet.ParquetWriter(stream, schema) as writer:
            for _ in range(batches):
                arrays = [
                    [value if value is None or kind != "string" else spell_value(value) for value in values]
                    for kind, values in zip(types, pickle.load(spool), strict=True)
                ]
                writer.write_table(arrow.table(arrays, schema=schema))


def _classify(value: object) -> type:
    """Whole numbers too long for a float count as text, so that no digit is lost."""
    return str if isinstance(value, int) and abs(value) > 2**53 else type(value)


def _choose_type(seen: set[type]) -> str:
    if seen == {bool}:
        return "bool"
    if seen == {int}:
        return "int64"
    return "double" if seen and seen <= {int, float} else "string"


FORMAT = Format((".parquet",), ParquetFile, _write, signature=rb"PAR1\x15")
