"""Agreement between a study's raters: overall, by label, by pair and by coder."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from annotation.codebook import ChoiceField, Field, as_choice
from annotation.labels import FAILED
from annotation.messages import Message, Option
from annotation.models import Rater, Rating
from annotation.names import FINAL
from annotation.text import count_of
from mapping.mappers.examples import find_examples
from scoring.analyses.scope import Scope, Sources, name_raters, pick_sources
from scoring.display.table import (
    NOT_CHECKED,
    Cell,
    Line,
    Table,
    TableColumn,
    cover,
    note_disputes,
    write_figure,
    write_interval,
)
from scoring.display.terminal import Block, Styled, list_results, name_place
from scoring.figures.agreement import VARIANTS, Disputes, RatedField
from scoring.figures.rows import (
    POOLED,
    Figures,
    Group,
    Key,
    Results,
    Row,
    list_some,
    make_count,
    make_estimate,
    make_row,
)
from scoring.stats.agreement import COEFFICIENTS, UNPAIRED, Ratings
from scoring.stats.arrays import Bools, Ints, number_rows, pick_examples
from scoring.stats.estimation import Estimate
from scoring.stats.panel import compare_with_peers

CONFUSIONS = 3
RANDOM_SHARE = "Of a round with fewer second opinions, coders are compared only on the share marked at random."


def compare_raters(
    scope: Scope,
    names: Sequence[str] | None = None,
    *,
    by: str | None = None,
    field: str | None = None,
    by_label: bool = False,
    by_pair: bool = False,
    by_coder: bool = False,
    weighted: Collection[str] | None = None,
) -> Results:
    """Agreement on each field, pooled and for each value of `by`. Without `names`, between all the coders.

    `weighted` limits the design-weighted rows to raw agreement and those coefficients.
    """
    ledger = scope.ledger
    sources = pick_sources(ledger, names or [ledger.title(coder) for coder in ledger.coders])
    fields = [scope.choose_field(field)] if field else [as_choice(each) for each in ledger.codebook.fields]
    results = Results()
    for each in fields:
        raters = Raters(own := scope.narrow(each), sources, each)
        groups = own.group_answers(by)
        results.add(raters.measure(groups, by_label=by_label))
        results.add(raters.measure_by_design(groups, only=weighted))
        results.add(raters.compare_pairs() if by_pair else Results())
        results.warnings += raters.warn()
    if len(sources) < 2:
        reason = f"Agreement needs two {'raters' if names else 'coders'}, and there is {'one' if sources else 'none'}."
        results.mark(reason=reason)
        remedy = Option("Choose two or more with --raters.", "Tick two or more.")
        results.warnings.insert(0, Message(f"{reason} {name_raters(ledger)} ", remedy))
    coders = {name: rater for name, rater in sources.items() if rater and rater.kind == Rater.Kind.CODER}
    if by_coder and coders:
        timed = Rating.objects.filter(rater__in=list(coders.values())).exclude(seconds=None)
        seconds = dict(timed.values_list("id", "seconds").iterator())
        for each in fields:
            results.add(_profile_coders(scope.narrow(each), coders, each, seconds))
    return scope.finish(results, f"Agreement between: {', '.join(sources) or 'no coders'}", fields, by)


class Raters:
    """Some sources' labels of one field. Failed generations stay out: they would be agreement for free."""

    def __init__(self, scope: Scope, sources: Sources, field: ChoiceField) -> None:
        ledger, self.scope, self.sources, self.field = scope.ledger, scope, sources, field
        self.source = ",".join(sources) or None
        self.examples = find_examples(ledger, *sources.values()) & scope.answered
        places = np.flatnonzero([rater is not None for rater in sources.values()])
        given = ledger.sparse_labels([field], list(filter(None, sources.values())))
        rows, raters, labels, disputes = given.rows, places[given.raters], given.values, None
        self._failed = rows[labels == FAILED], raters[labels == FAILED]
        coders = sum(rater.kind == Rater.Kind.CODER for rater in sources.values() if rater)
        self._aside = find_unmarked(scope, field, coders)
        if FINAL in sources:
            finals = ledger.finals(field)
            disputes = Disputes(list(sources).index(FINAL), finals.disputed & ~self._aside)
            rows, labels = np.concatenate([rows, finals.rows]), np.concatenate([labels, finals.labels])
            raters = np.concatenate([raters, np.full(len(finals.rows), disputes.rater)])
        ratings = Ratings.gather(rows, raters, labels, len(ledger.responses))
        self._left_out = int((self._aside & scope.answered & (ratings.counts > 1)).sum())
        design = scope.read_final_design(field) if disputes and not coders else scope.design
        self.rated = RatedField(field, ratings.keep(~self._aside[ratings.rows]), design, disputes, scope.verify)

    def measure(
        self, groups: Sequence[Group], *, by_label: bool = False, only: Collection[str] | None = None
    ) -> Results:
        """The plain figures, from every label that can be compared."""
        return self.rated.measure(self._keep_answers(groups), by_label=by_label, only=only).mark(source=self.source)

    def measure_by_design(
        self, groups: Sequence[Group], *, apart: bool = True, only: Collection[str] | None
    ) -> Results:
        ratings, disputes, sampling = self.rated.ratings, self.rated.disputes, self.scope.read_sampling(self.field)
        if self._aside.any():
            sampling = sampling.subsample(~self._aside, self.scope.read_checks(self.field).share)
        # More coding would not fill a mapper's failure or a dispute, so both have been reached.
        reached = ratings.counts + np.bincount(self._failed[0], minlength=ratings.size) >= 2
        reached = reached | disputes.open if disputes else reached
        found = self.rated.measure_by_design(self._keep_answers(groups), sampling, reached, apart=apart, only=only)
        found.warnings += self.scope.read_sample(self.field).notices if found.rows else []
        return found.mark(source=self.source)

    def compare_pairs(self) -> Results:
        """`pair:A,B:STATISTIC`, for each two raters who share a response."""
        ratings, titles, results = self.rated.ratings, list(self.sources), Results()
        ratings = ratings.keep(self.scope.answered[ratings.rows])
        sides = np.sort([ratings.raters[entries] for entries in ratings.list_pairs()], axis=0)
        for first, second in ([titles[index] for index in pair] for pair in np.unique(sides, axis=1).T):
            pair = Raters(self.scope, {name: self.sources[name] for name in (first, second)}, self.field)
            found = pair.measure(self.scope.group_answers(), only=COEFFICIENTS)
            found.rows = [
                r.file_under("pair", f"{first},{second}", title=f"{first} and {second}: {r.title}") for r in found.rows
            ]
            results.add(found)
        return results

    def _keep_answers(self, groups: Sequence[Group]) -> list[Group]:
        return [group.keep(self.scope.answered & ~self.examples) for group in groups]

    def warn(self) -> list[str]:
        scope, key, titles, warnings = self.scope, self.field.key, list(self.sources), []
        system, (rows, raters) = scope.ledger.responses.system, self._failed
        for rater in np.unique(raters[scope.answered[rows]]):
            counts = np.bincount(system.codes[rows[(raters == rater) & scope.answered[rows]]])
            systems = list_some(f"{system.names[code]} {counts[code]:,}" for code in np.flatnonzero(counts))
            total = count_of(int(counts.sum()), scope.ledger.codebook.subject)
            warnings.append(f"{titles[rater]} failed to label {key} for {total}, which its figures omit: {systems}.")
        if shown := int(self.examples.sum()):
            warnings.append(f"Left out, as a mapper was shown their final labels: {count_of(shown, 'worked example')}.")
        if (self._aside & scope.answered).any():
            hard = f" That leaves out {self._left_out:,} more, since what was coded again is the harder part."
            warnings.append(RANDOM_SHARE + hard * bool(self._left_out))
        if FINAL not in self.sources:
            return warnings
        finals, ratings = scope.ledger.finals(self.field), self.rated.ratings
        settled = scope.answered & (finals.labels >= 0)
        if disputes := int((scope.answered & finals.disputed).sum()):
            warnings.append(
                f"Final labels of {key} omit {count_of(disputes, 'open dispute')}. Those are the harder ones, "
                "so agreement with final labels may look better than it is: see the worst and best case, or adjudicate."
            )
        if not settled.any():
            warnings.append(f"There are no final labels of {key} yet. {name_raters(scope.ledger)}")
        return warnings + [
            f"{title} helped to make the final labels of {key}, so agreement with them is not independent."
            for title in (titles[index] for index in np.unique(ratings.raters[settled[ratings.rows]]))
            if (source := self.sources[title]) and source.kind == Rater.Kind.CODER
        ]


def find_unmarked(scope: Scope, field: Field, coders: int = 2) -> Bools:
    """The responses that would bias a comparison of so many coders: those outside a round's random share."""
    if not coders or not any(round.share for round in scope.ledger.rounds):
        return np.zeros(len(scope.within), bool)
    checks = scope.read_checks(field)
    return np.asarray((checks.share < 1) & ~checks.marked & (coders > 1 or checks.selected.any()))


def read_panel(scope: Scope, field: ChoiceField) -> Ratings:
    """The labels in the scope on which coders may be compared. Raters are numbered as in `ledger.coders`."""
    given, kept = scope.ledger.sparse_labels([field], scope.ledger.coders), ~find_unmarked(scope, field)
    labels = np.where((scope.answered & kept)[given.rows], given.values, -1)
    return Ratings.gather(given.rows, given.raters, labels, len(kept))


def _profile_coders(
    scope: Scope, coders: dict[str, Rater], field: ChoiceField, seconds: dict[int, float | None]
) -> Results:
    """`coder:NAME:…`, for each of these coders. "The others" are all of the study's other coders."""
    ledger, panel, results = scope.ledger, read_panel(scope, field), Results()
    peers, given = compare_with_peers(panel, scope.design), ledger.sparse_labels([field], ledger.coders)
    earlier, later = panel.list_pairs()
    own, other = np.concatenate([earlier, later]), np.concatenate([later, earlier])
    for name, coder in coders.items():
        number = ledger.coders.index(coder) if coder in ledger.coders else -1
        ids = given.rating_ids[(given.raters == number) & (given.values >= 0) & scope.answered[given.rows]].tolist()
        taken, theirs = [seconds[pk] for pk in ids if pk in seconds], panel.raters[own] == number
        # The median, which a desk left open over lunch does not move.
        pace = {"value": float(np.median(np.array(taken)))} if taken else {"reason": "None of these ratings was timed."}
        agreement = peers.get(number, Estimate(None, reason=UNPAIRED))
        rows = [
            make_row(
                POOLED,
                Key("labels", escaped=True),
                f"{ledger.codebook.subject}s coded",
                value=len(ids),
                n=len(ids),
                unit="count",
            ),
            make_row(POOLED, Key("seconds", escaped=True), "median pace", n=len(taken), unit="seconds", **pace),
            make_estimate(POOLED, Key("agreement", escaped=True), "agreement with the others", agreement),
            *_list_confusions(field, panel.labels[own[theirs]], panel.labels[other[theirs]]),
        ]
        rows = [row.file_under("coder", name, title=f"{name}: {row.title}") for row in rows]
        results.add(
            Results(rows), field=field.key, source=name, total=int(scope.answered.sum()), seed=scope.design.seed
        )
    return results


def _list_confusions(field: ChoiceField, own: Ints, others: Ints) -> Iterator[Row]:
    """The commonest disagreements, each as a share of all comparisons with another coder's label."""
    differ = np.flatnonzero(own != others)
    counts = np.bincount(cells := number_rows([own[differ], others[differ]]))
    for cell in np.argsort(-counts, kind="stable")[:CONFUSIONS]:
        codes = tuple(field.decode(labels[differ[pick_examples(cells)[cell]]]) for labels in (own, others))
        key = Key("confusion", codes, escaped=True)
        yield make_count(POOLED, key, _name_confusion(field, key), int(counts[cell]), len(own))


def _name_confusion(field: ChoiceField, key: Key) -> str:
    return " where another gave ".join(map(field.title_of, key.about))


def tabulate_coefficients(
    caption: str,
    kind: str,
    lines: Sequence[tuple[Cell | str, Figures]],
    wanted: Iterable[str] = COEFFICIENTS,
    *,
    name: str = "",
    explained: bool = False,
    weighted: bool = False,
) -> Table:
    """A line for each of some places, fields or raters, and a column for each coefficient that any of them has.

    With `weighted`, the design-weighted raw agreement is noted under the plain one.
    """
    names = [each for each in wanted if any(figures.find(each) for _, figures in lines)]
    body = []
    for title, figures in lines:
        raw, cells = figures["agreement"], [show_bounded(figures, figures.find(each)) for each in names]
        if figures.find("fleiss_kappa") and not figures.find("alpha_ordinal"):
            cells = [
                Cell(aside="Not ordinal") if COEFFICIENTS[n].ordinal else c for n, c in zip(names, cells, strict=True)
            ]
        if weighted and (figure := write_figure(figures.under("weighted").find("agreement"))):
            cells[0] = replace(cells[0], notes=[f"{figure} weighted", *cells[0].notes])
        if not raw.n:
            cells = cover(cells, badge=NOT_CHECKED) if raw.unchecked else cover(cells, text=raw.reason)
        total = f"of {raw.total:,}" if raw.n < (raw.total or 0) else ""
        body.append([title, Cell(raw.n, notes=[total, *note_disputes(raw)]), *cells])
    columns = [TableColumn(COEFFICIENTS[each].title, meaning=COEFFICIENTS[each].meaning * explained) for each in names]
    return Table(caption, [kind, Message(Option("Responses", "Compared")), *columns], body, name=name, style="dense")


def show_bounded(figures: Figures, row: Row | None) -> Cell:
    bounds = figures.find_bounds(row)
    return Cell(
        row, notes=[f"{write_figure(end)} at {end.key.bound}" for end in bounds], style="bounded" * bool(bounds)
    )


def list_variants(
    title: str, figures: Figures, variants: Iterable[str] = VARIANTS, *, named: bool = True
) -> list[tuple[Cell | str, Figures]]:
    """A line, followed by its design-weighted and targeted lines. Those repeat its title if `named`."""
    return [(title, figures)] + [
        (
            Cell(title, notes=[VARIANTS[variant]], style="variant")
            if named
            else Cell(VARIANTS[variant].capitalize(), style="variant"),
            figures.under(variant),
        )
        for variant in variants
        if figures.under(variant).find("agreement")
    ]


def tabulate_pairs(pooled: Figures, titles: Sequence[str]) -> Table:
    pairs = (
        (f"{first} and {second}", pooled.under("pair", f"{first},{second}"))
        for first, second in combinations(titles, 2)
    )
    lines = [(title, figures) for title, figures in pairs if figures.find("agreement")]
    return tabulate_coefficients("Agreement by pair", "Pair", lines)


def tabulate_labels(field: ChoiceField, pooled: Figures) -> Table:
    weighted = pooled.under("weighted")
    sources = [(pooled, "prevalence", "Share of labels"), (pooled, "label_kappa", "Kappa for this label or not")]
    sources[1:1] = [(weighted, "prevalence", "Share, design-weighted")] if weighted.list_parts("prevalence") else []
    codes = [row.key.about[0] for row in pooled.list_parts("prevalence")]
    lines = [[field.title_of(code), *(figures.find(name, code) for figures, name, _ in sources)] for code in codes]
    return Table("By label", ["Label", *(title for _, _, title in sources)], lines)


def tabulate_coders(field: ChoiceField, pooled: Figures, names: Sequence[str], subject: str) -> Table:
    lines = []
    for name in names:
        if (own := pooled.under("coder", name)).find("labels"):
            timed = own["seconds"]
            pace = Cell(write_figure(timed), notes=[f"{timed.n:,} timed"]) if timed.n else Cell(aside="Not timed")
            confusions = [
                f"{_name_confusion(field, row.key)} × {row.numerator:,}" for row in own.list_parts("confusion")
            ]
            worst = Cell(aside="" if confusions else "None", notes=confusions, style="listed")
            lines.append([Cell(name), Cell(own["labels"].n), pace, Cell(own["agreement"]), worst])
    titles = ["Coder", f"{subject.capitalize()}s coded", "Median pace", "Agrees with the others"]
    return Table("Each coder", [*titles, TableColumn("Commonest disagreements", "apart")], lines)


def tabulate_summary(pooled: Figures, wanted: Iterable[str], subject: str) -> Table:
    """A line for each coefficient, with what it means."""
    lines = []
    for row in filter(None, map(pooled.find, wanted)):
        weighted = write_figure(pooled.under("weighted").find(row.key.name))
        interval = write_interval(row.low, row.high, row.unit)
        lines.append(
            [
                Cell(row.title, notes=[COEFFICIENTS[row.key.name].meaning], style="explained"),
                Cell(row, write_figure(row) or "Undefined", notes=[weighted and f"{weighted} design-weighted"]),
                Cell(interval) if interval else Cell(notes=[row.reason], style="why"),
                Cell(row.n),
            ]
        )
    return Table("Coefficients between coders", ["Measure", "Value", "95% interval", f"{subject.capitalize()}s"], lines)


def tabulate_prevalence(field: ChoiceField, pooled: Figures) -> Table:
    lines: list[Line] = [[field.title_of(r.key.about[0]), r, write_figure(r)] for r in pooled.list_parts("prevalence")]
    return Table(
        "How often each label was given", ["Label", TableColumn("Bar", "share"), "Share"], lines, style="headless"
    )


def list_agreement(results: Results, *, brief: bool) -> Iterator[Block]:
    """For a terminal. With `brief`, several fields share a table."""
    return list_results(results, _list_fields(results) if brief and len(results.by_field()) > 1 else None)


def _list_fields(results: Results) -> Iterator[Block]:
    fields = results.by_field()
    for place in results.by_place():
        lines: list[Line] = []
        for key, figures in ((key, places[place]) for key, places in fields.items()):
            for variant in ("", *VARIANTS):
                if raw := (part := figures.under(variant) if variant else figures).find("agreement"):
                    span = " to ".join(map(write_figure, part.find_bounds(raw)))
                    title = Cell(
                        key + f", {VARIANTS.get(variant)}" * bool(variant),
                        notes=[span and f"{raw.open_disputes:,} in dispute: {span}"],
                    )
                    lines.append([title, raw, *(part.find(name) or "undefined" for name in ("alpha", "ac1")), raw.n])
        yield from ("", Styled(name_place(place, results.subject)))
        yield Table("", ["Field", "Raw agreement", "Alpha", "AC1", "n"], lines, style="stacked")
    yield "--field KEY gives every coefficient of a field, and the reason for any that is missing."
