"""A table as HTML: for a page, and for the report."""

from django.utils.html import conditional_escape as escape
from django.utils.safestring import SafeString

from scoring.display.table import Cell, Table, TableColumn, write_content, write_figure, write_interval, write_tick
from scoring.figures.rows import Place, Row
from scoring.stats.estimation import CONSTANT


def render_for_page(table: Table, caption: str = "") -> SafeString:
    """With the meanings of its columns below. `caption` is shown; the table's own is for screen readers."""
    head = "".join(map(_write_heading, table.columns))
    body = "".join(f"<tr>{_write_line(table, line)}</tr>" for line in table.lines)
    meanings = "".join(
        f"<div><dt>{escape(column.title)}.</dt> <dd>{escape(column.meaning)}</dd></div>"
        for column in table.columns
        if column.meaning
    )
    head = _wrap("thead", f"<tr>{head}</tr>", "unseen" * (table.style == "headless"))
    return SafeString(
        f'<div class="scroll" tabindex="0" role="group" aria-label="{escape(table.caption)}">'
        f"<table{_class(table.style)}>{_wrap('caption', escape(caption))}{head}<tbody>{body}</tbody></table></div>"
        + _wrap("dl", meanings, "meanings")
    )


def render_for_report(table: Table, number: int) -> SafeString:
    def write(cell: Cell) -> str:
        value, interval = write_content(cell.content)
        return f"<td>{escape(str(value))}{' ' * bool(interval)}{_wrap('small', escape(interval))}</td>"

    head = "".join(f"<th>{escape(str(column.title))}</th>" for column in table.columns)
    body = "".join(f"<tr>{''.join(map(write, line))}</tr>" for line in table.lines)
    return SafeString(
        f'<div class="scroll" tabindex="0" role="group" aria-label="Table {number}">'
        f"<table{_class('short' * (len(table.lines) < 16))}>"
        f"<caption><strong>Table {number}.</strong> {escape(table.caption)}</caption>"
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _class(*styles: str) -> str:
    return f' class="{names}"' if (names := " ".join(filter(None, styles))) else ""


def _wrap(tag: str, html: str, style: str = "") -> str:
    return f"<{tag}{_class(style)}>{html}</{tag}>" if html else ""


def _write_heading(column: TableColumn) -> str:
    words: str = escape(column.title)
    if column.style == "plot":
        low, high = column.axis
        ticks = (_wrap("span", write_tick(value, column.unit)) for value in (low, (low + high) / 2, high))
        words = _wrap("span", words, "unseen") + _wrap("span", "".join(ticks), "axis")
    return f'<th scope="col"{_class(column.style)}>{words}</th>'


def _write_line(table: Table, cells: list[Cell]) -> str:
    """A phone shows a line of a `stacked` table as a block, so each cell names its column."""
    parts, index = [f'<th scope="row"{_class("system", cells[0].style)}>{_write_cell(cells[0])}</th>'], 1
    while index < len(cells):
        cell, column = cells[index], table.columns[index]
        style = "" if cell.style == "remark" else column.style
        label = f' data-label="{escape(column.title)}"' if "stacked" in table.style.split() else ""
        label += f' title="{escape(cell.hint)}"' if cell.hint else ""
        span = f' colspan="{min(cell.span, len(cells) - index)}"' if cell.span > 1 else ""
        parts.append(f"<td{span}{_class(style, cell.style)}{label}>{_write_cell(cell, style, column.axis)}</td>")
        index += cell.span
    return "".join(parts)


def _write_cell(cell: Cell, style: str = "", axis: tuple[float, float] = (0, 1)) -> str:
    content, below = cell.content, ""
    if cell.text is not None:
        words = _wrap("b", escape(cell.text)) if isinstance(content, Row) and not cell.style else escape(cell.text)
    elif isinstance(content, Row) and style in ("plot", "share"):
        words = "" if content.value is None else _draw_range(content, *axis) if style == "plot" else _draw_bar(content)
    elif isinstance(content, Row):
        words = _wrap("b", escape(write_figure(content))) or '<span class="muted">Undefined</span>'
        interval = _wrap("small", escape(write_interval(content.low, content.high, content.unit)))
        # The commonest reason fills whole lines, so it is cut short.
        why = "No interval: all resamples agree." if content.reason == CONSTANT else content.reason
        below = interval or _wrap("small", escape(why or ""), "why")
    elif isinstance(content, Place):
        words = escape(content.system or "All systems")
        below = " ".join(_wrap("small", escape(part)) for part in content[1:] if part)
    else:
        words = escape(write_content(content)[0])
    if cell.link:
        label = f' aria-label="{escape(cell.link_label)}"' if cell.link_label else ""
        words = f'<a href="{escape(cell.link)}"{label}>{words}</a>'
    badge = cell.badge and _wrap("span", escape(cell.badge.text), f"badge {cell.badge.tone}".strip())
    notes = (_wrap("small", escape(note or "")) for note in cell.notes)
    return " ".join(filter(None, [words, _wrap("span", escape(cell.aside), "muted"), below, badge, *notes]))


def _draw_range(row: Row, start: float, stop: float) -> str:
    ends = ((row.value or 0) if end is None else end for end in (row.low, row.value, row.high))
    low, value, high = (f"{min(max((end - start) / (stop - start), 0), 1):.2%}" for end in ends)
    return (
        f'<svg height="16" width="100%" aria-hidden="true"{_class("partial" * (row.complete is False))}>'
        '<line class="track" x1="0" x2="100%" y1="8" y2="8"/><line class="track" x1="50%" x2="50%" y1="3" y2="13"/>'
        f'<line class="range" x1="{low}" x2="{high}" y1="8" y2="8"/><circle cx="{value}" cy="8" r="5"/></svg>'
    )


def _draw_bar(row: Row) -> str:
    return f'<progress max="1" value="{row.value:f}" aria-hidden="true"></progress>'
