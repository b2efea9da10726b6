"""An audit as tables."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from annotation.text import printable
from scoring.analyses.agreement import show_bounded, tabulate_coefficients
from scoring.analyses.audit import Audit
from scoring.analyses.audit.sample import Reading
from scoring.analyses.audit.verdict import OUTCOMES
from scoring.analyses.scope import name_gold
from scoring.display.table import (
    NOT_CHECKED,
    Badge,
    Cell,
    Heading,
    Line,
    Table,
    TableColumn,
    cover,
    write_figure,
    write_interval,
    write_p,
)
from scoring.display.terminal import Block, list_results
from scoring.figures.rows import POOLED, Figures, Place, Row

SHADES = 4
BY_FIELD = ("agreement", "cohen_kappa", "alpha", "alpha_ordinal", "ac1", "ac2")  # what fits across a laptop
TONES: dict[str, Literal["", "good", "bad"]] = {"faulty": "bad", "undecided": "", "supported": "good"}
Link = Callable[..., str]
"""Takes a query, and gives the address of the page for it."""


def _list_systems(audit: Audit) -> list[Figures]:
    """Pooled first. A lone system's figures are the pooled ones."""
    places = list(audit.results.by_place().values())
    return places[:1] if len(places) == 2 else places


def _name_column(audit: Audit) -> str:
    """Where prompts are coded, there are no systems."""
    return "Of" if audit.sample.ledger.codebook.subject == "prompt" else "System"


def _name_place(audit: Audit, place: Place) -> Cell:
    return Cell("All prompts" if place == POOLED and audit.sample.ledger.codebook.subject == "prompt" else place)


def _note_disputes(row: Row) -> list[str]:
    return [f"{row.open_disputes:,} in dispute"] if row.open_disputes else []


def tabulate_reading(audit: Audit, reading: Reading) -> Table:
    lines = [(_name_place(audit, own.place), own.under(*reading.prefix)) for own in _list_systems(audit)]
    return tabulate_coefficients(f"Coefficients, {reading.title}", _name_column(audit), lines)


def tabulate_confusions(audit: Audit, system: str | None, targeted: bool, link: Link) -> Table:
    field, counts = audit.sample.field, audit.confusion(system, targeted=targeted).astype(int)
    codes = field.outcomes[: len(field.codes) + bool(counts[-1].any() or counts[:, -1].any())]
    shades = np.ceil(SHADES * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(int)

    def show(row: int, column: int) -> Cell:
        count, final, label = int(counts[row, column]), codes[row], codes[column]
        cell = Cell(count, style=f"{'right' if row == column else 'wrong'} shade-{shades[row, column]}")
        if not count:
            return cell
        words = f"{count}: final label {field.title_of(final)}, mapped as {field.title_of(label)}"
        return replace(
            cell, link=link(final=final, label=label, system=system, show="targeted" * targeted), link_label=words
        )

    lines = [
        [Cell(field.title_of(final)), *(show(row, n) for n in range(len(codes)))] for row, final in enumerate(codes)
    ]
    columns: list[Heading] = [
        f"Final label ↓ \N{NO-BREAK SPACE} {audit.sample.title} →",
        *(TableColumn(field.title_of(code), "") for code in codes),
    ]
    return Table("Confusion matrix" + " of targeted labels" * targeted, columns, lines, style="confusions")


def tabulate_labels(audit: Audit, system: str | None) -> Table:
    figures = audit.results.by_place()[Place(system)].under(*audit.sample.lead.prefix)
    lines = [
        [
            Cell(audit.sample.field.title_of(code)),
            *(show_bounded(figures, figures.find(n, code)) for n in ("recall", "precision")),
        ]
        for code in audit.sample.field.outcomes
        if figures.find("recall", code)
    ]
    return Table(
        "Recall and precision", ["Label", "Recall", "Precision"], lines or [[Cell("Not checked"), Cell(), Cell()]]
    )


def tabulate_errors(audit: Audit, link: Link) -> Table:
    """Each system's agreement, lowest first."""
    rows = [own.under(*audit.sample.lead.prefix)["agreement"] for own in _list_systems(audit)[1:]]
    lines = [
        [
            Cell(row.place, link=link(system=row.system)),
            Cell(row, write_figure(row), write_interval(row.low, row.high, row.unit)),
            Cell(row),
            Cell(row.n, notes=_note_disputes(row)),
        ]
        for row in sorted((row for row in rows if row.value is not None), key=lambda row: row.value or 0)
    ]
    matches = "Matches final labels" + ", weighted" * bool(audit.sample.weighted)
    return Table("Agreement by system", ["System", matches, TableColumn("Plotted from", "plot"), "Compared"], lines)


def tabulate_gap(audit: Audit) -> Table:
    pooled, gap = audit.results.by_place()[POOLED], audit.gap
    assert gap
    lines = [
        [Cell("Largest gap", notes=[f"{gap.highest} and {gap.lowest}"]), show_bounded(pooled, pooled["system_gap"])],
        [Cell("Test of equal error"), Cell(pooled.find("system_gap", "p"), write_p(gap.p))],
    ]
    return Table("Largest gap", ["Measure", "Value"], lines, style="headless")


def list_held_out(audit: Audit, *names: str) -> list[Row]:
    """Weighted where the verdict's are."""
    pooled = audit.results.by_place()[POOLED].under(*audit.sample.lead.prefix)
    return [pooled[f"held_out_{name}"] for name in names]


def tabulate_rows(caption: str, rows: list[Row], name: str = "") -> Table:
    return Table(caption, ["Measure", "Value"], [[row.title, row] for row in rows], name=name, style="headless")


def tabulate_alt_test(audit: Audit) -> Table:
    pooled = audit.results.by_place()[POOLED]
    rate, matches = pooled["alt_test_winning_rate"], "How often it matches the others at least as well as a coder does."
    won = Cell(rate, write_figure(rate), notes=[f"{rate.numerator} of {rate.denominator}"])
    lines = [
        [Cell("Winning rate", notes=["Coders it could replace. Half is a pass."]), won],
        [Cell("Advantage", notes=[matches]), Cell(pooled["alt_test_advantage"])],
    ]
    return Table("Alternative annotator test", ["Measure", "Value"], lines, style="headless")


def tabulate_contests(audit: Audit) -> Table:
    lines = [
        [
            Cell(f"{each.coder + 1}. {audit.coders.names[each.coder]}"),
            Cell(each.n),
            Cell(f"{each.advantage:.2f}"),
            Cell("<0.001" if each.p < 0.001 else f"{each.p:.3f}"),
            Cell("Yes" if each.won else "No"),
        ]
        for each in audit.coders.alt_test.contests
    ]
    return Table("Coder by coder", ["Coder", "Compared", "Advantage", "p", TableColumn("Mapper wins", "")], lines)


def tabulate_failures(audit: Audit, link: Link) -> Table:
    lines, field = [], audit.sample.field
    for figures in _list_systems(audit):
        place, row = figures.place, figures["failures"]
        if row.numerator:
            golds = " · ".join(
                f"{name_gold(field, r.key.about[0])}: {r.numerator:,} of {r.denominator:,}"
                for r in figures.list_parts("failures")
            )
            failed = Cell(
                row.numerator, aside=f"of {row.denominator:,}", link=link(show="failures", system=place.system)
            )
            lines.append([_name_place(audit, place), failed, Cell(golds, aside="" if golds else "No gold")])
    return Table("Failures", [_name_column(audit), "Failures", TableColumn("By gold label", "")], lines)


def tabulate_rival(audit: Audit, link: Link) -> Table:
    assert audit.rival
    titles, lines = {"mapper": audit.sample.title, "other": audit.rival.title}, []
    for figures in _list_systems(audit):
        raw, lead = figures.under("against"), figures.under(*audit.sample.lead.prefix, "against")
        cells = [show_bounded(lead, lead[name]) for name in (*titles, "difference")]
        for side, row in ((side, raw[f"only_{side}"]) for side in titles):
            address = link(show=side, against=titles["other"], system=figures.place.system) if row.numerator else ""
            cells.append(Cell(row.numerator, link=address, link_label=f"{row.numerator}: {row.title}"))
        compared = Cell(raw["mapper"].n, notes=_note_disputes(raw["mapper"]))
        lines.append(
            [
                _name_place(audit, figures.place),
                compared,
                *(cells if raw["mapper"].n else cover(cells, badge=NOT_CHECKED)),
            ]
        )
    sides = [f"{title} is right" for title in titles.values()], [f"Only {title}" for title in titles.values()]
    return Table("Two mappers", [_name_column(audit), "Compared", *sides[0], "Difference, points", *sides[1]], lines)


def tabulate_fields(audit: Audit, link: Link) -> Table:
    lines = [
        (Cell(key, link=link(field=key), badge=_mark(level), notes=["design-weighted" * bool(own.prefix)]), own)
        for key, (own, level) in audit.fields.items()
    ]
    return tabulate_coefficients("Every field", "Field", lines, BY_FIELD)


def _mark(level: str) -> Badge | None:
    """The table itself says where nothing was checked."""
    return None if level == "unchecked" else Badge(OUTCOMES[level], TONES[level])


def list_audit(audit: Audit, *, every_field: bool) -> Iterator[Block]:
    """For a terminal: the verdict, then the figures that it rests on."""
    yield from (audit.scope.describe(), "") if audit.sample.ledger.responses.split_names else ()
    if every_field and len(audit.fields) > 1:
        overall = audit.overall
        yield from _wrap(overall.headline)
        yield from (line for each in overall.established + overall.not_established for line in _wrap(each, "- "))
        lines: list[Line] = [
            [Cell(key, notes=[OUTCOMES[level]]), raw.n, raw.open_disputes, raw, own["cohen_kappa"]]
            for key, (own, level) in audit.fields.items()
            for raw in [own["agreement"]]
        ]
        titles = ("Field and verdict", "n", "Disputes", "Agreement", "Cohen's kappa")
        yield from ("", Table("", titles, lines, style="stacked"))
        yield from ("", f"The rest is about {audit.sample.field.key}: see --field.", "")
    yield from (*_wrap(audit.verdict.headline), "")
    for title, findings in audit.verdict.sections.items():
        yield from (title, *(line for finding in findings or ["Nothing."] for line in _wrap(finding, "- ")), "")
    alone, unchecked = len(audit.results.by_place()) == 2, audit.verdict.level == "unchecked"
    rows = [row for row in audit.results.rows if row.verified is False or _is_shown(row, alone)]
    yield from list_results(replace(audit.results, rows=[r for r in rows if r.value is not None or not unchecked]))
    yield from ("", f"--json gives every figure{' for each system' * (not alone)}.")


def _is_shown(row: Row, alone: bool) -> bool:
    key = row.key
    brief = key.name in ("agreement", "cohen_kappa", "system_gap") or (key.name, key.under[-1:]) == (
        "difference",
        ("against",),
    )
    if alone and (row.system or key.name == "system_gap"):
        return False
    if key.name in ("failures", "unmapped"):
        return bool(row.numerator)
    if key.bound or row.system:
        return brief
    return (
        bool(row.n)
        if key.name in ("recall", "precision")
        else not (key.about and key.name in ("alt_test_p", "alt_test_advantage"))
    )


def _wrap(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(printable(text), 80, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)
