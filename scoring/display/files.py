"""A table as CSV and as LaTeX."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from annotation.tables import write_table
from scoring.display.table import Cell, Table, write_content
from scoring.figures.rows import Place, Row

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{
        "×": r"$\times$",
        "−": "$-$",
        "±": r"$\pm$",
        "·": r"$\cdot$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "ε": r"$\epsilon$",
    },
}


def write_csv(table: Table, path: Path) -> None:
    """Unrounded, with a figure's interval and n in columns of their own."""
    figures = [any(isinstance(line[n].content, Row) for line in table.lines) for n in range(len(table.columns))]
    header = [
        f"{column.title}{part}"
        for column, figure in zip(table.columns, figures, strict=True)
        for part in (("", ", low", ", high", ", n") if figure else ("",))
    ]

    def spread(cell: Cell, figure: bool) -> Sequence[object]:
        if isinstance(content := cell.content, Row):
            return content.value, content.low, content.high, content.n
        return (None,) * 4 if figure else (content.name if isinstance(content, Place) else content,)

    lines = ([part for pair in zip(line, figures, strict=True) for part in spread(*pair)] for line in table.lines)
    write_table(path, header, lines)


def escape_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in re.sub(r"[\s\x00-\x1f]+", " ", text))


def write_latex(table: Table) -> str:
    """Needs the booktabs package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(escape_latex, cells)) + r" \\"

    def write(cell: Cell) -> str:
        value, interval = write_content(cell.content)
        return f"{value} ({interval})" if interval else value

    head, body = line(column.title for column in table.columns), [line(map(write, cells)) for cells in table.lines]
    lines = [
        *(r"\begin{table}", r"\centering\small", f"\\caption{{{escape_latex(table.caption)}}}"),
        *(f"\\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", r"\toprule", head, r"\midrule"),
        *body,
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(lines) + "\n"
