"""A study's scores corrected for one mapper's errors."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from annotation.codebook import ChoiceField
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.columns import group_rows
from annotation.messages import Option
from annotation.models import Rater, Round
from annotation.names import FINAL, name_round, pick_mapper
from annotation.rounds.design import read_mapper_strata
from annotation.rounds.weights import Sample, find_tuning, read_sample
from annotation.text import count_of
from scoring.analyses.scope import Scope, name_raters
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
from scoring.figures.corrected import Corrected, Leaderboard, ThreeScores, correct_scores
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import Group, Place, Row
from scoring.figures.scores import list_statistics
from scoring.stats.arrays import number_rows
from scoring.stats.correction import CERTAIN, Options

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


def correct_systems(
    scope: Scope, names: Sequence[str], only: str | None = None, *, every_pair: bool = True
) -> Corrected:
    """Every statistic, or `only` one, of each system: by the mapper, by people's sample, and corrected. Then pairs."""
    ledger = scope.ledger
    if len(names) != 1 or names[0] == FINAL:
        remedy = Option("Name it, as in --labels NAME.", "Choose one.")
        raise Refusal("A correction is of one mapper's labels. ", remedy, f" {name_raters(ledger)}")
    mapper = pick_mapper(ledger.raters, names[0])
    scope.require_responses()
    evidence, so_far = gather_evidence(scope, mapper), None
    if ((evidence.drawn | evidence.pending) & (evidence.final < 0)).any():
        so_far = gather_evidence(scope, mapper, sample=read_sample(ledger, scope.field, provisional=True))
        so_far = replace(so_far, disputed=so_far.disputed | (so_far.drawn & (so_far.final < 0)))
    results = correct_scores(
        scope.field,
        list_statistics(ledger.codebook, only),
        evidence,
        group_whole_systems(scope),
        scope.within,
        list_remedies(scope, mapper),
        seed=scope.design.seed,
        every_pair=every_pair,
        so_far=so_far,
        source=ledger.title(mapper),
    )
    scope.mark(results)
    results.warnings += list_notices(scope) + scope.warn_of_versions([scope.field])
    results.heading = [f"Scores corrected for the errors of: {ledger.title(mapper)}", scope.describe()]
    return results


def gather_evidence(
    scope: Scope, mapper: Rater, shares_of: ChoiceField | None = None, sample: Sample | None = None
) -> Evidence:
    """For scores against gold, or else for the shares of a field's labels. By default, from the finished waves."""
    ledger, field, gold = scope.ledger, shares_of or scope.field, None if shares_of else scope.gold
    sample, finals, applies = sample or scope.read_sample(field), ledger.finals(field), ledger.responses.applies(field)
    return Evidence(
        gold=gold,
        options=Options.of_gold(gold.nearest) if gold else Options.of_labels(len(field.codes)),
        mapper=ledger.source(ledger.title(mapper), field).astype(np.int64),
        final=finals.labels.astype(np.int64),
        disputed=finals.disputed,
        strata=np.where(sample.certain, CERTAIN, sample.strata.codes),
        drawn=sample.drawn & applies,
        cases=ledger.responses.case.codes,
        no_response=ledger.responses.failed,
        scored=scope.within & (gold.given if gold else applies),
        pending=sample.pending,
        looks=scope.read_looks(field),
        ratings=np.maximum(ledger.demand.coders, 1),
        by_mapper=number_rows(column.codes for column in read_mapper_strata(ledger, mapper)[0]),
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
    """The systems in the scope, each with its responses from outside it too."""
    systems = group_rows(scope.ledger.responses.system, scope.ledger.responses.condition)
    return [
        Group(rows, Place(name, condition or None)) for (name, condition), rows in systems if scope.within[rows].any()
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
    )


def tabulate_board(board: Leaderboard) -> Table:
    lines = []
    for three in board.ranked:
        row, cells = three.corrected, []
        for each, value, new, these in _write_sides(three):
            notes: list[str | None] = [new and f"new cases: {new}", these and f"these items: {these}"]
            if each is row:  # a warning says why there is no figure, once for all the systems that it holds for
                notes += [describe_worth(row), row.reason if value else "", _describe_provisional(three.provisional)]
            for_new_cases = each.amend(low=each.new_cases_low, high=each.new_cases_high)
            cells.append(Cell(for_new_cases, value, "" if value else "No figure", notes, style="lead" * (each is row)))
        lines.append([Cell(row.place.name), *cells, Cell(row.n, f"{row.n:,} of {row.total:,}")])
    return Table(board.statistic.title, ["System", *SIDES, "Coded by people"], lines)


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


def count_verdicts(pairs: Sequence[Row]) -> str:
    counts = Counter(str(row.verdict) for row in pairs)
    verdicts = ["confirmed", "reversed", *["separated"] * bool(counts["separated"]), "undecided"]
    clear = sum(row.new_cases_verdict != "undecided" for row in pairs)
    return (
        f"{count_of(len(pairs), 'pair')}: a difference is shown for new cases in {clear:,}. On these items "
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


def list_corrected(results: Corrected) -> Iterator[Block]:
    """For a terminal: a table for each system, then the averages and the pairs."""
    boards = results.boards.values()
    averages = ["", "Corrected less mapper-only, on these items"]
    averages += [f"  {board.average.title}: {write_difference(board.average)}" for board in boards]
    yield from (*list_heading(results), *textwrap.wrap(TARGETS, 80), *(averages if results.few_labels else []))
    for system in zip(*(board.systems for board in boards), strict=True):
        first, lines = system[0].corrected, []
        size = count_of(first.total or 0, "response") + ("" if first.total else " with gold")
        yield from ("", f"{first.place.name} ({size}; {first.n:,} coded by people)")
        for board, three in zip(boards, system, strict=True):
            _, values, new, these = zip(*_write_sides(three), strict=True)
            lines.append([board.statistic.title, *(value or "none" for value in values)])
            lines += [[name, *ends] for name, ends in (("  new cases", new), ("  these items", these)) if any(ends)]
            if three.corrected.worth is not None:
                used, alone, unit = three.corrected.count_work()
                lines.append([f"  {unit}s' worth", f"{used:,} as {alone:,}", "", ""])
            if (early := three.provisional) and early.low is not None:
                lines += [["  provisional", write_figure(early) or "only bounds", "", ""]]
                lines += [["    these items", write_interval(early.low, early.high, early.unit), "", ""]]
        yield Table("", [TableColumn("", width=22), *(TableColumn(side, width=17) for side in SIDES)], lines)
        lead = next(iter(boards)).statistic.title
        yield from (
            f"{lead}: {text}" for text in (describe_worth(first), _describe_provisional(system[0].provisional)) if text
        )
        yield from dict.fromkeys(f"Note: {row.reason}" for three in system for row in three.rows if row.reason)
    yield from [] if results.few_labels else averages
    for board in (board for board in boards if board.pairs):
        yield from ("", f"{board.statistic.title}, {count_verdicts(board.pairs)}")
        shown = [row for row in board.pairs if len(board.pairs) <= FEW_PAIRS or row.verdict == "reversed"]
        yield from (line for row in shown for line in _list_pair(row))
        yield from ["  --json lists every pair."] * (len(shown) < len(board.pairs))
    yield from list_warnings(results.warnings, results.abridged)
