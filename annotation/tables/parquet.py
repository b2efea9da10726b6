"""Reads and writes Parquet, through the optional pyarrow."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, BinaryIO

from annotation.errors import Refusal
from annotation.tables.cells import make_cells, repair_text
from annotation.tables.names import check_columns, strip_name
from annotation.tables.source import CHUNK, Source, check_unpacked_size
from annotation.tables.table import Row, Table, Tally
from annotation.tables.values import spell_value

_BATCH_ROWS = 2000
_PANDAS_INDEX = "__index_level_0__"


def _import_arrow(name: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise Refusal(f"{name}: Parquet needs pyarrow. Run `pip install pyarrow`, or use CSV or JSON Lines.") from error
    return pyarrow


class Parquet(Table):
    def __init__(self, source: Source) -> None:
        super().__init__(source.name, "row")
        self._source = source
        with self._open() as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked_size(sum(group.total_byte_size for group in groups), source.size, self.name)
            self._keys = [f.name for f in file.schema_arrow if (f.name, str(f.type)) != (_PANDAS_INDEX, "int64")]
            self._ranges = _find_ranges(file)
        self._keys += self._ranges
        self.columns = [repair_text(strip_name(key)) or f"column_{n}" for n, key in enumerate(self._keys, 1)]
        check_columns(self.columns, self.name)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        arrow = _import_arrow(self.name)
        with self._source.open() as stream:
            try:
                yield arrow.parquet.ParquetFile(stream, buffer_size=CHUNK, pre_buffer=False)
            except (
                arrow.ArrowException,
                OSError,
                ValueError,
                OverflowError,
                KeyError,
                TypeError,
                AttributeError,
            ) as error:
                raise Refusal(f"{self.name} is a damaged or cut-off Parquet file. Copy or save it again.") from error

    def _read(self, tally: Tally) -> Iterator[Row]:
        with self._open() as file:
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            for row, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
                record |= {key: start + step * (row - 1) for key, (start, step) in self._ranges.items()}
                yield row, make_cells([record[key] for key in self._keys], self, row, tally)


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


def write_parquet(
    stream: BinaryIO, spool: IO[bytes], name: str, columns: Sequence[str], rows: Iterable[list[Any]]
) -> None:
    arrow = _import_arrow(name)
    kinds: list[set[type]] = [set() for _ in columns]
    remaining, batches = iter(rows), 0
    # A column's type is known only after its last row, so the rows wait on disk.
    while batch := list(zip(*islice(remaining, _BATCH_ROWS), strict=True)):
        for seen, values in zip(kinds, batch, strict=True):
            seen.update(_classify(value) for value in values if value is not None)
        pickle.dump(batch, spool)
        batches += 1
    types = [_choose_type(seen) for seen in kinds]
    schema = arrow.schema(list(zip(columns, types, strict=True)))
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
