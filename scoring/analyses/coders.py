"""Each coder's volume and pace, and how they differ from the other coders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from annotation.codebook import Field, NumberField
from annotation.labels import Labels
from annotation.models import Rater
from scoring.analyses.units import Units
from scoring.display.table import Cell, Heading, Table, TableColumn, write_figure
from scoring.figures.rows import POOLED, Figures, Key, Results, Row, make_count, make_estimate, make_row
from scoring.stats.agreement import UNPAIRED, UNPAIRED_NUMBERS, Ratings
from scoring.stats.arrays import number_rows, number_values, pick_examples
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.panel import compare_with_peers
from scoring.stats.statistic import Statistic

CONFUSIONS = 3
GAPS = (
    Statistic("mae", "gap from the others' mean", lambda gap: (1, abs(gap)), empty=UNPAIRED_NUMBERS),
    Statistic("mean_error", "above the others' mean", lambda gap: (1, gap), empty=UNPAIRED_NUMBERS),
)


def profile_coders(units: Units, panel: Ratings, coders: dict[str, Rater], seconds: dict[int, float | None]) -> Results:
    """`coder:NAME:…`, for each of these coders. "The others" are all of the study's other coders."""
    ledger, field, results = units.ledger, units.field, Results()
    numbers = [ledger.coders.index(coder) if coder in ledger.coders else -1 for coder in coders.values()]
    given, answered = units.read(ledger.coders), units.answered
    compare = _compare_numbers if isinstance(field, NumberField) else _compare_labels
    for name, number, compared in zip(coders, numbers, compare(field, panel, units.design, numbers), strict=True):
        ids = np.unique(given.rating_ids[(given.raters == number) & (given.values >= 0) & answered[given.rows]])
        taken, count = [seconds[pk] for pk in ids.tolist() if pk in seconds], len(ids)
        # The median, which a desk left open over lunch does not move.
        pace = {"value": float(np.median(np.array(taken)))} if taken else {"reason": "None of these ratings was timed."}
        title = f"{ledger.codebook.subject}s coded"
        rows = [
            make_row(POOLED, Key("labels", escaped=True), title, value=count, n=count, unit="count"),
            make_row(POOLED, Key("seconds", escaped=True), "median pace", n=len(taken), unit="seconds", **pace),
            *compared,
        ]
        rows = [row.file_under("coder", name, title=f"{name}: {row.title}") for row in rows]
        results.add(Results(rows), field=field.key, source=name, total=int(answered.sum()), seed=units.design.seed)
    return results


def _compare_numbers(_: Field, panel: Ratings, design: Design, coders: Sequence[int]) -> Iterator[list[Row]]:
    panel = panel.keep(np.isfinite(panel.labels))
    panel = panel.keep(panel.counts[panel.rows] > 1)
    others = (np.bincount(panel.rows, panel.labels)[panel.rows] - panel.labels) / (panel.counts[panel.rows] - 1)
    gaps = (panel.labels - others).round(10)
    for own in (panel.raters == coder for coder in coders):
        found = estimate(GAPS, Observations(gaps[own], design=design.take(panel.rows[own])))
        yield [
            make_estimate(POOLED, Key(each.key, escaped=True), each.title, value, unit="number")
            for each, value in zip(GAPS, found, strict=True)
        ]


def _compare_labels(field: Field, panel: Ratings, design: Design, coders: Sequence[int]) -> Iterator[list[Row]]:
    peers = compare_with_peers(replace(panel, labels=number_values(panel.labels)), design)
    earlier, later = panel.list_pairs()
    own, other = np.concatenate([earlier, later]), np.concatenate([later, earlier])
    for coder in coders:
        agreement, theirs = peers.get(coder, Estimate(None, reason=UNPAIRED)), panel.raters[own] == coder
        yield [
            make_estimate(POOLED, Key("agreement", escaped=True), "agreement with the others", agreement),
            *_list_confusions(field, panel.labels[own[theirs]], panel.labels[other[theirs]]),
        ]


def _list_confusions(field: Field, own: Labels, others: Labels) -> Iterator[Row]:
    """The commonest disagreements, each as a share of all comparisons with another coder's label."""
    differ = np.flatnonzero(own != others)
    counts = np.bincount(cells := number_rows(number_values(labels[differ]) for labels in (own, others)))
    for cell in np.argsort(-counts, kind="stable")[:CONFUSIONS]:
        codes = tuple(field.decode(labels[differ[pick_examples(cells)[cell]]]) for labels in (own, others))
        key = Key("confusion", codes, escaped=True)
        yield make_count(POOLED, key, _name_confusion(field, key), int(counts[cell]), len(own))


def _name_confusion(field: Field, key: Key) -> str:
    return " where another gave ".join(map(field.title_of, key.about))


def tabulate_coders(field: Field, pooled: Figures, names: Sequence[str], subject: str) -> Table:
    numbers, lines = isinstance(field, NumberField), []
    for name in names:
        if (own := pooled.under("coder", name)).find("labels"):
            timed = own["seconds"]
            pace = Cell(write_figure(timed), notes=[f"{timed.n:,} timed"]) if timed.n else Cell(aside="Not timed")
            confusions = [
                f"{_name_confusion(field, row.key)} × {row.numerator:,}" for row in own.list_parts("confusion")
            ]
            worst = Cell(aside="" if confusions else "None", notes=confusions, style="listed")
            compared = [Cell(own[each.key]) for each in GAPS] if numbers else [Cell(own["agreement"]), worst]
            lines.append([Cell(name), Cell(own["labels"].n), pace, *compared])
    titles: list[Heading] = ["Agrees with the others", TableColumn("Commonest disagreements", "apart")]
    if numbers:
        titles = [each.title.capitalize() for each in GAPS]
    return Table("Each coder", ["Coder", f"{subject.capitalize()}s coded", "Median pace", *titles], lines)
