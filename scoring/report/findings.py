"""What was found, in the sentences of a paper."""

from collections.abc import Iterable, Sequence

from annotation.names import FINAL
from annotation.text import count_of, join_words
from scoring.analyses.mix import Mix
from scoring.display.table import NOISE, write_change, write_content, write_figure
from scoring.figures.corrected import MAPPER_ONLY
from scoring.figures.rows import Row, list_some
from scoring.report.analyses import Analyses, Entry, for_new_cases, is_adjusted, represents
from scoring.report.counts import Counts
from scoring.report.methods import describe_size
from scoring.stats.bounds import FEW_CASES

LISTED = 5
"""The most systems, pairs or figures that one sentence goes through."""
_DOUBTS = {
    "unchecked": "{} was not checked against people’s labels",
    "undecided": "the audit did not establish that {} agrees closely with people",
    "faulty": "the audit found that {} departs from people’s labels",
}


def in_points(row: Row) -> Row:
    """So that a difference between shares is not read as a relative one."""
    return row.amend(unit="points") if row.unit == "share" else row


def find_sign(row: Row) -> int:
    """The side of 0 that its whole interval is on, or 0."""
    return 0 if row.low is None or row.high is None else (row.low > NOISE) - (row.high < -NOISE)


def spell(row: Row) -> str:
    (value, interval), unit = write_content(row), " points" * (row.unit == "points")
    kind = "adjusted " * is_adjusted(row) + "95% CI" + " for these items" * (row.target == "these_items")
    if row.value is None:
        return f"{interval}{unit} ({kind}, however the open disputes are decided)" if interval else value
    return value + unit + f" ({kind} {interval})" * (interval not in ("", "exact"))


def _name_line(row: Row) -> str:
    return row.place._replace(group=None).name


def go_through(title: str, named: Iterable[tuple[str, Row]], word: str = "for", most: int = 3) -> list[str]:
    """Each figure, highest first, or their range. Neither claims an order that the intervals may not support."""
    ranked = sorted(((name, row) for name, row in named if row.value is not None), key=lambda x: -(x[1].value or 0))
    parts = [f"{spell(row)} {word} {name}" for name, row in ranked]
    if len(parts) > most and len({write_figure(row) for _, row in ranked}) == 1:
        return [f"{title} was {write_figure(ranked[0][1])} {word} all {len(parts):,}."]
    if len(parts) > most:
        figures = [round(row.value or 0, 9) for _, row in ranked]
        low, high = (parts[end] + " (a tie)" * (figures.count(figures[end]) > 1) for end in (-1, 0))
        return [f"{title} ranged from {low} to {high}."]
    return [f"{title} was {join_words(parts)}."] if parts else []


def doubt_board(analyses: Analyses) -> str:
    """Why the leaderboard or the mix cannot be relied on, if it cannot."""
    if analyses.board:
        what, source, rows = "scores", analyses.source, [entry.rows["accuracy"] for entry in analyses.ranked]
        corrected = analyses.board[0].kind == "corrected"
    elif analyses.mixes:
        source, mix = next(iter(analyses.mixes.items()))
        what, corrected, rows = "shares", mix.corrected, [mix.find(mix.labels[0], None)]
    else:
        return ""
    if source == FINAL:
        why = f"people coded only some of the {analyses.noun}s, and those are not a finished random sample"
        return "" if all(map(represents, rows)) else f"These {what} cannot be relied on: {why}."
    if corrected or not (why := _DOUBTS.get(analyses.audits[source].verdict.level, "")):
        return ""
    return f"These {what} cannot be relied on: they are uncorrected, and {why.format(analyses.cite(source))}."


def _describe_cover(analyses: Analyses, counts: Counts) -> str:
    part = f" ({analyses.scope.coverage})" * bool(analyses.scope.split or analyses.ledger.responses.split_names[1:])
    return f"The results cover {describe_size(analyses, counts)}{part}."


def describe_scores(analyses: Analyses, counts: Counts) -> list[list[str]]:
    ranked, opening = analyses.ranked, [_describe_cover(analyses, counts), _describe_source(analyses)]
    if len(analyses.scorers) > 1:
        others = join_words([analyses.name(title) for title in analyses.scorers if title != analyses.source])
        opening.append(
            f"Table 1 is the leaderboard to publish; the supporting tables for {others} are a sensitivity analysis."
        )
    accuracy = go_through("Accuracy", ((e.place.name, e.rows["accuracy"]) for e in ranked), most=LISTED)
    accuracy += _describe_bounds([entry for entry in ranked if entry.bounds])
    accuracy += ["Unless stated, intervals are for new cases like these."]
    if rest := [entry.place.name for entry in analyses.board[len(ranked) :]]:
        accuracy.append(
            f"The scores of {list_some(rest)} are from other labels, so they are listed last and not compared."
        )
    rates = {rate.key for rate in analyses.ledger.codebook.rates}
    ordered = sorted(analyses.statistics[1:], key=lambda each: (each.key != "macro_f1", each.key not in rates))
    further = [
        sentence
        for each in ordered[:LISTED]
        for sentence in go_through(each.title, ((e.place.name, e.rows[each.key]) for e in ranked), most=2)
    ]
    return [
        opening + accuracy,
        _describe_pairs(analyses, counts),
        further + _describe_other_pairs(analyses),
        _describe_correction(analyses),
    ]


def _describe_source(analyses: Analyses) -> str:
    kind, noun = analyses.board[0].kind, analyses.noun
    rows = [entry.rows["accuracy"] for entry in analyses.ranked]
    if analyses.coded_in_full:
        return f"People coded every {noun}, so the scores in Table 1 are from their final labels."
    if kind == "people":
        weighted = ", design-weighted" * any(row.basis == "sample" for row in rows)
        return f"The scores in Table 1 are from people’s final labels{weighted}."
    start = f"The scores in Table 1 are from the labels of {analyses.cite(analyses.source)}"
    if kind == "mapper":
        return f"{start}, and are not corrected for its errors."
    return (
        f"{start}, corrected for its errors with people’s final labels of {count_of(sum(row.n for row in rows), noun)}."
    )


def _describe_bounds(entries: Sequence[Entry]) -> list[str]:
    spans = [f"from {' to '.join(map(write_figure, entry.bounds))} for {entry.place.name}" for entry in entries]
    more = f", and likewise for {len(spans) - LISTED:,} more" * (len(spans) > LISTED)
    return [f"Depending on how the open disputes are decided, accuracy is {join_words(spans[:LISTED])}{more}."] * bool(
        spans
    )


def _describe_pairs(analyses: Analyses, counts: Counts) -> list[str]:
    """Only an interval for new cases can show that one system is better."""
    rows = (in_points(for_new_cases(row)) for row in analyses.compare(analyses.source).rows)
    if not (pairs := sorted((_put_higher_first(r) for r in rows if r.low is not None), key=lambda r: -(r.value or 0))):
        return []
    clear, unclear = [row for row in pairs if find_sign(row)], [row for row in pairs if not find_sign(row)]
    adjusted = "Bonferroni-adjusted " * any(map(is_adjusted, pairs))
    by = "By the mapper’s labels, on" if analyses.board[0].kind == "mapper" else "On"
    subject = f"{by} new cases, the {adjusted}interval for the difference in accuracy"
    number = f"{len(clear):,} of the" if clear and unclear else "each of the"
    which = f" for {number} {len(pairs):,} pairs of systems" * (len(pairs) > 1)
    sentences = [f"{subject} {'excluded' if clear else 'included'} 0{which}."]
    if clear:
        few = (cases := min(row.cases or counts.cases for row in clear)) < FEW_CASES
        verb = "scored higher" if few or analyses.board[0].kind == "mapper" else "was more accurate"
        parts = [f"{_name_line(row)} {verb} than {row.versus}, with a difference of {spell(row)}" for row in clear]
        sentences.append(f"{'Most widely' if parts[LISTED:] else 'That is'}, {'; '.join(parts[:LISTED])}.")
        sentences += [
            f"With only {count_of(cases, 'case')} such an interval may be too narrow, so this is tentative."
        ] * few
    for row in (row for row in unclear[:1] if row.value is not None):
        which = "largest " * bool(unclear[1:]) + "other " * bool(clear)
        sentences.append(f"The {which}difference, {_name_line(row)} minus {row.versus}, was {spell(row)}.")
    caveat = "An interval that includes 0 shows neither that one system is better nor that they are equal."
    return sentences + [caveat] * bool(unclear)


def _describe_other_pairs(analyses: Analyses) -> list[str]:
    """A correction compares systems on every metric, though only accuracy has a table of pairs."""
    if not analyses.mapper or analyses.board[0].kind != "corrected":
        return []
    boards = [board for key, board in analyses.corrections[analyses.mapper].boards.items() if key != "accuracy"]
    parts = [
        f"{board.statistic.title}, {_name_line(row)} minus {row.versus}, {spell(in_points(row))}"
        for board in boards
        for row in (_put_higher_first(new) for new in map(for_new_cases, board.pairs) if find_sign(new))
    ]
    tested = count_of(
        sum(row.new_cases_low is not None for board in boards for row in board.pairs), "paired difference"
    )
    return [
        f"On the other metrics, {len(parts):,} of {tested} had an interval for new cases that "
        f"excluded 0, with no adjustment for the number of metrics{', such as' * bool(parts[LISTED:])}: "
        f"{'; '.join(parts[:LISTED])}."
    ] * bool(parts)


def _put_higher_first(row: Row) -> Row:
    assert row.low is not None and row.high is not None
    if (row.low + row.high if row.value is None else row.value) >= 0:
        return row
    names = {"system": row.versus, "condition": None, "versus": _name_line(row)}
    return row.amend(value=row.value and -row.value, low=-row.high, high=-row.low, **names)


def _describe_correction(analyses: Analyses) -> list[str]:
    """The mapper's effect, which is judged on these items."""
    if not analyses.mapper or analyses.board[0].kind != "corrected":
        return []
    board, name = analyses.corrections[analyses.mapper].boards["accuracy"], analyses.cite(analyses.mapper)
    verb = "Taking people’s final labels in place of those" if analyses.coded_in_full else "Correcting the labels"
    sentences = []
    if board.average.value is not None:
        mean, change = " on average" * (len(analyses.ranked) > 1), spell(in_points(board.average))
        sentences.append(f"{verb} of {name} changed accuracy{mean} by {change}.")
        ends = [(three.corrected.value, three.mapper.value) for three in board.ranked]
        changes = [new - old for new, old in ends if new is not None and old is not None]
        if len(span := dict.fromkeys(write_change(pick(changes, default=0), "share") for pick in (min, max))) > 1:
            sentences.append(f"By system, the estimated change ran from {' to '.join(span)} points.")
    moved = [
        f"{write_figure(raw)} against {spell(row)} for {row.place.name}"
        for raw, row in ((three.mapper, three.corrected) for three in board.ranked)
        if raw.value is not None and row.low is not None and row.high is not None
        if not row.low - NOISE <= raw.value <= row.high + NOISE
    ]
    if moved:
        which = "differed from people’s" if analyses.coded_in_full else "lay outside the corrected interval"
        more = f"; and for {len(moved) - LISTED:,} more" * (len(moved) > LISTED)
        sentences.append(f"Accuracy by the mapper alone {which}: {'; '.join(moved[:LISTED])}{more}.")
    overturned = [in_points(row) for row in board.pairs if row.verdict in ("reversed", "separated")]
    sentences += map(_describe_overturned, overturned[:3])
    if overturned[3:]:
        sentences.append(f"In all, people’s labels reverse or untie {len(overturned):,} pairs on these items.")
    return sentences + _describe_worth([three.corrected for three in board.ranked])


def _describe_overturned(row: Row) -> str:
    first, new, gap = _name_line(row), for_new_cases(row), write_change(row.mapper_difference or 0, row.unit)
    tied, higher = row.verdict == "separated", first if find_sign(row) > 0 else row.versus
    start = f"tied {first} and {row.versus}" if tied else f"put {first} ahead of {row.versus} ({gap} points)"
    limit = ", which does not establish a difference on new cases" * (not find_sign(new))
    return (
        f"The mapper {start}; with people’s labels that difference was {spell(new)}{limit}. "
        f"Its interval for these items ({write_content(row)[1]}) shows that {higher} is the higher on them."
    )


def _describe_worth(rows: Sequence[Row]) -> list[str]:
    if not (rows := [row for row in rows if row.worth is not None]):
        return []
    work = {row.place.name: row.count_work() for row in rows}
    parts = [
        f"{count_of(used, unit)} did the work of {alone:,} for {name}" for name, (used, alone, unit) in work.items()
    ]
    if parts[LISTED:]:
        worth, coded = sum(row.worth or 0 for row in rows), sum(row.coded or 0 for row in rows)
        parts = [f"{coded:,} labels did the work of {worth:,} over {len(rows):,} systems"]
    idle = [row.place.name for row in rows if not row.mapper_helped]
    whom = f"{len(idle):,} of them" if idle[LISTED:] else join_words(idle)
    none = f"; beyond what stratifying by gold does, the mapper saved no coding for {whom}" * bool(idle)
    start = "Set against a simple random sample with as narrow an interval on accuracy for these items"
    return [f"{start}, {join_words(parts)}{none}."]


def describe_measures(analyses: Analyses) -> list[str]:
    if not analyses.measures:
        return []
    names, results = next(iter(analyses.measures.items()))
    systems = [own for place, own in results.by_place().items() if place.system and not place.group]
    told = [
        (measure.title, sentence)
        for measure in analyses.ledger.codebook.measures
        for sentence in go_through(measure.title, ((own.place.name, own[measure.key]) for own in systems), most=2)
    ]
    sentences = [sentence for _, sentence in told[:LISTED]]
    if rest := [f"“{title}”" for title, _ in told[LISTED:]]:
        sentences.append(f"The tables also give {join_words(rest)}.")
    source = analyses.name_labels(FINAL) if names == (FINAL,) else join_words([*map(analyses.cite, names)])
    opening = f"Where they need labels, the codebook’s further measures take them from {source}."
    return [opening, *sentences] if sentences else []


def describe_mix(analyses: Analyses, counts: Counts) -> list[list[str]]:
    (source, mix), noun = next(iter(analyses.mixes.items())), analyses.noun
    opening = [] if analyses.board else [_describe_cover(analyses, counts)]
    if source == FINAL or (mix.corrected and analyses.coded_in_full):
        origin = "people’s final labels" + ", design-weighted" * (mix.find(mix.labels[0], None).basis == "sample")
    else:
        coded = count_of(sum(counts.final_labels.values()), noun)
        fate = f"corrected for its errors with people’s final labels, which cover {coded}"
        fate = fate if mix.corrected else "not corrected for its errors"
        origin = f"the labels of {analyses.cite(source)}, {fate}"
    opening.append(f"The shares of {mix.field.key} are from {origin}.")
    opening += ["They are the ones to publish."] * (len(analyses.scorers) > 1 and not analyses.board)
    if largest := _list_largest(mix, None, 3):
        opening.append(f"Over all {noun}s, {largest}. Intervals are for new cases like these.")
    opening += _describe_moved(mix) if mix.corrected else []
    groups = [(group, _list_largest(mix, group, 1)) for group in mix.groups[: 2 * LISTED]]
    return [opening, [f"For {analyses.mix_by} {group}, {largest}." for group, largest in groups if largest]]


def _describe_moved(mix: Mix) -> list[str]:
    """The label whose pooled share the correction changed most."""
    pairs = [(mix.find(label, None), mix.find(label, None, MAPPER_ONLY)) for label in mix.labels]
    moves = [
        (abs(new.value - old.value), new, old) for new, old in pairs if new.value is not None and old.value is not None
    ]
    if not moves or (most := max(move[0] for move in moves)) < NOISE:
        return []
    parts = [
        f"“{new.title}” (from {write_figure(old)} to {write_figure(new)})"
        for by, new, old in moves
        if by > most - NOISE
    ]
    return [f"People’s labels changed the mapper’s own shares most for {join_words(parts)}."]


def _list_largest(mix: Mix, group: str | None, count: int) -> str:
    """With any that tie for the last place."""
    rows = sorted((row for label in mix.labels if (row := mix.find(label, group)).value), key=lambda r: -(r.value or 0))
    rows = [row for row in rows if (row.value or 0) > (rows[:count][-1].value or 0) - NOISE]
    start = "the largest share was that of" if len(rows) == 1 else "the largest shares were those of"
    return f"{start} {join_words([f'“{row.title}” at {spell(row)}' for row in rows])}" if rows else ""
