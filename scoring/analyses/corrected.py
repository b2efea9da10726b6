"""A study's scores corrected for one mapper's errors."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from annotation.codebook import ChoiceField
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.columns import group_rows
from annotation.messages import Message, Option
from annotation.models import Rater, Round
from annotation.names import FINAL, name_round, pick_mapper
from annotation.rounds.weights import find_tuning
from annotation.text import count_of
from scoring.analyses.scope import Scope, name_raters
from scoring.display.table import (
    Badge,
    Cell,
    Heading,
    Line,
    Table,
    TableColumn,
    write_figure,
    write_interval,
    write_value,
)
from scoring.display.terminal import Block, list_heading, list_warnings
from scoring.figures.corrected import Corrected, Leaderboard, ThreeScores, correct_scores
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import Group, Place, Row
from scoring.figures.scores import list_statistics
from scoring.stats.correction import CERTAIN, Options

TARGETS = (
    "These items: what people would have found had they coded all of these very responses. "
    "New cases: how the system would do on more cases like them. Intervals are 95%."
)
VERDICTS = {
    "reversed": Badge("Reversed", "bad"),
    "confirmed": Badge("Confirmed", "good"),
    "undecided": Badge("Undecided"),
}
SIDES = ["Mapper only", "People only", "Corrected"]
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
    results = correct_scores(
        scope.field,
        list_statistics(ledger.codebook, only),
        gather_evidence(scope, mapper),
        group_whole_systems(scope),
        scope.within,
        list_remedies(scope, mapper),
        seed=scope.design.seed,
        every_pair=every_pair,
        source=ledger.title(mapper),
        split=scope.split,
        codebook_version=ledger.version.number,
    )
    results.warnings += list_notices(scope) + scope.warn_of_versions([scope.field])
    results.heading = [f"Scores corrected for the errors of: {ledger.title(mapper)}", scope.describe()]
    return results


def gather_evidence(scope: Scope, mapper: Rater, shares_of: ChoiceField | None = None) -> Evidence:
    """For scores against gold, or else for the shares of a field's labels."""
    ledger, field, gold = scope.ledger, shares_of or scope.field, None if shares_of else scope.gold
    sample, finals, applies = scope.read_sample(field), ledger.finals(field), ledger.responses.applies(field)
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
    )


def list_notices(scope: Scope) -> list[str]:
    """Of what the random sample leaves out."""
    tuning = int((find_tuning(scope.ledger) & scope.answered).sum())
    notice = (
        f"Left out of the random sample, as used to tune a mapper: {count_of(tuning, 'response')}. "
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


def tabulate_board(board: Leaderboard, name: str = "") -> Table:
    """Files give the intervals for new cases. A page gives both."""
    lines = []
    for three in board.ranked:
        row, cells = three.corrected, []
        for each, value, these, new in _write_sides(three):
            notes = [these and f"these items: {these}", new and f"new cases: {new}"]
            for_new_cases = each.amend(low=each.new_cases_low, high=each.new_cases_high)
            cells.append(Cell(for_new_cases, value, "" if value else "No figure", notes))
        lines.append([Cell(row.place.name, notes=[row.reason]), Cell(row.n, f"{row.n:,} of {row.total:,}"), *cells])
    columns = ["System", Message(Option("Coded", "Coded by people")), *SIDES]
    return Table(board.statistic.title, columns, lines, name=name)


def _write_sides(three: ThreeScores) -> Iterator[tuple[Row, str, str, str]]:
    """Each row with its value or bounds, its interval for these items, and that for new cases."""
    for row, bounds in ((three.mapper, ()), (three.people, three.people_bounds), (three.corrected, three.bounds)):
        these = "exact" if row.low is not None and row.low == row.high else write_interval(row.low, row.high, row.unit)
        value = " to ".join(map(write_figure, bounds or [row]))
        yield row, value, these, write_interval(row.new_cases_low, row.new_cases_high, row.unit)


def tabulate_order(board: Leaderboard) -> Table:
    lines: list[Line] = [
        [
            _name_higher(row),
            row.versus,
            Cell(badge=VERDICTS[str(row.verdict)], notes=[row.reason]),
            _write_change(row.mapper_difference, row.unit),
            Cell(row, _write_change(row.value, row.unit)),
            _write_changes(row.low, row.high, row.unit),
            _write_changes(row.new_cases_low, row.new_cases_high, row.unit),
        ]
        for row in sorted(board.pairs, key=lambda row: list(VERDICTS).index(str(row.verdict)))
    ]
    names: list[Heading] = ["Higher by the mapper", TableColumn("Lower", "name"), TableColumn("Verdict", "")]
    return Table("Pairs of systems", [*names, "Mapper's gap", "Corrected gap", "These items", "New cases"], lines)


def tabulate_gaps(board: Leaderboard, name: str) -> Table:
    """The pairs in brief, for a paper."""
    lines: list[Line] = [
        [
            _name_higher(row),
            row.versus,
            write_value(row.mapper_difference or 0, "points"),
            _in_points(row),
            row.verdict,
        ]
        for row in board.pairs
    ]
    caption = f"Does the mapper’s order on {board.statistic.title.lower()} hold? "
    columns = ["Mapper puts higher", "Than", "By, points", "Corrected difference, points", "Order"]
    return Table(caption + "Intervals for these items, adjusted for the number of pairs", columns, lines, name=name)


def tabulate_averages(results: Corrected, name: str) -> Table:
    lines: list[Line] = [
        [board.statistic.title + ", points" * (board.average.unit == "share"), _in_points(board.average)]
        for board in results.boards.values()
    ]
    caption = "Average correction over all systems; 95% intervals for these items"
    return Table(caption, ["Metric", "Corrected less mapper only"], lines, name=name)


def _name_higher(pair: Row) -> str:
    return Place(pair.system, pair.condition).name


def _in_points(row: Row) -> Row:
    """So that a difference between shares is not read as a relative one."""
    return row.amend(unit="points") if row.unit == "share" else row


def _write_change(value: float | None, unit: str) -> str:
    return "" if value is None else f"{100 * value:+z.1f}" if unit == "share" else f"{value:+z.3f}"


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
    counts = Counter(row.verdict for row in pairs)
    parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in ("confirmed", "reversed", "undecided"))
    return f"{count_of(len(pairs), 'pair')}: {parts}"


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
            _, values, these, new = zip(*_write_sides(three), strict=True)
            lines.append([board.statistic.title, *(value or "none" for value in values)])
            lines += [[name, *ends] for name, ends in (("  these items", these), ("  new cases", new)) if any(ends)]
        yield Table("", [TableColumn("", width=22), *(TableColumn(side, width=17) for side in SIDES)], lines)
        yield from dict.fromkeys(f"Note: {row.reason}" for three in system for row in three.rows if row.reason)
    yield from [] if results.few_labels else averages
    for board in (board for board in boards if board.pairs):
        yield from ("", f"{board.statistic.title}: the mapper's ordering on these items. {count_verdicts(board.pairs)}")
        shown = [row for row in board.pairs if len(board.pairs) <= FEW_PAIRS or row.verdict == "reversed"]
        for row in shown:
            yield f"  {row.verdict:<10} {_name_higher(row)} over {row.versus}: {write_difference(row)}"
        yield from ["  --json lists every pair."] * (len(shown) < len(board.pairs))
    yield from list_warnings(results.warnings, results.abridged)
