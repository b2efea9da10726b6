"""Agreement between a study's raters: overall, by label, by pair and by coder."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from annotation.codebook import Field, MultipleField, NumberField, RubricScore
from annotation.labels import FAILED
from annotation.messages import Message, Option
from annotation.models import Rater, Rating
from annotation.names import FINAL
from annotation.text import count_of
from mapping.mappers.examples import find_examples
from scoring.analyses.coders import profile_coders
from scoring.analyses.scope import Scope
from scoring.analyses.sources import Sources, name_raters, pick_sources
from scoring.analyses.units import GRADE, AllCriteria, choose_compared, list_compared, read_units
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
from scoring.display.terminal import Block, Styled, list_places, list_results, name_place
from scoring.figures.agreement import VARIANTS, Disputes, RatedField
from scoring.figures.coefficients import about_label, find_lead, find_scale
from scoring.figures.rows import Figures, Group, Place, Results, Row, list_some
from scoring.stats.agreement import COEFFICIENTS, Ratings
from scoring.stats.arrays import Bools

_BRIEF_COLUMNS = (
    {"agreement": "Raw agreement", "alpha": "Alpha", "ac1": "AC1"},
    {"icc": "ICC(2,1)", "alpha_interval": "Interval alpha", "mae": "Mean abs. error"},
)
BY_SIDE = "A pair counts under both its systems, and there its verdict is read as that system's win, tie or loss."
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
    fields = [choose_compared(ledger.codebook, field)] if field else list_compared(ledger.codebook)
    results = Results()
    for each in fields:
        raters = Raters(scope.narrow(each), sources, each)
        groups = raters.units.group(by)
        results.add(raters.measure(groups, by_label=by_label))
        results.add(raters.measure_by_design(groups, only=weighted))
        results.add(raters.compare_pairs() if by_pair else Results())
        results.warnings += raters.warn()
        if isinstance(each, RubricScore) and scope.is_tag(by):
            results.rows += _compare_by_tag(scope, sources, each, weighted)
    results.warnings += [BY_SIDE] * (by == "system" and ledger.codebook.on_pairs)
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
            own = scope.narrow(each)
            results.add(profile_coders(read_units(own, each), read_panel(own, each), coders, seconds))
    coded = [each for each in fields if not isinstance(each, AllCriteria)]
    return scope.finish(results, f"Agreement between: {', '.join(sources) or 'no coders'}", coded, by)


def _compare_by_tag(scope: Scope, sources: Sources, score: RubricScore, weighted: Collection[str] | None) -> list[Row]:
    """The score that each tag's criteria give, of the responses that have one."""
    rows = []
    for tag in scope.tags:
        own = scope.narrow(field := score.by_tag(tag))
        if own.answered.any():
            raters, groups = Raters(own, sources, field), [Group(np.flatnonzero(own.answered), Place(group=tag))]
            rows += raters.measure(groups).rows + raters.measure_by_design(groups, only=weighted).rows
    return rows


class Raters:
    """Some sources' labels of one field, of any kind. Failed generations stay out: they would be agreement for free.

    Arrays and groups are of `units`, which are the responses unless the field is all of a rubric's criteria.
    """

    def __init__(self, scope: Scope, sources: Sources, field: Field) -> None:
        self.scope, self.sources, self.field, self.source = scope, sources, field, ",".join(sources) or None
        self.units = units = read_units(scope, field)
        self.examples = find_examples(scope.ledger, *sources.values()) & scope.answered
        places = np.flatnonzero([rater is not None for rater in sources.values()])
        given = units.read(list(filter(None, sources.values())))
        rows, raters, labels, disputes = given.rows, places[given.raters], given.values, None
        self._failed = rows[labels == FAILED], raters[labels == FAILED]
        coders = sum(rater.kind == Rater.Kind.CODER for rater in sources.values() if rater)
        self._aside = find_unmarked(scope, units.coded, coders)
        kept, size = ~self._aside[units.owners], len(units.owners)
        if FINAL in sources:
            disputes = Disputes(list(sources).index(FINAL), units.disputed & kept)
            rows, labels = np.concatenate([rows, np.arange(size)]), np.concatenate([labels, units.finals])
            raters = np.concatenate([raters, np.full(size, disputes.rater)])
        ratings = Ratings.gather(rows, raters, labels, size)
        self._left_out = len(np.unique(units.owners[~kept & units.answered & (ratings.counts > 1)]))
        # More coding would not fill a mapper's failure or a dispute, so both have been reached.
        waiting = disputes.open if disputes else False
        self._reached = (ratings.counts * kept + np.bincount(self._failed[0], minlength=size) >= 2) | waiting
        if isinstance(field, AllCriteria):  # a lone grade does not count toward chance
            kept &= (ratings.counts > 1) | waiting
        design = units.final_design if disputes and not coders else units.design
        side_b = sides.system_b.equals if (sides := scope.ledger.responses.sides) else None
        self.rated = RatedField(field, ratings.keep(kept[ratings.rows]), design, disputes, scope.verify, side_b)

    def measure(
        self, groups: Sequence[Group], *, by_label: bool = False, only: Collection[str] | None = None
    ) -> Results:
        """The plain figures, from every label that can be compared."""
        return self.rated.measure(self._keep_answers(groups), by_label=by_label, only=only).mark(source=self.source)

    def measure_by_design(
        self, groups: Sequence[Group], *, apart: bool = True, only: Collection[str] | None
    ) -> Results:
        coded, groups = self.units.coded, self._keep_answers(groups)
        sampling = self.scope.read_sampling(coded)
        if self._aside.any():
            sampling = sampling.subsample(~self._aside, self.scope.read_checks(coded).share)
        sampling = sampling.take(self.units.owners)
        found = self.rated.measure_by_design(groups, sampling, self._reached, apart=apart, only=only)
        found.warnings += self.scope.read_sample(coded).notices if found.rows else []
        return found.mark(source=self.source)

    def compare_pairs(self) -> Results:
        """`pair:A,B:STATISTIC`, for each two raters who share a response."""
        ratings, titles, results = self.rated.ratings, list(self.sources), Results()
        ratings = ratings.keep(self.units.answered[ratings.rows])
        sides = np.sort([ratings.raters[entries] for entries in ratings.list_pairs()], axis=0)
        for first, second in ([titles[index] for index in pair] for pair in np.unique(sides, axis=1).T):
            pair = Raters(self.scope, {name: self.sources[name] for name in (first, second)}, self.field)
            found = pair.measure(pair.units.group(), only=COEFFICIENTS)
            found.rows = [
                r.file_under("pair", f"{first},{second}", title=f"{first} and {second}: {r.title}") for r in found.rows
            ]
            results.add(found)
        return results

    def _keep_answers(self, groups: Sequence[Group]) -> list[Group]:
        usable = (self.scope.answered & ~self.examples)[self.units.owners]
        return [group.keep(usable) for group in groups]

    def warn(self) -> list[str]:
        scope, units, key, titles, warnings = self.scope, self.units, self.field.key, list(self.sources), []
        system, (rows, raters), answered = scope.ledger.responses.system, self._failed, units.answered
        for rater in np.unique(raters[answered[rows]]):
            counts = np.bincount(system.codes[units.owners[rows[(raters == rater) & answered[rows]]]])
            systems = list_some(f"{system.names[code]} {counts[code]:,}" for code in np.flatnonzero(counts))
            total = count_of(int(counts.sum()), units.noun)
            task = f"give {total}" if isinstance(self.field, AllCriteria) else f"label {key} for {total}"
            warnings.append(f"{titles[rater]} failed to {task}, which its figures omit: {systems}.")
        if shown := int(self.examples.sum()):
            warnings.append(f"Left out, as a mapper was shown their final labels: {count_of(shown, 'worked example')}.")
        if (self._aside & scope.answered).any():
            hard = f" That leaves out {self._left_out:,} more, since what was coded again is the harder part."
            warnings.append(RANDOM_SHARE + hard * bool(self._left_out))
        if FINAL not in self.sources:
            return warnings
        ratings, settled = self.rated.ratings, answered & (units.finals >= 0)
        kind = "values" if isinstance(self.field, NumberField) else "labels"
        kind, finals = ("grades", "grades") if isinstance(self.field, AllCriteria) else (kind, f"{kind} of {key}")
        if disputes := int((answered & units.disputed).sum()):
            bounded = find_scale(self.field).has_bounds(len({*ratings.raters.tolist(), titles.index(FINAL)}))
            remedy = "see the worst and best case, or adjudicate" if bounded else "adjudicate them"
            omitted = count_of(disputes, "disputed grade" if kind == "grades" else "open dispute")
            warnings.append(
                f"Final {finals} omit {omitted}. Those are the harder ones, "
                f"so agreement with final {kind} may look better than it is: {remedy}."
            )
        if not settled.any():
            warnings.append(f"There are no final {finals} yet. {name_raters(scope.ledger)}")
        return warnings + [
            f"{title} helped to make the final {finals}, so agreement with them is not independent."
            for title in (titles[index] for index in np.unique(ratings.raters[settled[ratings.rows]]))
            if (source := self.sources[title]) and source.kind == Rater.Kind.CODER
        ]


def find_unmarked(scope: Scope, field: Field, coders: int = 2) -> Bools:
    """The responses that would bias a comparison of so many coders: those outside a round's random share."""
    if not coders or not any(round.share for round in scope.ledger.rounds):
        return np.zeros(len(scope.within), bool)
    checks = scope.read_checks(field)
    return np.asarray((checks.share < 1) & ~checks.marked & (coders > 1 or checks.selected.any()))


def read_panel(scope: Scope, field: Field) -> Ratings:
    """The labels in the scope on which coders may be compared, by unit. Raters are numbered as in `ledger.coders`."""
    units = read_units(scope, field)
    given, kept = units.read(scope.ledger.coders), (scope.answered & ~find_unmarked(scope, units.coded))[units.owners]
    return Ratings.gather(given.rows, given.raters, np.where(kept[given.rows], given.values, -1), len(kept))


def tabulate_coefficients(
    caption: str,
    kind: str,
    lines: Sequence[tuple[Cell | str, Figures]],
    wanted: Iterable[str] = COEFFICIENTS,
    *,
    explained: bool = False,
    weighted: bool = False,
) -> Table:
    """A line for each of some places, fields or raters, and a column for each coefficient that any of them has.

    With `weighted`, the design-weighted raw agreement or ICC is noted under the plain one.
    """
    names = [each for each in wanted if any(figures.find(each) for _, figures in lines)]
    body = []
    for title, figures in lines:
        raw, cells = (
            find_lead(figures) or figures["agreement"],
            [show_bounded(figures, figures.find(each)) for each in names],
        )
        # An ordinal coefficient leaves out what has no place on the scale.
        cells = [
            replace(cell, notes=[*cell.notes, f"n = {row.n:,}"]) if row and 0 < row.n < raw.n else cell
            for cell, row in zip(cells, map(figures.find, names), strict=True)
        ]
        if figures.find("fleiss_kappa") and not figures.find("alpha_ordinal"):
            cells = [
                Cell(aside="Not ordinal") if COEFFICIENTS[n].ordinal else c for n, c in zip(names, cells, strict=True)
            ]
        if weighted and raw.key.name in names and (figure := write_figure(find_lead(figures.under("weighted")))):
            lead = cells[place := names.index(raw.key.name)]
            cells[place] = replace(lead, notes=[f"{figure} weighted", *lead.notes])
        if not raw.n:
            cells = cover(cells, badge=NOT_CHECKED) if raw.unchecked else cover(cells, text=raw.reason)
        total = f"of {raw.total:,}" if raw.n < (raw.total or 0) else ""
        body.append([title, Cell(raw.n, notes=[total, *note_disputes(raw)]), *cells])
    columns = [TableColumn(COEFFICIENTS[each].title, meaning=COEFFICIENTS[each].meaning * explained) for each in names]
    return Table(caption, [kind, Message(Option("Responses", "Compared")), *columns], body, style="dense")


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
        if find_lead(figures.under(variant))
    ]


def tabulate_pairs(pooled: Figures, titles: Sequence[str]) -> Table:
    pairs = (
        (f"{first} and {second}", pooled.under("pair", f"{first},{second}"))
        for first, second in combinations(titles, 2)
    )
    lines = [(title, figures) for title, figures in pairs if find_lead(figures)]
    return tabulate_coefficients("Agreement by pair", "Pair", lines)


def tabulate_labels(field: Field, pooled: Figures) -> Table:
    """Empty for numbers."""
    if isinstance(field, MultipleField):
        return _tabulate_each_label(field, pooled)
    weighted, noun = pooled.under("weighted"), GRADE if isinstance(field, AllCriteria) else "label"
    sources = [(pooled, "prevalence", f"Share of {noun}s"), (pooled, "label_kappa", f"Kappa for this {noun} or not")]
    sources[1:1] = [(weighted, "prevalence", "Share, design-weighted")] if weighted.list_parts("prevalence") else []
    codes = [row.key.about[0] for row in pooled.list_parts("prevalence")]
    lines = [[field.title_of(code), *(figures.find(name, code) for figures, name, _ in sources)] for code in codes]
    return Table(f"By {noun}", [noun.capitalize(), *(title for _, _, title in sources)], lines)


def _tabulate_each_label(field: MultipleField, pooled: Figures) -> Table:
    first = about_label(field.codes[0])
    names = ["agreement", "cohen_kappa" if pooled.find("cohen_kappa", *first) else "fleiss_kappa", "alpha", "ac1"]
    lines = [
        [title, figures.find("prevalence", code), *(figures.find(name, *about_label(code)) for name in names)]
        for code in field.codes
        for title, figures in list_variants(field.title_of(code), pooled, ["weighted"])
        if figures.find("prevalence", code)
    ]
    columns = ["Label", "Share of ratings", *(COEFFICIENTS[name].title for name in names)]
    return Table("By label", columns, lines, style="dense")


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


def tabulate_prevalence(field: Field, pooled: Figures) -> Table:
    lines: list[Line] = [[field.title_of(r.key.about[0]), r, write_figure(r)] for r in pooled.list_parts("prevalence")]
    return Table(
        "How often each label was given", ["Label", TableColumn("Bar", "share"), "Share"], lines, style="headless"
    )


def list_agreement(results: Results, *, brief: bool, pooled: Field | None = None) -> Iterator[Block]:
    """For a terminal. With `brief`, several fields share a table. The rows of the `pooled` criteria count grades."""
    if brief and len(results.by_field()) > 1:
        return list_results(results, _list_fields(results))
    return list_results(results, list_places(results, results.rows, {pooled.key: GRADE} if pooled else {}))


def _list_fields(results: Results) -> Iterator[Block]:
    fields = results.by_field()
    for place in results.by_place():
        parts = [
            (key + f", {VARIANTS.get(variant)}" * bool(variant), own[place].under(*filter(None, [variant])))
            for key, own in fields.items()
            for variant in ("", *VARIANTS)
            if place in own
        ]
        blocks: list[Block] = [Styled(name_place(place, results.subject))]
        for columns in _BRIEF_COLUMNS:
            if kind := [(title, part) for title, part in parts if part.find(next(iter(columns)))]:
                names = [name for name in columns if any(part.find(name) for _, part in kind)]
                lines = [_list_field(title, part, names) for title, part in kind]
                blocks += [Table("", ["Field", *map(columns.__getitem__, names), "n"], lines, style="stacked"), ""]
        yield from ("", *blocks[:-1])
    yield "--field KEY gives every coefficient of a field, and the reason for any that is missing."


def _list_field(title: str, figures: Figures, names: Sequence[str]) -> Line:
    lead, error = figures[names[0]], figures.find("mae")
    span = " to ".join(map(write_figure, figures.find_bounds(error or lead)))
    notes = [span and f"{lead.open_disputes:,} in dispute: {'error ' * bool(error)}{span}"]
    return [Cell(title, notes=notes), *(figures.find(name) or "-" for name in names), lead.n]
