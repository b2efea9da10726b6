"""A study's scores corrected for one mapper's errors."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from annotation.codebook import ChoiceField, Field
from annotation.codebook.rubric import Untrapped, is_composite
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.columns import group_rows
from annotation.messages import Option
from annotation.models import Rater, Round
from annotation.names import FINAL, name_round, pick_mapper
from annotation.rounds.design import read_mapper_strata
from annotation.rounds.weights import Sample, find_tuning, read_sample
from annotation.text import count_of
from scoring.analyses.contrasts import Contrast, name_owner, pair_responses
from scoring.analyses.scope import Scope
from scoring.analyses.sources import find_mappers, name_raters
from scoring.display.table import (
    Badge,
    Cell,
    Heading,
    Line,
    Table,
    TableColumn,
    write_change,
    write_figure,
    write_interval,
)
from scoring.display.terminal import Block, list_heading, list_warnings
from scoring.figures.contrasts import correct_contrasts, describe_pairing
from scoring.figures.corrected import Corrected, Leaderboard, ThreeScores, correct_scores
from scoring.figures.corrected_pairs import correct_pairs
from scoring.figures.definitions import Scoring, list_extremes
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.pairs import PairScoring
from scoring.figures.rows import Group, Place, Row
from scoring.stats.arrays import number_rows
from scoring.stats.correction import CERTAIN
from scoring.stats.scores import NoGold
from scoring.stats.statistic import Statistic

TARGETS = (
    "New cases: how the system would do on more cases like these. "
    "These items: what people would have found had they coded all of these very responses. Intervals are 95%."
)
VERDICTS = {
    "reversed": Badge("Reversed", "bad"),
    "confirmed": Badge("Confirmed", "good"),
    "separated": Badge("Separated", "warn"),
    "undecided": Badge("Undecided"),
}
SIDES = ["Corrected", "Mapper only", "People only"]
FEW_PAIRS = 15


def correct_study(scope: Scope, names: Sequence[str], **details: Any) -> list[Corrected]:
    """`correct_systems` for each scored field that the mappers label."""
    _pick_mappers(scope, names)
    scopes = [each for each in scope.list_scored() if scope.chosen or find_labellers(each, names)]
    return [correct_systems(each, names, **details) for each in scopes or [scope]]


def _pick_mappers(scope: Scope, names: Sequence[str]) -> list[Rater]:
    """One; or one that reads the primary field and another that only grades the criteria."""
    ledger, mappers = scope.ledger, []
    if FINAL not in names and len(names) <= 1 + bool(ledger.codebook.criteria):
        mappers = [pick_mapper(ledger.raters, name) for name in names]
    jobs = [ledger.codebook.primary], ledger.codebook.criteria
    if not mappers or (mappers[1:] and any(len(find_mappers(ledger, mappers, job)) != 1 for job in jobs)):
        remedy = Option("Name it, as in --labels NAME.", "Choose one.")
        raise Refusal("A correction is of one mapper's labels. ", remedy, f" {name_raters(ledger)}")
    return mappers


def find_labellers(scope: Scope, names: Sequence[str]) -> list[Rater]:
    """Those of the mappers whose labels the field needs. Empty unless they give them all."""
    ledger, mappers, book = scope.ledger, _pick_mappers(scope, names), scope.ledger.codebook
    jobs: list[Sequence[Field]] = (
        [[book.primary], book.criteria] if isinstance(scope.field, Untrapped) else [[scope.field]]
    )
    titles = [find_mappers(ledger, mappers, job) for job in jobs]
    return [mapper for mapper in mappers if all(titles) and any(ledger.title(mapper) in own for own in titles)]


def correct_systems(
    scope: Scope,
    names: Sequence[str],
    only: str | None = None,
    *,
    every_pair: bool = True,
    contrast: Contrast | None = None,
) -> Corrected:
    """Every statistic, or `only` one, of each system: by the mapper, by people's sample, and corrected. Then pairs."""
    ledger, field, seed = scope.ledger, scope.field, scope.design.seed
    mappers = find_labellers(scope, names) or _pick_mappers(scope, names)
    scope.require_responses()
    results, remedies, source = Corrected(), list_remedies(scope, mappers[0]), ",".join(map(ledger.title, mappers))
    for scoring in [scope.find_scoring(only)] if only else scope.scorings:
        evidence, so_far = gather_evidence(scope, *mappers, scoring=scoring), None
        if ((evidence.drawn | evidence.pending) & (evidence.final < 0) & ledger.responses.applies(field)).any():
            sample = read_sample(ledger, field, provisional=True)
            so_far = gather_evidence(scope, *mappers, scoring=scoring, sample=sample)
            so_far = replace(so_far, disputed=so_far.disputed | (so_far.drawn & (so_far.final < 0)))
        groups = group_whole_systems(scope)
        details: dict[str, Any] = {"seed": seed, "so_far": so_far}
        if isinstance(scoring, PairScoring):
            results.extend(correct_pairs(scoring, evidence, groups, scope.within, remedies, **details))
        else:
            details["every_pair"] = every_pair
            results.extend(correct_scores(scoring, evidence, groups, scope.within, remedies, **details))
        if contrast:
            pairing, groups = pair_responses(scope, contrast, scoring)
            results.extend(correct_contrasts(scoring, evidence, pairing, groups, scope.within, remedies, seed))
            results.add(describe_pairing(pairing))
    scope.mark(results.mark(source=source))
    results.warnings += list_notices(scope) + scope.warn_of_versions([field])
    results.heading = [f"{scope.title} corrected for the errors of: {source}", scope.describe()]
    return results


def gather_evidence(
    scope: Scope,
    *mappers: Rater,
    scoring: Scoring | None = None,
    shares_of: ChoiceField | None = None,
    sample: Sample | None = None,
) -> Evidence:
    """For scores, by default the first, or else for the shares of a field's labels. By default, of finished waves."""
    ledger, field = scope.ledger, shares_of or scope.field
    sample, finals, applies = sample or scope.read_sample(field), ledger.finals(field), ledger.responses.applies(field)
    key = NoGold.of(applies, *list_extremes(field)) if shares_of else (scoring or scope.scorings[0]).key
    mapped = ledger.mixture([ledger.title(mapper) for mapper in mappers], field)[0]
    if is_composite(field):  # a response without such criteria stays in its stratum, where a tag's few would be thin
        mapped[~applies], applies = field.no_answer, np.ones_like(applies)
    return Evidence.gather(
        key,
        mapper=mapped,
        final=finals.labels,
        disputed=finals.disputed,
        strata=np.where(sample.certain, CERTAIN, sample.strata.codes),
        drawn=sample.drawn & applies,
        cases=ledger.responses.case.codes,
        no_response=ledger.responses.failed,
        scored=scope.within & key.given,
        pending=sample.pending,
        looks=scope.read_looks(field),
        ratings=np.maximum(ledger.demand.coders, 1),
        by_mapper=number_rows(column.codes for column in read_mapper_strata(ledger, mappers[0], sample.strata)[0]),
    )


def list_notices(scope: Scope) -> list[str]:
    """Of what the random sample leaves out."""
    tuning = int((find_tuning(scope.ledger) & scope.answered).sum())
    notice = (
        f"Left out of the random sample, as used to tune a mapper: {count_of(tuning, scope.ledger.codebook.subject)}. "
        "Their final labels stand only for themselves."
    )
    return scope.read_sample(scope.field).notices + [notice] * bool(tuning)


def group_whole_systems(scope: Scope) -> list[Group]:
    """The systems in the scope, each with its responses from outside it too. Pairs make one group a condition."""
    systems = group_rows(*scope.ledger.responses.blocks)
    return [
        Group(rows, Place(name or None, condition or None))
        for (name, condition), rows in systems
        if scope.within[rows].any()
    ]


def find_random_round(ledger: Ledger) -> Round | None:
    """The newest round that a top-up could go into."""
    return next((r for r in reversed(ledger.rounds) if r.purpose == Round.Purpose.RANDOM and not r.tuning), None)


def list_remedies(scope: Scope, mapper: Rater) -> Remedies:
    ledger, round = scope.ledger, find_random_round(scope.ledger)
    name = round.name if round else name_round(ledger.rounds, "audit")
    return Remedies(
        study=ledger.study.name,
        mapper=ledger.title(mapper),
        round=name,
        exists=round is not None,
        failures_round=name_round(ledger.rounds, "failures"),
        conditions=any(ledger.responses.condition.names),
        split=scope.split,
        rounds_url=scope.link("rounds"),
        round_url=scope.link("round", name),
        pairs=ledger.codebook.on_pairs,
    )


def tabulate_board(board: Leaderboard) -> Table:
    return tabulate_sides(board.statistic.title, board.ranked)


def tabulate_sides(caption: str, scores: Sequence[ThreeScores]) -> Table:
    """Of a leaderboard, or of a statistic's contrasts."""
    lines = []
    for three in scores:
        row, cells = three.corrected, []
        for each, value, new, these in _write_sides(three):
            notes: list[str | None] = [new and f"new cases: {new}", these and f"these items: {these}"]
            if each is row:  # a warning says why there is no figure, once for all the systems that it holds for
                notes += [describe_worth(row), row.reason if value else "", _describe_provisional(three.provisional)]
            for_new_cases = each.amend(low=each.new_cases_low, high=each.new_cases_high)
            cells.append(Cell(for_new_cases, value, "" if value else "No figure", notes, style="lead" * (each is row)))
        lines.append([Cell(name_owner(row.place)), *cells, Cell(row.n, f"{row.n:,} of {row.total:,}")])
    return Table(caption, ["System", *SIDES, "Coded by people"], lines)


def tabulate_meetings(matchups: Sequence[ThreeScores]) -> Table:
    """One line for each match-up, whose two win rates come one after the other."""
    lines: list[Line] = []
    for three in matchups[::2]:
        (row, corrected, new, _), (_, mapper, *_), (_, people, *_) = _write_sides(three)
        lines.append([f"{row.place.name} against {row.versus}", corrected or "none", new, mapper, people or "none"])
    return Table(
        "Win rates against each opponent", ["Win rate", SIDES[0], "New cases", *SIDES[1:]], lines, style="wide"
    )


def _write_sides(three: ThreeScores) -> Iterator[tuple[Row, str, str, str]]:
    """Each row with its value or bounds, its interval for new cases, and that for these items."""
    for row, bounds in ((three.corrected, three.bounds), (three.mapper, ()), (three.people, three.people_bounds)):
        these = "exact" if row.low is not None and row.low == row.high else write_interval(row.low, row.high, row.unit)
        value = " to ".join(map(write_figure, bounds or [row]))
        yield row, value, write_interval(row.new_cases_low, row.new_cases_high, row.unit), these


def describe_worth(row: Row) -> str:
    """What the mapper was worth to a corrected figure. Empty where there is nothing to say."""
    if row.worth is None:
        return ""
    used, alone, unit = row.count_work()
    if alone > used:
        idle = ", but the mapper saved nothing: stratifying by gold alone does as much" * (not row.mapper_helped)
        return f"{f'This {unit}' if used == 1 else f'These {used:,} {unit}s'} did the work of {alone:,}{idle}."
    return f"The mapper saved nothing: people alone would have needed {alone:,} of the {count_of(used, unit)}."


def _describe_provisional(row: Row | None) -> str:
    if not row or row.low is None:
        return ""
    start = f"Provisional, from {count_of(row.n, 'label')} so far"
    interval = write_interval(row.low, row.high, row.unit)
    if row.value is None:
        return f"{start} and {row.open_disputes:,} unsettled: {interval} on these items, however those are settled."
    return f"{start}: {write_figure(row)} (these items: {interval})."


def tabulate_order(board: Leaderboard) -> Table:
    lines: list[Line] = [
        [
            _name_higher(row),
            row.versus,
            Cell(row, _write_change(row.value, row.unit)),
            Cell(_write_changes(row.new_cases_low, row.new_cases_high, row.unit), notes=[_name_winner(row)]),
            _write_change(row.mapper_difference, row.unit),
            _write_changes(row.low, row.high, row.unit),
            Cell(badge=VERDICTS[str(row.verdict)], notes=[row.reason]),
        ]
        for row in sorted(board.pairs, key=lambda row: list(VERDICTS).index(str(row.verdict)))
    ]
    names: list[Heading] = ["Higher by the mapper", TableColumn("Lower", "name"), "Corrected gap", "New cases"]
    return Table("Pairs of systems", [*names, "Mapper's gap", "These items", TableColumn("Mapper's order", "")], lines)


def _name_winner(pair: Row) -> str:
    if pair.new_cases_low is None:
        return ""
    names = {"higher": _name_higher(pair), "lower": pair.versus}
    return f"{name} is higher" if (name := names.get(str(pair.new_cases_verdict))) else "no difference shown"


def _name_higher(pair: Row) -> str:
    return Place(pair.system, pair.condition).name


def _write_change(value: float | None, unit: str) -> str:
    return "" if value is None else write_change(value, unit)


def _write_changes(low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return ""
    return "exact" if low == high else f"{_write_change(low, unit)} to {_write_change(high, unit)}"


def write_difference(row: Row) -> str:
    if row.low is None:
        return "none"
    points, interval = " points" if row.unit == "share" else "", _write_changes(row.low, row.high, row.unit)
    return interval + points if row.value is None else f"{_write_change(row.value, row.unit)}{points} ({interval})"


def count_verdicts(pairs: Sequence[Row], subject: str = "response") -> str:
    counts = Counter(str(row.verdict) for row in pairs)
    verdicts = ["confirmed", "reversed", *["separated"] * bool(counts["separated"]), "undecided"]
    clear = sum(row.new_cases_verdict != "undecided" for row in pairs)
    counted = count_of(len(pairs), "comparison" if subject == "pair" else "pair")
    return (
        f"{counted}: a difference is shown for new cases in {clear:,}. On these items "
        f"the mapper's order is {', '.join(f'{verdict} in {counts[verdict]:,}' for verdict in verdicts)}."
    )


def _list_pair(row: Row) -> Iterator[str]:
    points = " points" * (row.unit == "share")
    gap = _write_change(row.value, row.unit)
    yield f"  {_name_higher(row)} less {row.versus}: {gap + points if gap else row.reason}"
    if new := _write_changes(row.new_cases_low, row.new_cases_high, row.unit):
        yield f"    new cases:   {new}, {_name_winner(row)}"
    if these := _write_changes(row.low, row.high, row.unit):
        yield f"    these items: {these}, {row.verdict}"


def _list_system(
    statistics: Sequence[Statistic], scores: Sequence[ThreeScores], subject: str, contrast: str = ""
) -> Iterator[Block]:
    first, lines = scores[0].corrected, []
    size = count_of(first.total or 0, subject) + ("" if first.total else " to score")
    yield from ("", f"{name_owner(first.place)}{contrast and f', {contrast}'} ({size}; {first.n:,} coded by people)")
    for statistic, three in zip(statistics, scores, strict=True):
        _, values, new, these = zip(*_write_sides(three), strict=True)
        title = statistic.title + " (points)" * (three.corrected.unit == "points")
        lines.append([title, *(value or "none" for value in values)])
        lines += [[name, *ends] for name, ends in (("  new cases", new), ("  these items", these)) if any(ends)]
        if three.corrected.worth is not None:
            used, alone, unit = three.corrected.count_work()
            lines.append([f"  {unit}s' worth", f"{used:,} as {alone:,}", "", ""])
        if (early := three.provisional) and early.low is not None:
            lines += [["  provisional", write_figure(early) or "only bounds", "", ""]]
            lines += [["    these items", write_interval(early.low, early.high, early.unit), "", ""]]
    yield Table("", [TableColumn("", width=22), *(TableColumn(side, width=17) for side in SIDES)], lines)
    notes = (describe_worth(first), _describe_provisional(scores[0].provisional))
    yield from (f"{statistics[0].title}: {text}" for text in notes if text)
    yield from dict.fromkeys(f"Note: {row.reason}" for three in scores for row in three.rows if row.reason)


def list_corrected(results: Corrected, ranking: Sequence[Block] = ()) -> Iterator[Block]:
    """For a terminal: a table for each system, then the averages and the pairs."""
    boards = results.boards.values()
    averages = [f"  {board.average.title}: {write_difference(board.average)}" for board in boards if board.average]
    averages[:0] = ["", "Corrected less mapper-only, on these items"] * bool(averages)
    yield from (*list_heading(results), *textwrap.wrap(TARGETS, 80), *(averages if results.few_labels else []))
    yield from ranking
    for system in zip(*(board.systems for board in boards), strict=True):
        yield from _list_system(results.statistics, system, results.subject)
    yield from [] if results.few_labels else averages
    yield from ("", tabulate_meetings(results.matchups)) if 0 < len(results.matchups) <= 2 * FEW_PAIRS else ()
    for board in (board for board in boards if board.pairs):
        yield from ("", f"{board.statistic.title}, {count_verdicts(board.pairs, results.subject)}")
        shown = [row for row in board.pairs if len(board.pairs) <= FEW_PAIRS or row.verdict == "reversed"]
        yield from (line for row in shown for line in _list_pair(row))
        yield from ["  --json lists them all."] * (len(shown) < len(board.pairs))
    for system in zip(*results.contrasts.values(), strict=True):
        yield from _list_system(results.statistics, system, results.subject, results.contrast)
    yield from list_warnings(results.warnings, results.abridged)
