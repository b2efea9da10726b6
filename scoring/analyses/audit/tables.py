"""An audit as tables."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from annotation.codebook import Field, as_choice
from annotation.text import count_of
from scoring.analyses.agreement import show_bounded, tabulate_coefficients
from scoring.analyses.audit import Audit, FieldAudit
from scoring.analyses.audit.bias import LONGER, ORDERS
from scoring.analyses.audit.criteria import read_texts
from scoring.analyses.audit.effect import Effect
from scoring.analyses.audit.grid import Grid
from scoring.analyses.audit.sample import Reading
from scoring.analyses.audit.verdict import OUTCOMES, name_field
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
from scoring.figures.coefficients import about_label, list_coefficients
from scoring.figures.rows import POOLED, Figures, Place, Row

SHADES = 4
FEWEST_FOR_TAG = 3  # fewer cases give no usable figure, and would single out an item
BY_FIELD = ("agreement", "cohen_kappa", "alpha", "alpha_ordinal", "ac1", "ac2")  # what fits across a laptop
BY_ORDER = ("swap_consistency", "first_position")
BIASES = {
    "swap_consistency": "Of pairs judged both ways. The others count as ties.",
    "first_position": "Of verdicts for a side. Over both orders, 50% is no bias.",
    "length_preference": "Of pairs with texts of different lengths. 0 is no bias.",
}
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
    field, noun = audit.sample.face(system).field, audit.sample.noun
    counts = audit.confusion(system, targeted=targeted).astype(int)
    codes = Grid.of(field).codes[: len(counts) - 1 + bool(counts[-1].any() or counts[:, -1].any())]
    shades = np.ceil(SHADES * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(int)

    def show(row: int, column: int) -> Cell:
        count, final, label = int(counts[row, column]), codes[row], codes[column]
        cell = Cell(count, style=f"{'right' if row == column else 'wrong'} shade-{shades[row, column]}")
        if not count:
            return cell
        words = f"{count}: final {noun} {field.title_of(final)}, mapped as {field.title_of(label)}"
        return replace(
            cell, link=link(final=final, label=label, system=system, show="targeted" * targeted), link_label=words
        )

    lines = [
        [Cell(field.title_of(final)), *(show(row, n) for n in range(len(codes)))] for row, final in enumerate(codes)
    ]
    columns: list[Heading] = [
        f"Final {noun} ↓ \N{NO-BREAK SPACE} {audit.sample.title} →",
        *(TableColumn(field.title_of(code), "") for code in codes),
    ]
    return Table("Confusion matrix" + f" of targeted {noun}s" * targeted, columns, lines, style="confusions")


def tabulate_labels(audit: Audit, system: str | None) -> Table:
    figures = audit.results.by_place()[Place(system)].under(*audit.sample.lead.prefix)
    field = as_choice(audit.sample.face(system).field)
    lines = [
        [
            Cell(field.title_of(code)),
            *(show_bounded(figures, figures.find(n, code)) for n in ("recall", "precision")),
        ]
        for code in field.outcomes
        if figures.find("recall", code)
    ]
    return Table(
        "Recall and precision",
        [audit.sample.noun.capitalize(), "Recall", "Precision"],
        lines or [[Cell("Not checked"), Cell(), Cell()]],
    )


def tabulate_parts(audit: Audit, system: str | None, link: Link, open_field: Link) -> Table:
    """Each label of a multiple field, with the responses where the mapper left it out or added it."""
    sample, lines = audit.sample, []
    figures = audit.results.by_place()[Place(system)].under(*sample.lead.prefix)
    for code, part in sample.parts.items():
        rows, title = part.select(system) & part.compared, part.field.title
        found = [figures.find(name, code) for name in ("recall", "precision")]
        found += [figures.find(name, *about_label(code)) for name in ("cohen_kappa", "mean_error")]
        cells = [show_bounded(figures, row) for row in found]
        for verb, final, label in (("missed", 1, 0), ("added", 0, 1)):
            count = int((rows & (part.finals == final) & (part.labels == label)).sum())
            codes = {"final": part.field.decode(final), "label": part.field.decode(label)}
            address = link(field=part.field.key, system=system, **codes) if count else ""
            cells.append(Cell(count, link=address, link_label=f"{count}: {title} {verb}"))
        lines.append([Cell(title, link=open_field(field=part.field.key)), *cells])
    columns = ["Label", "Recall", "Precision", "Kappa", "Share: mapper minus people, points", "Missed", "Added"]
    return Table("Label by label", columns, lines, style="dense")


def tabulate_effect(audit: Audit, effect: Effect) -> Table:
    """Each system's score by the mapper and by people, in people's order."""
    mean, lines = effect.mean, []
    pooled, *systems = (own.under(*audit.sample.lead.prefix) for own in _list_systems(audit))

    def read(own: Figures, name: str) -> float:
        row = own.find(name, *mean.about)
        return -np.inf if row is None or row.value is None else round(row.value, 9)

    def rank(own: Figures, row: Row | None) -> str:
        if own is pooled or row is None:
            return ""
        return f"rank {1 + sum(read(other, row.key.name) > read(own, row.key.name) for other in systems)}"

    for own in [*[pooled] * (not audit.sample.sides), *sorted(systems, key=lambda own: -read(own, "people_mean"))]:
        rows = [own.find(name, *mean.about) for name in ("people_mean", "mapper_mean", "mean_error")]
        assert rows[0]
        cells = [*(Cell(row, notes=[rank(own, row)]) for row in rows[:2]), show_bounded(own, rows[2])]
        compared = Cell(rows[0].n, notes=_note_disputes(rows[0]))
        lines.append(
            [_name_place(audit, own.place), compared, *(cells if rows[0].n else cover(cells, badge=NOT_CHECKED))]
        )
    title, points = audit.sample.title, ", points" * (mean.unit == "share")
    columns = [_name_column(audit), "Compared", "People", title, f"{title} minus people{points}"]
    return Table(mean.title, columns, lines, style="stacked")


def tabulate_order(audit: Audit, effect: Effect) -> Table:
    """What sums up the systems' lines. For a number, that is also where its error differs between them."""
    tau = audit.results.by_place()[POOLED].find("system_tau", *effect.mean.about)
    order = Cell("Order of the systems", notes=["Kendall's tau-b: 1 is people's order."])
    lines: list[Line] = [[order, tau]] if tau and tau.n else []
    lines += tabulate_gap(audit).lines if audit.gap and audit.sample.field.averages else []
    return Table("Between systems", ["Measure", "Value"], lines, style="headless")


def tabulate_biases(audit: Audit, link: Link | None = None) -> Table:
    """Of a judge of pairs, pooled. With a `link` it is for a page, and also says why a figure is missing."""
    pooled, lines = audit.results.by_place()[POOLED], list[Line]()
    rows = [*map(pooled.find, BY_ORDER), *(pooled.find("accuracy", order) for order in ORDERS)]
    for row in filter(None, [*rows, *map(pooled.under(*audit.sample.lead.prefix).find, LONGER.keys)]):
        if row.value is None and not (link and row.key.name in BIASES):
            continue
        name = Cell(row.title + ", points" * (row.unit == "points"), notes=[BIASES.get(row.key.name)])
        count = count_of(row.n, "pair") if row.numerator is None else f"{row.numerator:,} of {row.denominator:,}"
        figure = show_bounded(pooled, row)
        lines.append(
            [name, replace(figure, notes=[count * bool(row.n), *figure.notes])] if link else [name, row, count]
        )
        if link and row.key.name == "swap_consistency" and (differ := row.n - (row.numerator or 0)):
            read = Cell(differ, link=link(show="inconsistent"), link_label=f"{differ}: pairs whose verdict changed")
            lines.append(["Pairs whose verdict changed", read])
    columns = ["Measure", "Value", *["Count"] * (not link)]
    return Table("Position and length", columns, lines, style="headless")


def tabulate_system_biases(audit: Audit) -> Table:
    lines: list[Line] = []
    for own in _list_systems(audit)[1:]:
        length = own.under(*audit.sample.lead.prefix)["length_preference"]
        rows = [*(own[name] for name in BY_ORDER), length]
        cells = [Cell(aside="Not checked") if row.value is None else show_bounded(own, row) for row in rows]
        # In one order, a system's share for the first side only shows which side it was on.
        lines.append([own.place, cells[0], cells[bool(rows[0].n)], cells[2]])
    columns = ["System", "Same in both orders", "Side shown first", "Longer text, minus people, points"]
    return Table("Position and length, by system", columns, lines)


def tabulate_tags(audit: Audit, link: Link) -> Table:
    """All the grades, and then each tag's. Counts of errors are as they were compared, without weights."""
    sample, lines = audit.sample, []
    keys = [("agreement",), ("cohen_kappa",), *(("f1", code) for code in as_choice(sample.field).codes), ("macro_f1",)]
    wrong, tags = sample.lead.within & sample.compared & (sample.labels != sample.finals), sample.ledger.criteria.tags
    for figures in [audit.results.by_place()[POOLED], *audit.by_tag.by_place().values()]:
        own, tag = figures.under(*sample.lead.prefix), figures.place.group
        count, raw = int(wrong[tags[tag] if tag else slice(None)].sum()), own["agreement"]
        if tag and (raw.cases or 0) < FEWEST_FOR_TAG:
            continue
        address = link(show="errors", tag=tag) if count else ""
        errors = Cell(count, link=address, link_label=f"{count}: errors in {tag or 'all criteria'}")
        cells = [show_bounded(own, own.find(*key)) for key in keys]
        lines.append([Cell(tag or "All criteria"), Cell(raw.n, notes=_note_disputes(raw)), errors, *cells])
    titles = [
        "Tag" if tags else "Of",
        "Grades",
        "Errors",
        "Raw agreement",
        "Kappa",
        "F1, met",
        "F1, not met",
        "Mean F1",
    ]
    return Table("By tag", titles, lines, style="dense")


def tabulate_criteria(audit: Audit, link: Link | None = None) -> Table:
    lines, numbers = [], {text: n for n, text in enumerate(read_texts(audit.sample).names)}
    for row in audit.by_criterion.rows:
        address = link(show="errors", criterion=str(numbers[str(row.group)])) if link else ""
        errors = Cell(row.numerator, link=address, link_label=f"{row.numerator}: errors on this criterion")
        lines.append([Cell(row.group), errors, Cell(row.denominator)])
    return Table("The criteria on which it errs most", ["Criterion", "Errors", "Grades"], lines, style="wide")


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
    matches = f"Matches final {audit.sample.noun}s" + ", weighted" * bool(audit.sample.weighted)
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


def tabulate_rows(caption: str, rows: list[Row]) -> Table:
    return Table(caption, ["Measure", "Value"], [[row.title, row] for row in rows], style="headless")


def tabulate_alt_test(audit: Audit) -> Table:
    pooled = audit.results.by_place()[POOLED]
    rate, matches = pooled["alt_test_winning_rate"], "How often it matches the others at least as well as a coder does."
    if audit.sample.field.averages:
        matches = "How often its squared error against the others is no more than a coder's."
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
    width = 2 + any(line[2].content for line in lines)
    columns: list[Heading] = [_name_column(audit), "Failures", TableColumn("By gold label", "")]
    return Table("Failures", columns[:width], [line[:width] for line in lines])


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
    each, gap, only = ("{} is right", "Difference, points", "Only {}")
    if audit.sample.field.averages:
        each, gap, only = ("Mean absolute error of {}", "Difference", "{} is closer")
    columns = [*map(each.format, titles.values()), gap, *map(only.format, titles.values())]
    return Table("Two mappers", [_name_column(audit), "Compared", *columns], lines)


def group_fields(audit: Audit) -> list[list[FieldAudit]]:
    """Numbers have other coefficients than labels, and so a table of their own."""
    kinds: dict[bool, list[FieldAudit]] = {}
    for each in audit.fields.values():
        kinds.setdefault(each.field.averages, []).append(each)
    return list(kinds.values())


def title_field(field: Field) -> str:
    return field.title if name_field(field) != field.key else field.key


def tabulate_fields(audit: Audit, link: Link) -> Iterator[Table]:
    for fields in group_fields(audit):
        lines = [
            (
                Cell(
                    title_field(field),
                    link=link(field=field.key),
                    badge=_mark(level),
                    notes=["design-weighted" * bool(own.prefix)],
                ),
                own,
            )
            for own, level, field in fields
        ]
        names = list_coefficients(fields[0].field) if fields[0].field.averages else BY_FIELD
        yield tabulate_coefficients("Every field", "Field", lines, names)


def _mark(level: str) -> Badge | None:
    """The table itself says where nothing was checked."""
    return None if level == "unchecked" else Badge(OUTCOMES[level], TONES[level])
