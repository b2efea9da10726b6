"""A study's systems scored, each with the reliability of its labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from annotation.codebook import ChoiceField, RubricScore
from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.models import Rater
from annotation.names import FINAL
from annotation.text import count_of
from scoring.analyses.agreement import Raters
from scoring.analyses.contrasts import Contrast, pair_responses
from scoring.analyses.scope import Scope
from scoring.analyses.sources import Sources, list_mappers, name_raters, pick_sources
from scoring.display.table import (
    NOT_CHECKED,
    Badge,
    Cell,
    Heading,
    Table,
    TableColumn,
    mark_basis,
    note_bounds,
    note_disputes,
    write_figure,
    write_interval,
)
from scoring.figures.coefficients import find_lead
from scoring.figures.contrasts import describe_pairing, measure_contrasts
from scoring.figures.differences import measure_differences
from scoring.figures.pairs import PairScoring, measure_pairs, measure_verdicts
from scoring.figures.rows import Figures, Group, Key, Results, Row, make_count, name_cases
from scoring.figures.scores import measure_scores
from scoring.stats.arrays import Ints
from scoring.stats.bounds import FEW_CASES
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic

HEADLINE = ("accuracy", "macro_f1")


def list_headlines(statistics: Sequence[Statistic]) -> list[Statistic]:
    """Those that a leaderboard shows: the one that ranks it, and macro-F1 beside accuracy."""
    return [each for each in statistics if each is statistics[0] or each.key in HEADLINE]


def score_systems(
    scope: Scope,
    names: Sequence[str] = (FINAL,),
    *,
    by: str | None = None,
    check: Sequence[Rater] | None = None,
    by_label: bool = False,
    differences: bool = False,
    every_pair: bool = True,
    system: str | None = None,
    contrast: Contrast | None = None,
) -> Results:
    """Scores from the first of `names` to label each response. `check` replaces the mappers to set against final.

    `system` keeps only that system's rows.
    """
    ledger, field, gold, sources = scope.ledger, scope.field, scope.scorings[0].key, pick_scorable(scope, names)
    if scope.is_tag(by) and not isinstance(field, RubricScore):
        by = None
    (labelling, origins), everyone = (
        scope.read_labels(sources, field),
        scope.group_systems(None if scope.is_tag(by) else by),
    )
    groups, scores = (
        [group for group in everyone if system in (None, group.place.system)],
        Results(statistics=scope.statistics),
    )
    for scoring in scope.scorings:
        details = {"verify": scope.verify, "by_label": by_label, "coverage": scoring.key is gold}
        if isinstance(scoring, PairScoring):
            asked: dict[str, Any] = {"differences": differences, "every_pair": every_pair, "system": system}
            scores.add(measure_pairs(scoring, labelling, scope.group_blocks(by), **asked))
            if system is None and field is ledger.codebook.primary:
                answers = scope.gold.keep(scope.answered)
                scores.add(measure_verdicts(field, answers, labelling, verify=scope.verify, by_label=by_label))
        else:
            scores.add(measure_scores(scoring, labelling, groups, **details))
    scores.warnings += scope.read_sample(field).notices if any(row.basis == "sample" for row in scores.rows) else []
    scores.add(_score_tags(scope, sources, groups) if scope.is_tag(by) else Results())
    items, wholes = ledger.responses.item.codes, [group for group in everyone if not group.place.group]
    for scoring in scope.scorings:
        if differences and not isinstance(scoring, PairScoring):
            whose: dict[str, Any] = {"system": system, "every_pair": every_pair}
            scores.add(
                measure_differences(scoring.statistics, scoring.key, labelling, items, wholes, **whose), field=field.key
            )
        if contrast:
            pairing, parts = pair_responses(scope, contrast, scoring)
            scores.add(
                measure_contrasts(scoring, labelling, pairing, [p for p in parts if system in (None, p.place.system)])
            )
            scores.add(describe_pairing(pairing))

    systems, mixture = [group for group in groups if not group.place.group], len(sources) > 1
    if mixture:
        used = np.where(scope.answered & gold.given, origins, -1)
        scores.add(_count_origins(list(sources), used, systems), field=field.key, seed=scope.design.seed)
    if labelling.disputed is not None and (disputes := int((labelling.disputed & scope.within & gold.given).sum())):
        fate = "take the next source's label, if any" if list(sources)[-1] != FINAL else "are left out"
        lead = scope.statistics[0]
        moved = "accuracy" if lead.key == "accuracy" else f"“{lead.title}”"
        scores.warnings.append(
            f"{count_of(disputes, 'open dispute')}: until adjudicated, such {scope.scorings[0].subject}s {fate}. "
            f"The {' and '.join(name_cases(lead.higher_is_better))} case show how far the decisions could move {moved}."
        )
    results = scores.mark(source=",".join(sources), mixture=mixture)
    results.add(_check_labels(scope, None, systems))
    for mapper in list_mappers(sources) if check is None else check:
        results.add(_check_labels(scope, mapper, systems))
    heading = f"{scope.title} from the labels of: {', then '.join(sources)}{' (a mixture)' if mixture else ''}"
    return scope.finish(results, heading, [field], by)


def _score_tags(scope: Scope, sources: Sources, systems: Sequence[Group]) -> Results:
    """Each system's score on the criteria that have each tag, over the responses where those have positive points."""
    results = Results()
    for tag in scope.tags:
        own = scope.about(scope.find_rubric().by_tag(tag))
        [scoring], labelling = own.scorings, own.read_labels(sources, own.field)[0]
        groups = [Group(system.rows, system.place._replace(group=tag)).keep(scoring.key.given) for system in systems]
        results.add(measure_scores(scoring, labelling, [group for group in groups if len(group.rows)]))
    return results


def pick_scorable(scope: Scope, names: Sequence[str]) -> Sources:
    ledger, sources = scope.ledger, pick_sources(scope.ledger, names)
    scope.require_responses()
    if len({mapper.name for mapper in list_mappers(sources)}) < len(list_mappers(sources)):
        raise Refusal(
            "A figure cannot mix two versions of one mapper. Name one of them", Option(" in --labels", ""), "."
        )
    if list(sources) == [FINAL] and scope.answered.any() and not scope.has_final_labels():
        parts = ["There are no final labels yet." if scope.split is None else "This split has no final labels yet."]
        if disputes := int((ledger.finals(scope.field).disputed & scope.within).sum()):
            parts.append(f"Adjudicate the {count_of(disputes, 'open dispute')}.")
        if ledger.count_set_aside(scope.field):
            remedy = Option(": --codebook-version reads them.", ".")
            parts.append(Message("Ratings made with other label codes are set aside", remedy))
        choose = Message(Option("Score from one with --labels NAME.", "Choose one under Labels."))
        parts += [name_raters(ledger), choose if ledger.coders or ledger.mappers else "Code or map first."]
        raise Refusal(Message(" ").join(parts))
    return sources


def _count_origins(titles: list[str], origins: Ints, groups: Sequence[Group]) -> Results:
    rows = []
    for group in groups:
        counts = np.bincount(origins[group.rows] + 1, minlength=len(titles) + 1)[1:].tolist()
        rows += [
            make_count(group.place, Key("source", (title,)), f"Labels from {title}", count, sum(counts))
            for title, count in zip(titles, counts, strict=True)
        ]
    order = ", else ".join(titles)
    return Results(rows, [f"These scores are a mixture of labels ({order}), and are not corrected for mapper error."])


def _check_labels(scope: Scope, mapper: Rater | None, groups: Sequence[Group]) -> Results:
    """The mapper against final labels, under `mapper:NAME`; or without one, coder against coder, under `coders`."""
    sources: Sources = {scope.ledger.title(coder): coder for coder in scope.ledger.coders}
    noun, prefix, title = scope.field.noun, ["coders"], "Coders"
    wanted, lack = ["cohen_kappa", "alpha", "alpha_interval"], f"{noun}s from two coders"
    if mapper:
        name = scope.ledger.title(mapper)
        sources, prefix, title = {name: mapper, FINAL: None}, ["mapper", name], f"{name} against final"
        wanted, lack = ["cohen_kappa", "mae"], f"both a final {noun} and one from {name}"
    raters, unchecked = (
        Raters(scope, sources, scope.field),
        f"Not checked: none of these {scope.scorings[0].subject}s has {lack}.",
    )
    plain, weighted = raters.measure(groups, only=wanted), raters.measure_by_design(groups, apart=False, only=())
    rows = [row if row.n else row.amend(reason=unchecked, unchecked=True) for row in plain.rows]
    rows += [row for row in weighted.rows if not row.key.bound]
    rows = [row.file_under(*prefix, title=f"{title}: {row.title}") for row in rows]
    return Results(rows, plain.warnings + weighted.warnings)


def rank_systems(results: Results) -> list[Figures]:
    """Each system under each condition, the highest first."""
    systems = [figures for place, figures in results.by_place().items() if place.system and not place.group]
    systems = [figures for figures in systems if not figures.lead.key.under]  # a contrast's place has no score
    if any(each.key == STRENGTH and each.linearised for each in results.statistics):  # pairs come ranked
        return systems
    return sorted(systems, key=lambda figures: 1 if (value := figures.lead.value) is None else -value)


def is_clear(difference: Row) -> bool:
    return bool(difference.side) and (difference.cases or 0) >= FEW_CASES


def note_unmarked(difference: Row) -> str | None:
    """A rate may rest on far fewer cases than the systems share."""
    few = difference.side and not is_clear(difference)
    return f"not clear: only {count_of(difference.cases or 0, 'case')}" if few else None


def tabulate_leaderboard(
    systems: Sequence[Figures], statistics: Sequence[Statistic], mappers: Sequence[str], link: Callable[[str], str]
) -> Table:
    (first, *others), lines = list_headlines(statistics), []
    for figures in systems:
        lead = figures.lead
        lines.append(
            [
                Cell(figures.place, link=link(str(figures.place.system))),
                Cell(lead, style="lead"),
                Cell(lead, notes=note_disputes(lead, figures.find_bounds(lead))),
                *(Cell(figures[each.key]) for each in others),
                _show_coverage(figures),
                _show_reliability(figures.under("coders")),
                *(_show_reliability(figures.under("mapper", title)) for title in mappers),
            ]
        )
    noun = "value" if systems and systems[0].under("coders").find("icc") else "label"
    checks = ["Coders agree", *(f"{title} agrees with final {noun}s" for title in mappers)]
    columns = [
        TableColumn(f"{first.title}, plotted from", "plot", axis=first.bounds, unit=first.unit),
        *(TableColumn(each.title) for each in others),
        TableColumn("Responses covered", "apart"),
    ]
    return Table(
        "Scores", ["System", first.title, *columns, *(TableColumn(each, "check-cell") for each in checks)], lines
    )


def _show_coverage(figures: Figures) -> Cell:
    if not (covered := figures.find("coverage", "labelled")):
        return Cell(aside="No gold" if figures.find("accuracy") else "Nothing to score")
    failed = figures.find("coverage", "no_response")
    gaps = [row for row in figures.list_parts("coverage") if len(row.key.about) == 1 and row not in (covered, failed)]
    notes = [f"{row.title}: {row.numerator:,}" for row in gaps + figures.list_parts("source")]
    notes += [f"Failed generations: {failed.numerator:,}"] if failed else []
    return Cell(f"{covered.numerator:,} of {covered.denominator:,}", badge=mark_basis(covered), notes=notes)


def _show_reliability(figures: Figures) -> Cell:
    raw = find_lead(figures)
    assert raw
    disputes, error = note_disputes(raw, figures.find_bounds(raw)), write_figure(figures.find("mae"))
    if raw.value is None and not error:
        if raw.n:  # compared, as where every rating is the same, but with no coefficient
            return Cell(raw, "Undefined", f"of {raw.n:,}", [raw.reason, *disputes])
        return Cell(badge=NOT_CHECKED, notes=disputes)
    weighted = write_figure(figures.under("weighted").find(raw.key.name))
    kappa, alpha = (write_figure(figures.find(name)) for name in ("cohen_kappa", "alpha"))
    text = write_figure(raw) if raw.unit == "share" else f"ICC {write_figure(raw) or 'undefined'}"
    notes = [write_interval(raw.low, raw.high, raw.unit), weighted and f"{weighted} weighted"]
    notes.append(f"kappa {kappa}" if kappa else alpha and f"alpha {alpha}")
    return Cell(raw, text, f"of {raw.n:,}", [*notes, error and f"mean absolute error {error}", *disputes])


def tabulate_scores(places: Sequence[Figures], statistics: Sequence[Statistic], by: str | None = None) -> Table:
    """With `by`, a place's group has a column of that name."""
    lines = []
    for figures in places:
        row = figures.lead
        notes = [note_bounds(figures.find_bounds(row))]
        scored = Cell(row.n, f"{row.n:,} of {row.total:,}", badge=mark_basis(row), notes=notes, style="badged")
        place = (
            [Cell(figures.place._replace(group=None)), Cell(figures.place.group or "All")]
            if by
            else [Cell(figures.place)]
        )
        lines.append([*place, scored, *(Cell(figures.find(each.key)) for each in statistics)])
    columns: list[Heading] = [
        "System",
        *[TableColumn(by or "", "")] * bool(by),
        Message(Option("Responses", "Scored")),
        *(each.title for each in statistics),
    ]
    return Table("Scores, with 95% intervals for new cases", columns, lines, style="dense")


def tabulate_rates(systems: Sequence[Figures], statistics: Sequence[Statistic]) -> Table:
    """All but the headlines, each with its counts."""

    def show(row: Row, statistic: Statistic) -> Cell:
        part = "weighted, " * statistic.counts if row.numerator is None else f"{row.numerator:,} "
        return Cell(row, notes=[None if row.value is None else f"{part}of {row.n:,}"])

    rates = [each for each in statistics if each not in list_headlines(statistics)]
    lines = [[Cell(figures.place), *(show(figures[each.key], each) for each in rates)] for figures in systems if rates]
    return Table("Rates", ["System", *(TableColumn(each.title, meaning=each.meaning) for each in rates)], lines)


def read_confusions(field: ChoiceField, figures: Figures) -> list[list[Row]]:
    """Gold by label; empty where nothing was scored."""
    cells, width = figures.list_parts("confusion"), len(field.outcomes)
    return [cells[start : start + width] for start in range(0, len(cells), width)]


def tabulate_confusions(field: ChoiceField, figures: Figures) -> Table:
    lines, weighted = [], figures["accuracy"].numerator is None
    for gold, rows in zip(field.codes, read_confusions(field, figures), strict=True):
        cells = [
            Cell(
                write_figure(row) or "–" if weighted else row.numerator,
                style="muted" if not row.value else "hit" if label == gold else "miss",
            )
            for label, row in zip(field.outcomes, rows, strict=True)
        ]
        scores = [figures.find(name, gold) for name in ("precision", "recall", "f1")]
        lines.append([field.title_of(gold), *cells, rows[0].n, *scores])
    labels = [TableColumn(field.title_of(code), "span") for code in field.outcomes]
    columns: list[Heading] = ["Gold ↓   Labelled as →", *labels, "Responses", "Precision", "Recall", "F1"]
    return Table(f"Gold against label {figures.place.condition or ''}", columns, lines, style="dense gold-matrix")


def tabulate_differences(systems: Sequence[Figures], statistics: Sequence[Statistic]) -> Table:
    """One system's, conditions first: there are fewer of them."""

    def show(row: Row | None) -> Cell:
        badge = Badge("clear", "clear") if row and is_clear(row) else None
        return Cell(row, badge=badge, notes=[note_unmarked(row) if row else None])

    lines = []
    for figures in systems:
        gaps, origin = figures.under("difference"), figures.place.condition and f"from {figures.place.name}"
        for row in sorted(gaps.list_parts(statistics[0].key), key=lambda row: row.key.about[0] == "system"):
            cells = [show(gaps.find(each.key, *row.key.about)) for each in statistics]
            lines.append([Cell(row.versus, notes=[origin]), Cell(row.cases), *cells])
    return Table("Paired differences", ["Minus", "Cases", *(each.title for each in statistics)], lines, style="dense")
