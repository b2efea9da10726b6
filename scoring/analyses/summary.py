"""A study's answer in brief: whether its mapper can be trusted, the ranking, and what the correction changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from django.contrib.humanize.templatetags.humanize import ordinal

from annotation.codebook import RubricScore
from annotation.messages import Message
from annotation.models import Rater
from annotation.names import FINAL
from annotation.text import count_of, join_words
from scoring.analyses.audit import judge_field
from scoring.analyses.corrected import correct_systems, find_random_round
from scoring.analyses.pairs import rank_boards
from scoring.analyses.scope import Scope, name_figure, shows_scores
from scoring.analyses.scores import rank_systems, score_systems
from scoring.display.table import (
    NOISE,
    Cell,
    Line,
    Table,
    TableColumn,
    for_new_cases,
    mark_basis,
    write_change,
    write_content,
    write_estimate,
    write_figure,
)
from scoring.figures.corrected import Leaderboard, ThreeScores
from scoring.figures.evidence import DECLARE_RANDOM
from scoring.figures.rows import Place, Results, Row, list_some
from scoring.stats.pairs import STRENGTH, WIN_RATE
from scoring.stats.statistic import Statistic

RANKING, CHANGE = "What is the ranking?", "What did the correction change?"
NOT_RANDOM = "People’s labels so far were targeted, or are of unknown origin. If they were a random sample, "
OTHER_SCALES = "The mapper’s strengths are fitted to other systems, so they are on another scale."
LISTED = 3

Link = Callable[[str], str]


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    details: Sequence[str] = ()
    level: str = ""
    """Of an audit's verdict."""


@dataclass
class Summary:
    statistic: Statistic
    title: str
    """Of the figure that ranks the systems."""
    trust: Answer | None = None
    ranking: Answer | None = None
    change: Answer | None = None
    results: Results = field(default_factory=Results)
    cautions: Sequence[str] = ()
    """The results' warnings, less any that an answer gives."""
    table: Table | None = None
    rows: Sequence[Row] = ()
    """The ranking."""
    corrected: bool = False
    settled: bool = False
    """Some system has a corrected figure; and none is waiting for one."""
    board: Leaderboard | None = None
    """The figures before and after the correction, where they are on one scale."""

    @property
    def answers(self) -> list[Answer]:
        return [answer for answer in (self.trust, self.ranking, self.change) if answer]


def summarise(scope: Scope, mapper: Rater | None, metric: str | None = None, link: Link = lambda system: "") -> Summary:
    """Ranks by the corrected figure; until there is one, by the mapper's; and without a mapper, by people's."""
    book = scope.ledger.codebook
    statistic = choose_statistic(scope, metric)
    summary = Summary(statistic, name_figure(scope, statistic), _answer_trust(scope, mapper) if mapper else None)
    if not scope.scorable:
        summary.ranking = Answer(RANKING, "There is nothing to rank by.", [_explain_unscored(scope)])
    elif mapper:
        _rank_corrected(summary, scope, scope.ledger.title(mapper), link)
    elif scope.has_final_labels():
        _rank_by_people(summary, scope, link)
    else:
        lack = f"No {book.subject} has a {scope.field.noun} from a mapper, or a final one from people."
        summary.ranking = Answer(RANKING, "There is none yet.", [lack])
    if not metric and lack_strengths(summary.rows):
        return summarise(scope, mapper, WIN_RATE, link)
    return summary


def choose_statistic(scope: Scope, metric: str | None) -> Statistic:
    """Pairs rank by strength, since a win rate depends on the opponents met."""
    return scope.find_scoring(metric or (STRENGTH if scope.ledger.codebook.on_pairs else None)).statistics[0]


def lack_strengths(rows: Sequence[Row]) -> bool:
    """As when one of two systems never loses. Win rates must then do."""
    return bool(rows) and all(row.key.name == STRENGTH and row.value is None and not row.bounds for row in rows)


def _answer_trust(scope: Scope, mapper: Rater) -> Answer:
    verdict = judge_field(scope, mapper, scope.field)[1]
    details = verdict.faults[:1] or [verdict.agreement or verdict.not_established[0]]
    if others := len(verdict.faults[1:]):
        details.append(f"The audit finds {count_of(others, 'more fault')}.")
    elif verdict.level == "undecided":
        details.append(f"The audit lists {count_of(len(verdict.not_established), 'point')} as not established.")
    about = f" on {scope.field.key}" * (len(scope.ledger.codebook.fields) > 1 and not scope.field.derived)
    return Answer(f"Can the mapper be trusted{about}?", verdict.headline, details, verdict.level)


def _explain_unscored(scope: Scope) -> str:
    if not shows_scores(scope.ledger.study):
        mix = scope.suggest_step("mix", "the label mix", "mix")
        return Message("This study labels the prompts themselves. For their shares, see ", mix, ".")
    if not scope.against_gold:
        return f"None of these {scope.scorings[0].subject}s is coded for {scope.field.key}."
    return "These items have no gold labels. Import a file with item and gold columns, or add a rate to the codebook."


def _rank_by_people(summary: Summary, scope: Scope, link: Link) -> None:
    summary.results = score_systems(scope, [FINAL], check=[], every_pair=False)
    summary.cautions = summary.results.warnings
    rows = [figures[summary.statistic.key] for figures in rank_systems(summary.results)]
    summary.rows = rows = rows if summary.statistic.key == STRENGTH else sorted(rows, key=_descend)
    bases = dict.fromkeys(badge.text for row in rows if (badge := mark_basis(row)))
    limit = f" Some are marked: {', '.join(bases).lower()}." * bool(bases)
    summary.title += f", from people’s {scope.field.noun}s"
    basis = f"These figures are from people’s final {scope.field.noun}s.{limit}"
    summary.ranking = Answer(RANKING, _name_leaders(scope, summary.statistic, rows), [basis])
    summary.table = _tabulate_plain(scope, rows, "By people", link)


def _rank_corrected(summary: Summary, scope: Scope, mapper: str, link: Link) -> None:
    key, paired = summary.statistic.key, scope.ledger.codebook.on_pairs
    summary.results = results = correct_systems(scope, [mapper], None if paired else key, every_pair=False)
    boards = rank_boards(results)
    ranked, rates = boards[key].ranked, boards[WIN_RATE if paired else key].ranked
    # A system may have no strength however much is coded, so it is win rates that tell whether work is due.
    due = [three.corrected for three in rates if three.corrected.value is None and three.mapper.value is not None]
    reasons = _explain_due(due, shared=paired)
    told = bool(due) and len({row.reason for row in due}) == 1
    summary.cautions = [each for each in results.warnings if not (told and str(due[0].reason) in each)]
    if not any(three.corrected.low is not None for three in rates):
        summary.rows = rows = [for_new_cases(three.mapper) for three in ranked]
        summary.title += f", by {mapper} alone"
        caveat = f"That is by {mapper} alone, and does not allow for its errors."
        summary.ranking = Answer(RANKING, _name_leaders(scope, summary.statistic, rows), [caveat])
        if not find_random_round(scope.ledger):  # the next step says how to draw one
            reasons = [f"It takes a random sample of the {scope.ledger.codebook.subject}s, coded by people."]
            reasons += [Message(NOT_RANDOM, DECLARE_RANDOM, ".")] * scope.has_final_labels()
        details = [*reasons, *_describe_provisional(ranked)]
        summary.change = Answer(CHANGE, "No system has a corrected figure yet.", details)
        summary.table = _tabulate_plain(scope, rows, "Mapper only", link)
        return
    summary.corrected, summary.settled, summary.title = True, not due, f"{summary.title}, corrected"
    summary.rows = rows = [for_new_cases(three.corrected) for three in ranked]
    summary.board = boards[key] if _share_scale(ranked) else None
    summary.table = _tabulate_corrected(scope, ranked, rates if paired and key == STRENGTH else [], link)
    if due:
        whom = f"There is no single corrected figure for {list_some((row.place.name for row in due), LISTED)}."
        summary.ranking = Answer(RANKING, "It is not settled yet.", [whom, *reasons])
        details = [*_describe_changes(ranked), *_describe_provisional(ranked)]
        summary.change = Answer(CHANGE, "It is not finished yet.", details)
        return
    details = [*_describe_lead(scope, rows, boards[key].pairs), *_describe_saving(scope, ranked)]
    summary.ranking = Answer(RANKING, _name_leaders(scope, summary.statistic, rows), details)
    details = [*_describe_changes(ranked), *_describe_reversals(scope, ranked, boards[key].pairs)]
    summary.change = Answer(CHANGE, _compare_orders(scope, ranked), details)


def _explain_due(rows: Sequence[Row], *, shared: bool) -> list[str]:
    """The first one's reason. Its counts are that system's alone, unless all share one sample."""
    if not rows or not (reason := rows[0].reason):
        return []
    alike = all(row.reason == reason for row in rows)
    whose = "" if shared and not rows[0].bounds else "each of them" if alike and rows[1:] else rows[0].place.name
    example = ", for example" * (not alike)
    return [Message(f"For {whose}{example}: " * bool(whose), reason)]


def _descend(row: Row) -> tuple[bool, float]:
    return row.value is None, -(row.value or 0)


def _split_scales(scope: Scope, rows: Sequence[Row]) -> list[list[Row]]:
    """Pairs are ranked within each condition, since no system meets one under another."""
    if not scope.ledger.codebook.on_pairs:
        return [list(rows)]
    return [[row for row in rows if row.condition == each] for each in dict.fromkeys(row.condition for row in rows)]


def _find_ranks(scope: Scope, rows: Sequence[Row]) -> dict[Place, int]:
    """Ties share a rank. A system without a figure has none."""
    scales = ({r.place: r.value for r in own if r.value is not None} for own in _split_scales(scope, rows))
    return {
        place: 1 + sum(other > value + NOISE for other in values.values())
        for values in scales
        for place, value in values.items()
    }


def _name_leaders(scope: Scope, statistic: Statistic, rows: Sequence[Row]) -> str:
    ranks, sentences = _find_ranks(scope, rows), []
    for own in _split_scales(scope, rows)[:LISTED]:
        if not (first := [row for row in own if ranks.get(row.place) == 1]):
            continue
        names, figure = list_some((row.place.name for row in first), LISTED), write_figure(first[0])
        among = " of those with a figure" * any(row.value is None for row in own)
        if not own[1:]:
            sentences.append(f"{names} scores {write_estimate(first[0], first[0].unit)}.")
        else:
            sentences.append(f"{names} {'tie as the' if first[1:] else 'is'} highest{among}, at {figure}.")
    return f"{name_figure(scope, statistic)}: {' '.join(sentences) or 'no system has a figure.'}"


def _describe_lead(scope: Scope, rows: Sequence[Row], pairs: Sequence[Row]) -> Iterator[str]:
    """Only an interval for new cases can show that one system is above another."""
    ranks = _find_ranks(scope, rows)
    leaders = [place for place, rank in ranks.items() if rank == 1]
    for leader in leaders[:LISTED]:
        shown = {}
        for pair in pairs:
            first, second = _find_sides(pair)
            if leader in (first, second):
                other, side = (second, "higher") if leader == first else (first, "lower")
                shown[other] = pair.new_cases_verdict == side
        above, level = ([row.place.name for row in rows if shown.get(row.place) is each] for each in (True, False))
        start = f"For new cases, {leader.name} is"
        if above and level:
            yield f"{start} shown to be above {_list_names(above)}, but not above {_list_names(level)}."
        elif above or level:
            yield f"{start} {'not ' * bool(level)}shown to be above {_list_names(above or level, bool(level))}."


def _list_names(names: Sequence[str], either: bool = False) -> str:
    if names[2 * LISTED :]:
        return list_some(names, 2 * LISTED - 1)
    return f"{', '.join(names[:-1])} or {names[-1]}" if either and names[1:] else join_words(names)


def _find_sides(pair: Row) -> tuple[Place, Place]:
    """The one that the mapper puts higher, and the other."""
    return Place(pair.system, pair.condition), Place(pair.versus_system, pair.versus_condition)


def _rank_both(scope: Scope, systems: Sequence[ThreeScores]) -> tuple[dict[Place, int], dict[Place, int]]:
    """Before and after the correction."""
    return _find_ranks(scope, [t.mapper for t in systems]), _find_ranks(scope, [t.corrected for t in systems])


def _compare_orders(scope: Scope, systems: Sequence[ThreeScores]) -> str:
    before, after = _rank_both(scope, systems)
    if not systems[1:]:
        return "There is one system, so no order to change."
    before, after = _rank_both(scope, [t for t in systems if t.corrected.place in before.keys() & after.keys()])
    among = " among the systems that both rank" * (len(after) < len(systems))
    if len(after) < 2:
        return "There are no two orders to compare."
    if fallen := [place for place in after if before[place] == 1 < after[place]]:
        return f"{fallen[0].name} falls from 1st to {ordinal(after[fallen[0]])}{among}."
    moved = sum(before[place] != rank for place, rank in after.items())
    return f"{count_of(moved, 'system')} changed place{among}." if moved else f"The order is the same{among}."


def _describe_reversals(scope: Scope, systems: Sequence[ThreeScores], pairs: Sequence[Row]) -> Iterator[str]:
    """Whether the sample shows a new order, or only estimates one."""
    before, after = _rank_both(scope, systems)
    if turned := [_find_sides(pair) for pair in pairs if pair.verdict == "reversed"]:
        higher, lower = min(turned, key=lambda sides: before.get(sides[0], 0))
        which = f"in {len(turned):,} comparisons, such as that " * bool(turned[1:])
        which += f"of {higher.name} and {lower.name}"
        yield f"On these items, intervals for differences overturn the mapper’s order {which}."
    elif before.keys() == after.keys() and before != after and not any(pair.verdict == "separated" for pair in pairs):
        yield "The intervals do not show that the mapper’s order is wrong."


def _find_changes(systems: Sequence[ThreeScores]) -> dict[Place, float]:
    ends = {three.corrected.place: (three.mapper.value, three.corrected.value) for three in systems}
    changes = {place: new - old for place, (old, new) in ends.items() if old is not None and new is not None}
    return changes if _share_scale(systems) else {}


def _share_scale(systems: Sequence[ThreeScores]) -> bool:
    """Strengths from fits to different systems have different zeros."""
    unlike = any((three.mapper.value is None) != (three.corrected.low is None) for three in systems)
    return not unlike or systems[0].corrected.key.name != STRENGTH


def _describe_changes(systems: Sequence[ThreeScores]) -> Iterator[str]:
    if not (changes := _find_changes(systems)):
        yield from [OTHER_SCALES] * (not _share_scale(systems))
        return
    most = max((t for t in systems if t.corrected.place in changes), key=lambda t: abs(changes[t.corrected.place]))
    if abs(changes[most.corrected.place]) <= NOISE:
        yield "No corrected figure differs from the mapper’s."
    else:
        ends = f"from {write_figure(most.mapper)} to {write_figure(most.corrected)}"
        yield f"{most.corrected.place.name} moved{' most,' * (len(changes) > 1)} {ends}."


def _describe_provisional(systems: Sequence[ThreeScores]) -> Iterator[str]:
    """A round under way may already contradict the mapper. This gives the system for which it does so most."""
    gaps = [
        (max(row.low - start, start - row.high), three.mapper, row)
        for three in systems
        if (row := three.provisional) and three.corrected.low is None and (start := three.mapper.value) is not None
        if row.low is not None and row.high is not None
    ]
    if gaps:
        _, mapper, row = max(gaps, key=lambda each: each[0])
        figure = write_estimate(row, row.unit) if row.value is not None else write_content(row)[1]
        yield (
            f"So far, people’s coding puts {row.place.name} at {figure} on these items, against the mapper’s "
            f"{write_figure(mapper)}. That is provisional, so do not publish it."
        )


def _describe_saving(scope: Scope, systems: Sequence[ThreeScores]) -> Iterator[str]:
    """Against a simple random sample with as narrow an interval on these items."""
    if not (rows := [three.corrected for three in systems if three.corrected.worth is not None]):
        return
    costs, worths, units = zip(*(row.count_work() for row in rows), strict=True)
    unit = "graded response" if isinstance(scope.field, RubricScore) and units[0] != "rating" else units[0]
    if not any(row.mapper_helped for row in rows) or sum(worths) <= sum(costs):
        yield "The mapper saved people no coding" + ", beyond what stratifying by gold does" * scope.against_gold + "."
    elif scope.ledger.codebook.on_pairs:  # systems share their labels, so those cannot be added up
        savings = sorted(worth / cost for cost, worth in zip(costs, worths, strict=True))
        span = dict.fromkeys(f"{saving:.1f}" for saving in (savings[0], savings[-1]))
        yield f"With the mapper, each of people’s {unit}s did the work of {' to '.join(span)}."
    else:
        some = f", for {len(rows):,} of the systems" * (len(rows) < len(systems))
        yield f"With the mapper, people’s {count_of(sum(costs), unit)} did the work of {sum(worths):,}{some}."


def _name_line(row: Row, ranks: dict[Place, int], link: Link) -> Cell:
    number = f"{ranks[row.place]}. " if row.place in ranks else ""
    return Cell(number + row.place.name, link=link(str(row.system)))


def _show_figure(row: Row, style: str = "") -> Cell:
    """Open disputes leave bounds in place of a value."""
    if row.bounds:
        bounds, interval = write_content(row)
        return Cell(bounds, notes=["until adjudicated", interval and f"({interval})"])
    if row.value is None:
        return Cell("No figure", style="muted")
    return Cell(row, style=style)


def _tabulate_plain(scope: Scope, rows: Sequence[Row], heading: str, link: Link) -> Table:
    ranks = _find_ranks(scope, rows)
    lines: list[Line] = [
        [_name_line(row, ranks, link), _show_figure(row, "lead"), Cell(_count_covered(row), badge=mark_basis(row))]
        for row in rows
    ]
    return Table("Ranking", ["System", heading, f"{scope.scorings[0].subject.capitalize()}s"], lines, style="stacked")


def _count_covered(row: Row) -> str:
    return f"{row.n:,}" if row.total in (None, row.n) else f"{row.n:,} of {row.total:,}"


def _tabulate_corrected(
    scope: Scope, systems: Sequence[ThreeScores], rates: Sequence[ThreeScores], link: Link
) -> Table:
    (before, after), changes, lines = _rank_both(scope, systems), _find_changes(systems), list[Line]()
    after = {} if any(three.bounds or (three.mapper.place in before.keys() - after) for three in systems) else after
    for index, three in enumerate(systems):
        row, place = three.corrected, three.corrected.place
        was = ordinal(before[place]) if place in before and before[place] != after.get(place) else None
        lines.append(
            [
                _name_line(row, after, link),
                _show_figure(for_new_cases(row), "lead"),
                Cell(write_figure(three.mapper) or "No figure", notes=[was]),
                *[write_change(changes[place], row.unit) if place in changes else ""] * bool(changes),
                *([_show_figure(for_new_cases(rates[index].corrected))] if rates else []),
                _count_covered(row),
            ]
        )
    change = TableColumn("Change" + " (points)" * (systems[0].corrected.unit == "share"))
    columns = [
        "System",
        "Corrected",
        "Mapper only",
        *[change] * bool(changes),
        *["Win rate"] * bool(rates),
        "Settled by people",
    ]
    return Table("Corrected ranking", columns, lines, style="stacked")  # type: ignore[arg-type]
