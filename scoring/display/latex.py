"""A table as LaTeX that compiles and fits the page, whatever its text."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from annotation.text import normalize
from scoring.display.table import Cell, Table, write_content, write_value
from scoring.figures.rows import Place, Row

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon"
_GREEK += " phi chi psi omega"
_CAPITALS = "- - Gamma Delta - - - Theta - - Lambda - - Xi - Pi - - Sigma - Upsilon Phi - Psi Omega"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{
        "\N{NO-BREAK SPACE}": "~",
        "×": r"$\times$",
        "−": "$-$",
        "±": r"$\pm$",
        "·": r"$\cdot$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
    },
    **{character: character for character in "‘’“”–—…ßæÆœŒøØłŁ"},
    **{
        chr(first + index): f"$\\{name}$"
        for first, names in ((0x3B1, _GREEK), (0x391, _CAPITALS))
        for index, name in enumerate(names.split())
        if name != "-"
    },
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# pdfLaTeX stops at a character that it has no font for, so there it prints the code point.
_UNICODE = r"\providecommand{\unicodechar}[2]{\ifdefined\Uchar#2\else{[}U+\allowbreak#1{]}\fi}"
# In characters and lines of small type, what fits on a page of the standard classes.
_PAGE_WIDTH, _PAGE_HEIGHT, _GUTTER, _LONGEST_WORD = 79, 36, 2, 20


def escape_latex(text: str, longest: int = 40) -> str:
    """A word of over `longest` characters may be broken after a slash or the like, or failing that anywhere."""

    def escape_word(word: str) -> str:
        parts = [word] if _measure(word) <= longest else re.split("(?<=[/_-])", word)
        pieces = (piece for part in parts for piece in ([part] if _measure(part) <= longest else part))
        return r"\allowbreak{}".join("".join(map(_escape_character, piece)) for piece in pieces)

    escaped = " ".join(map(escape_word, re.sub(r"[ \x00-\x1f\x7f]+", " ", normalize("NFC", text)).split(" ")))
    return re.sub("-(?=-)", "-{}", escaped)


def _escape_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not (marks and letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks)):
        return f"\\unicodechar{{{ord(character):04X}}}{{{character}}}"
    for mark in marks:
        letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return letter


@cache
def _measure_character(character: str) -> float:
    if "unicodechar" in _escape_character(character):
        return 10
    wide = 2.1 if character in "MW—…" else 1.6 if character.isupper() or character in "%&#@mw+−<>" else 1.05
    return 0.7 if character in "fijlrt.,:;()’- \N{NO-BREAK SPACE}" else wide


def _measure(text: str) -> int:
    """In widths of a digit, roughly."""
    return math.ceil(sum(map(_measure_character, text)))


def write_latex(table: Table) -> str:
    """Needs only the booktabs package. A wide table wraps its cells, and a long one goes on in further floats."""
    head = [str(column.title) for column in table.columns]
    body = [[_write_cell(cell) for cell in line] for line in table.lines]
    columns = list(zip(head, *([" ".join(cell) for cell in line] for line in body), strict=True))
    widths, room = [max(map(_measure, column)) for column in columns], _PAGE_WIDTH - _GUTTER * len(head)
    if sum(widths) > room:
        widths = _share_width(columns, room)
        shares = (1000 * (width + _GUTTER) // _PAGE_WIDTH / 1000 for width in widths)
        layout = "".join(rf"p{{\dimexpr{share}\linewidth-2\tabcolsep\relax}}" for share in shares)
    else:
        texts = (any(isinstance(line[n].content, str | Place) for line in table.lines) for n in range(len(head)))
        layout = "".join("l" if text else "r" for text in texts)

    # Where one interval of a column has to go under its value, all do.
    wraps = [max(map(_measure, column[1:]), default=0) > width for column, width in zip(columns, widths, strict=True)]
    body = [[cell if wrap else [" ".join(cell)] for cell, wrap in zip(line, wraps, strict=True)] for line in body]

    def write_line(cells: Sequence[list[str]]) -> str:
        parts = [
            r"\raggedright " * (_count_lines(cell, width) > 1) + r"\newline ".join(escape_latex(x, width) for x in cell)
            for cell, width in zip(cells, widths, strict=True)
        ]
        # After \raggedright, \\ would end a line of the cell and not of the table.
        return " & ".join(parts) + (r" \tabularnewline" if parts[-1].startswith(r"\raggedright") else r" \\")

    lines, top = [], write_line([[title] for title in head])
    for number, part in enumerate(_paginate(body, widths)):
        lines += [
            *(r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"),
            *[r"\addtocounter{table}{-1}"] * bool(number),
            f"\\caption{{{escape_latex(table.caption + ' (Continued.)' * bool(number))}}}",
            *(f"\\begin{{tabular}}{{{layout}}}", r"\toprule", top, r"\midrule", *map(write_line, part)),
            *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        ]
    return "\n".join([_UNICODE] * any(r"\unicodechar" in line for line in lines) + lines) + "\n"


def _write_cell(cell: Cell) -> list[str]:
    """Its text, and any interval in short."""
    value, interval = write_content(row := cell.content)
    if not isinstance(row, Row):
        return [value]
    if row.low is not None and row.high is not None and interval != "exact":
        interval = ", ".join(write_value(end, row.unit).removesuffix("%") for end in (row.low, row.high))
    return [part.replace("-", "−") for part in [value, *[f"({interval})"] * bool(interval)]]


def _count_lines(cell: list[str], width: int) -> int:
    return sum(1 if size <= width else math.ceil(1.2 * size / width) for size in map(_measure, cell))


def _share_width(columns: Sequence[Sequence[str]], room: int) -> list[int]:
    """Each column gets room for its longest word, within reason. What is left goes to the most cramped."""
    words = (max(_measure(word) for text in column for word in text.split(" ")) for column in columns)
    widths = [min(max(word, 1), _LONGEST_WORD) for word in words]
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    wanted = [max([_measure(head) / 2, *(min(_measure(cell), 60) for cell in cells)]) for head, *cells in columns]
    while sum(widths) < room:
        widths[max(range(len(widths)), key=lambda n: wanted[n] / widths[n])] += 1
    return widths


def _paginate(lines: Sequence[list[list[str]]], widths: Sequence[int]) -> Iterator[list[list[list[str]]]]:
    part: list[list[list[str]]] = []
    used = 0
    for line in lines:
        height = max(map(_count_lines, line, widths))
        if part and used + height > _PAGE_HEIGHT:
            yield part
            part, used = [], 0
        part.append(line)
        used += height
    yield part
