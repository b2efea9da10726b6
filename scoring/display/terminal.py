"""Tables and text for a terminal, and the plain listing of any rows. Users' text is never read as markup."""

import io
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import rich.table
from rich.console import Console
from rich.text import Text

from annotation.text import count_of, printable
from scoring.display.table import Cell, Table, write_content, write_figure, write_interval
from scoring.figures.differences import ABRIDGED
from scoring.figures.rows import POOLED, Place, Results, Row


@dataclass(frozen=True)
class Styled:
    text: str
    style: str = "bold"


Block = str | Styled | Table
"""A line or a table. The empty string is a blank line."""


def render(blocks: Iterable[Block], *, styled: bool = False, width: int = 80, wrap: bool = True) -> str:
    """Without `wrap`, long lines stay whole, so that a command in one can be copied."""
    width = min(max(shutil.get_terminal_size().columns, width), 100) if styled else width
    output = io.StringIO()
    console = Console(file=output, width=width, force_terminal=styled, color_system="standard" if styled else None)
    for block in blocks:
        if isinstance(block, Table):
            console.print(_build_table(block, width))
        else:
            console.print(
                _make_text(block) if isinstance(block, str) else _make_text(**vars(block)), soft_wrap=not wrap
            )
    return "\n".join(line.rstrip() for line in output.getvalue().split("\n"))


def _make_text(text: str, style: str = "") -> Text:
    """A line break in a system's name must not start a line of its own."""
    return Text(printable(text).replace("\n", "\\n").replace("\t", "\\t"), style)


def _build_table(table: Table, width: int) -> rich.table.Table:
    """A `wide` table fills the line, a `stacked` one has intervals under their values, and notes go under a name."""
    wide = table.style in ("wide", "stacked")
    built = rich.table.Table(box=None, pad_edge=False, header_style="underline", width=width if wide else None)
    for index, column in enumerate(table.columns):
        number = column.style == "number"
        built.add_column(
            _make_text(column.title),
            justify="right" if number else "left",
            overflow="fold",
            no_wrap=number and table.style != "matrix",
            ratio=1 if wide and not index else None,
            width=column.width,
        )

    def write(cell: Cell) -> Text:
        value, interval = write_content(cell.content)
        if isinstance(cell.content, Row) and cell.content.value is not None:
            interval = interval or "no interval"
        if table.style == "stacked":
            return Text("\n").join(map(_make_text, filter(None, [value, interval, *cell.notes])))
        return _make_text(f"{value} ({interval})" if interval else value)

    for line in table.lines:
        built.add_row(*map(write, line))
    return built


def list_heading(results: Results) -> list[Block]:
    return [Styled(results.heading[0]), *results.heading[1:]]


def list_warnings(warnings: Iterable[str], abridged: bool = False) -> Iterator[Block]:
    for warning in [*warnings, *[f"{ABRIDGED} --json gives them all."] * abridged]:
        yield from ("", Styled(f"Warning: {warning}", "yellow"))


def list_results(results: Results, tables: Iterable[Block] | None = None) -> Iterator[Block]:
    """The heading, the tables and the warnings. By default there is a table of figures for each field and place."""
    yield from list_heading(results)
    yield from list_places(results, results.rows) if tables is None else tables
    yield from list_warnings(results.warnings, results.abridged)
    if checked := [row.verified for row in results.rows if row.verified is not None]:
        others = sum(row.verified is None and row.target is not None for row in results.rows)
        summary = f"{sum(checked):,} of {count_of(len(checked), 'figure')} match scikit-learn, SciPy or krippendorff."
        yield from ("", f"Verified: {summary}" + f" They offer no check for {others:,} more." * bool(others))


def list_places(results: Results, every: Sequence[Row], nouns: dict[str, str] | None = None) -> Iterator[Block]:
    """`nouns` has what a field's rows count, where that is not the study's subject."""
    places: dict[tuple[str | None, Place], list[Row]] = {}
    for row in every:
        places.setdefault((row.field, row.place), []).append(row)
    several = len({field for field, _ in places}) > 1
    for (field, place), own in places.items():
        subject = (nouns or {}).get(str(field), results.subject)
        about = "; ".join(_describe_place(own, subject))
        yield from ("", Styled(f"{field}: " * several + f"{name_place(place, subject)} ({about})"))
        rows, cells = [row for row in own if not _is_confusion(row)], list(filter(_is_confusion, own))
        reasons = list(dict.fromkeys(row.reason for row in rows if row.reason))
        if len(reasons) == 1 and all(row.value is None for row in rows):
            yield f"All figures are undefined. {reasons[0]}"
            continue
        yield Table("", ["Figure", "Value", "95% interval", "n"], [_list_row(r, reasons) for r in rows], style="wide")
        yield from (f"({number}) {reason}" for number, reason in enumerate(reasons, 1))
        yield from ("", _tabulate_confusions(cells)) if cells else ()


def name_place(place: Place, subject: str) -> str:
    return f"All {subject}s" if place == POOLED else place.name


def _is_confusion(row: Row) -> bool:
    return row.key.name == "confusion" and bool(row.key.about) and not row.key.under


def _describe_place(rows: Sequence[Row], subject: str) -> Iterator[str]:
    yield count_of(max(row.total or 0 for row in rows), subject)
    if disputes := [row.open_disputes for row in rows if row.open_disputes is not None]:
        yield count_of(max(disputes), "open dispute")
    if bases := {row.basis for row in rows if row.complete is False}:
        yield "design-weighted sample" if "sample" in bases else "INCOMPLETE"


def _list_row(row: Row, reasons: list[str]) -> list[str]:
    return [
        row.title + " (points)" * (row.unit == "points"),
        write_figure(row) or ("not checked" if row.unchecked else "undefined"),
        write_interval(row.low, row.high, row.unit) or (f"({reasons.index(row.reason) + 1})" if row.reason else ""),
        f"{row.n:,}" if row.numerator is None else f"{row.numerator:,}/{row.denominator:,}",
    ]


def _tabulate_confusions(cells: Sequence[Row]) -> Table:
    """Counts, or under weights each gold label's shares."""
    weighted = any(cell.numerator is None for cell in cells)
    lines: dict[str, dict[str, str]] = {}
    for cell in cells:
        gold, label = cell.key.about
        lines.setdefault(gold, {})[label] = write_figure(cell) or "-" if weighted else f"{cell.numerator:,}"
    labels = next(iter(lines.values()))
    return Table(
        "", ["Gold, by label", *labels], [[gold, *own.values()] for gold, own in lines.items()], style="matrix"
    )
