"""A table as CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from annotation.tables import write_table
from scoring.display.table import Cell, Table
from scoring.figures.rows import Place, Row

_PARTS = ("", ", low", ", high", ", n", ", unit", ", interval for")
_UNITS = {"share": "proportion", "points": "percentage points"}


def write_csv(table: Table, path: Path, constants: Mapping[str, str]) -> None:
    """Unrounded, with a figure's interval, n, unit and target in columns of their own. `constants` end every line."""
    figures = [any(isinstance(line[n].content, Row) for line in table.lines) for n in range(len(table.columns))]
    header = [
        f"{column.title}{part}"
        for column, figure in zip(table.columns, figures, strict=True)
        for part in (_PARTS if figure else ("",))
    ]

    def spread(cell: Cell, figure: bool) -> Sequence[object]:
        if not isinstance(row := cell.content, Row):
            return (None,) * len(_PARTS) if figure else (row.name if isinstance(row, Place) else row,)
        numbers = [round(100 * x, 10) + 0 if x and row.unit == "points" else x for x in (row.value, row.low, row.high)]
        return *numbers, row.n, _UNITS.get(row.unit, row.unit), None if row.low is None else row.target

    lines = ([part for pair in zip(line, figures, strict=True) for part in spread(*pair)] for line in table.lines)
    write_table(path, [*header, *constants], ([*line, *constants.values()] for line in lines))
