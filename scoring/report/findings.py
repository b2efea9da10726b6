"""What was found, in the sentences of a paper."""

from collections.abc import Iterable, Sequence

from django.utils.text import capfirst

from annotation.names import FINAL
from annotation.text import count_of, join_words
from scoring.analyses.mix import Mix
from scoring.display.table import NOISE, for_new_cases, write_change, write_content, write_figure
from scoring.figures.corrected import MAPPER_ONLY
from scoring.figures.rows import POOLED, Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import Counts, describe_size
from scoring.report.pairs import describe_unfitted, has_other_fits
from scoring.report.scored import Scored, is_adjusted, represents
from scoring.stats.bounds import FEW_CASES
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic

LISTED = 5
"""The most systems, pairs or figures that one sentence goes through."""
_DOUBTS = {
    "faulty": "the audit found that {mapper} departs from {people}",
    "undecided": "the audit did not establish that {mapper} agrees closely with people",
    "unchecked": "{mapper} was not checked against {people}",
}


def in_points(row: Row) -> Row:
    """So that a difference between shares is not read as a relative one."""
    return row.amend(unit="points") if row.unit == "share" else row


def spell(row: Row, *, change: bool = False) -> str:
    (value, interval), unit = write_content(row), " points" * (row.unit == "points")
    value = write_change(row.value, row.unit) if change and row.value is not None else value
    kind = "adjusted " * is_adjusted(row) + "95% CI" + " for these items" * (row.target == "these_items")
    if row.value is None:
        return f"{interval}{unit} ({kind}, however the open disputes are decided)" if interval else value
    return value + unit + f" ({kind} {interval})" * (interval not in ("", "exact"))


def name_line(row: Row) -> str:
    return row.place._replace(group=None).name


def go_through(title: str, named: Iterable[tuple[str, Row]], word: str = "for", most: int = 3) -> list[str]:
    """Each figure, highest first, or their range. Neither claims an order that the intervals may not support."""
    ranked = sorted(((name, row) for name, row in named if row.value is not None), key=lambda x: -(x[1].value or 0))
    parts = [f"{spell(row)} {word} {name}" for name, row in ranked]
    if len(parts) > most and len({write_figure(row) for _, row in ranked}) == 1:
        return [f"{title} was {write_figure(ranked[0][1])} {word} all {len(parts):,}."]
    if len(parts) > most:
        figures = [round(row.value or 0, 9) for _, row in ranked]
        low, high = (parts[end] + " (among others)" * (figures.count(figures[end]) > 1) for end in (-1, 0))
        return [f"{title} ranged from {low} to {high}."]
    return [f"{title} was {join_words(parts)}."] if parts else []


def list_doubts(analyses: Analyses) -> list[str]:
    return [*filter(None, [*map(doubt_board, analyses.scored), "" if analyses.board else doubt_mix(analyses)])]


def doubt_board(scored: Scored) -> str:
    """Why a leaderboard cannot be relied on, if it cannot."""
    rows = [entry.lead for entry in scored.ranked]
    if scored.on_pairs:  # a system's own pairs may all be coded, but its strength rests on the others too
        rows += [entry.lead.amend(basis=entry.rows[STRENGTH].basis) for entry in scored.ranked]
    return _doubt(scored, "scores", scored.source, rows, scored.kind == "corrected")


def doubt_mix(analyses: Analyses) -> str:
    for source, mix in analyses.mixes.items():
        return _doubt(analyses, "shares", source, [mix.find(mix.labels[0], None)], mix.corrected)
    return ""


def _doubt(scored: Scored, what: str, source: str, rows: Sequence[Row], corrected: bool) -> str:
    start = f"{'The' if scored.apart else 'These'} {what}{scored.on} cannot be relied on"
    if source == FINAL:
        why = f"people coded only some of the {scored.noun}s, and those are not a finished random sample"
        return "" if all(map(represents, rows)) else f"{start}: {why}."
    levels = set() if corrected else {audit.verdict.level for audit in scored.audit(source)}
    why = next((why for level, why in _DOUBTS.items() if level in levels), "")
    why = why.format(mapper=scored.cite(source), people=scored.words.people)
    return why and f"{start}: they are uncorrected, and {why}."


def _describe_cover(analyses: Analyses, counts: Counts) -> str:
    part = f" ({analyses.scope.coverage})" * bool(analyses.scope.limited or analyses.ledger.responses.split_names[1:])
    return f"The results cover {describe_size(analyses.noun, counts)}{part}."


def describe_scores(analyses: Analyses, scored: Scored, counts: Counts, numbers: range) -> list[list[str]]:
    """`numbers` are those of the leaderboard's tables."""
    ranked, first, listed = scored.ranked, scored is analyses.scored[0], join_words([*map(str, numbers)])
    tables = f"Table{'s' * (len(numbers) > 1)} {listed}"
    opening = [_describe_cover(analyses, counts)] * first + [_describe_source(scored, tables)]
    if len(scored.scorers) > 1:
        others = join_words([scored.name(title) for title in scored.scorers if title != scored.source])
        what = f"{tables} {'are the ones' if numbers[1:] else 'is the leaderboard'} to publish"
        opening.append(f"{what}; the supporting tables for {others} are a sensitivity analysis.")

    def tell(statistic: Statistic, most: int) -> list[str]:
        titled = scored.ranks and statistic is not scored.lead
        title = statistic.title if titled else capfirst(scored.phrase(statistic))
        return go_through(title, ((entry.place.name, entry.rows[statistic.key]) for entry in ranked), most=most)

    def add_up(statistic: Statistic) -> float:
        return sum(entry.rows[statistic.key].value or 0 for entry in ranked)

    rates = {rate.key for rate in scored.ledger.codebook.rates}
    lead, *rest = scored.statistics if scored.ranks else sorted(scored.statistics, key=add_up, reverse=True)
    opening += tell(lead, LISTED)
    rest.sort(key=lambda each: (each.key != "macro_f1", each.key not in rates))
    further = [sentence for each in rest[:LISTED] for sentence in tell(each, 2)]
    if scored.on_pairs:
        opening += _describe_strengths(scored)
    opening += _describe_bounds(scored) if scored.ranks else [*further, *_qualify_shares(scored)]
    opening += ["Unless stated, intervals are for new cases like these."] * first
    if apart := [entry.place.name for entry in scored.board[len(ranked) :]]:
        opening.append(
            f"The scores of {list_some(apart)} are from other {scored.words.given}, so they are listed last and not "
            "compared."
        )
    if tags := len({row.group for row in scored.by_tag.rows}):
        opening.append(f"A supporting table gives {scored.phrase()} by tag ({count_of(tags, 'tag')}).")
    if scored.on_pairs:
        differences = (_describe_pairs(scored, counts, each) for each in scored.paired)
        return [
            opening + _describe_accuracy(scored),
            *differences,
            *(_describe_correction(scored, s) for s in scored.paired),
        ]
    if not scored.ranks:
        return [opening, _describe_other_pairs(scored), _describe_correction(scored, lead)]
    return [
        opening,
        _describe_pairs(scored, counts, lead),
        further + _describe_other_pairs(scored),
        _describe_correction(scored, lead),
    ]


def _describe_source(scored: Scored, tables: str) -> str:
    noun, words, rows = scored.noun, scored.words, [entry.lead for entry in scored.ranked]
    scores = f"{'scores' if scored.ranks else 'shares'}{scored.on} in {tables}"
    if scored.coded_in_full:
        which = " that it applies to" * bool((scored.scope.narrow(scored.field).within != scored.scope.within).any())
        return f"People coded every {noun}{which}, so the {scores} are from their final {words.one}s."
    if scored.kind == "people":
        weighted = ", design-weighted" * any(row.basis == "sample" for row in rows)
        return f"The {scores} are from {words.final}{weighted}."
    start = f"The {scores} are from the {words.given} of {scored.cite(scored.source)}"
    errors = "their errors" if scored.list_names(scored.source)[1:] else "its errors"
    if scored.kind == "mapper":
        return f"{start}, and are not corrected for {errors}."
    coded = sum(row.n for row in rows) // (2 if scored.on_pairs else 1)  # both its systems count a pair
    return f"{start}, corrected for {errors} with {words.final} of {count_of(coded, noun)}."


def _describe_strengths(scored: Scored) -> list[str]:
    """Each condition has a scale of its own."""
    sentences = []
    for condition in dict.fromkeys(entry.place.condition for entry in scored.ranked):
        own = ((str(e.place.system), e.rows[STRENGTH]) for e in scored.ranked if e.place.condition == condition)
        sentences += go_through(f"Under {condition}, " * bool(condition) + "Bradley–Terry strength", own, most=LISTED)
    return sentences + describe_unfitted(scored)


def _describe_accuracy(scored: Scored) -> list[str]:
    """Of the verdicts on pairs that have gold."""
    sentences = []
    for source, results in scored.scores.items():
        if (pooled := results.by_place().get(POOLED)) and (row := pooled.find("accuracy")) and row.value is not None:
            whose = scored.words.final if source == FINAL else f"the labels of {scored.cite(source)}"
            weighted = ", design-weighted" * (row.basis == "sample")
            sentences.append(
                f"Against gold, the accuracy of {whose} was {spell(row)} over {count_of(row.n, 'pair')}{weighted}."
            )
    return sentences


def _qualify_shares(scored: Scored) -> list[str]:
    bounded = list_some(entry.place.name for entry in scored.ranked if entry.lead.value is None)
    sentences = [f"Left out of those, as open disputes allow only bounds: {bounded}."] * bool(bounded)
    return [*sentences, f"A {scored.noun} can have several labels, so the shares need not add up to 100%."]


def _describe_bounds(scored: Scored) -> list[str]:
    entries = [entry for entry in scored.ranked if entry.bounds]
    spans = [f"from {' to '.join(map(write_figure, entry.bounds))} for {entry.place.name}" for entry in entries]
    more = f", and likewise for {len(spans) - LISTED:,} more" * (len(spans) > LISTED)
    return [
        f"Depending on how the open disputes are decided, {scored.phrase()} is {join_words(spans[:LISTED])}{more}."
    ] * bool(spans)


def _describe_pairs(scored: Scored, counts: Counts, statistic: Statistic) -> list[str]:
    """Only an interval for new cases can show that one system is better."""
    rows = (
        in_points(for_new_cases(row)) for row in scored.compare(scored.source).rows if row.key.name == statistic.key
    )
    if not (pairs := sorted((_put_higher_first(r) for r in rows if r.low is not None), key=lambda r: -(r.value or 0))):
        return []
    clear, unclear = [row for row in pairs if row.side], [row for row in pairs if not row.side]
    adjusted = "Bonferroni-adjusted " * any(map(is_adjusted, pairs))
    by = f"By the mapper’s {scored.words.given}, on" if scored.kind == "mapper" else "On"
    subject = f"{by} new cases, the {adjusted}interval for the difference in {scored.phrase(statistic)}"
    number = f"{len(clear):,} of the" if clear and unclear else "each of the"
    what = f"pairs of systems{' or conditions' * (counts.conditions > 1)}"
    which = f" for {number} {len(pairs):,} {'comparisons of two systems' if scored.on_pairs else what}"
    sentences = [f"{subject} {'excluded' if clear else 'included'} 0{which * (len(pairs) > 1)}."]
    if clear:
        few = (cases := min(row.cases or counts.cases for row in clear)) < FEW_CASES
        sure = not few and scored.kind != "mapper" and scored.lead.key == "accuracy"
        verb = "was more accurate" if sure else "scored higher"
        parts = [f"{name_line(row)} {verb} than {row.versus}, with a difference of {spell(row)}" for row in clear]
        sentences.append(f"{'Most widely' if parts[LISTED:] else 'That is'}, {'; '.join(parts[:LISTED])}.")
        sentences += [doubt_few(cases)] * few
    for row in (row for row in unclear[:1] if row.value is not None):
        which = "largest " * bool(unclear[1:]) + "other " * bool(clear)
        sentences.append(f"The {which}difference, {name_line(row)} minus {row.versus}, was {spell(row)}.")
    caveat = "An interval that includes 0 shows neither that one system is better nor that they are equal."
    told = scored.on_pairs and statistic is not scored.paired[0]
    return sentences + [caveat] * bool(unclear and not told)


def doubt_few(cases: int) -> str:
    return f"With only {count_of(cases, 'case')} such an interval may be too narrow, so this is tentative."


def _describe_other_pairs(scored: Scored) -> list[str]:
    """Those on each label's share. Or a correction's on the metrics after the first, which have no table of pairs."""
    if not scored.ranks:
        rows, start, kind = scored.compare(scored.source).rows, "Over all the labels", "labels"
    elif scored.kind == "corrected":
        boards, start, kind = scored.corrections[scored.source].boards, "On the other metrics", "metrics"
        rows = [row for key, board in boards.items() if key != scored.lead.key for row in board.pairs]
    else:
        return []
    tested = [row for row in map(for_new_cases, rows) if row.low is not None]
    clear = [_put_higher_first(row) for row in tested if row.side]
    clear.sort(key=lambda row: 0 if scored.ranks else -(row.value or 0))
    titles = {each.key: each.title if scored.ranks else scored.phrase(each) for each in scored.statistics}
    parts = [f"{titles[row.key.name]}, {name_line(row)} minus {row.versus}, {spell(in_points(row))}" for row in clear]
    found = (
        f"{start}, {len(parts):,} of {count_of(len(tested), 'paired difference')} had an interval for new cases that "
        f"excluded 0, with no adjustment for the number of {kind}"
    )
    if not parts:
        return [f"{found}."] * bool(tested and not scored.ranks)
    return [f"{found}{', such as' * bool(parts[LISTED:])}: {'; '.join(parts[:LISTED])}."]


def _put_higher_first(row: Row) -> Row:
    assert row.low is not None and row.high is not None
    if (row.low + row.high if row.value is None else row.value) >= 0:
        return row
    names = {"system": row.versus, "condition": None, "versus": name_line(row)}
    bounds = row.bounds and (-row.bounds[1], -row.bounds[0])
    return row.amend(value=row.value and -row.value, low=-row.high, high=-row.low, bounds=bounds, **names)


def _describe_correction(scored: Scored, statistic: Statistic) -> list[str]:
    """The mapper's effect, which is judged on these items."""
    if scored.kind != "corrected":
        return []
    board, words = scored.corrections[scored.source].boards[statistic.key], scored.words
    verb = f"Taking {words.final} in place of those" if scored.coded_in_full else f"Correcting the {words.given}"
    what, sentences = scored.phrase(statistic), []
    ends = [(three.corrected.value, three.mapper.value) for three in board.ranked]
    changes, unit = [new - old for new, old in ends if new is not None and old is not None], statistic.unit
    span = dict.fromkeys(write_change(pick(changes, default=0), unit) for pick in (min, max))
    start, ran = f"{verb} of {scored.cite(scored.source)} changed {what}", " to ".join(span) + _name_unit(unit)
    # Strengths from fits to different systems have different zeros.
    comparable = statistic.key != STRENGTH or not scored.on_pairs or not has_other_fits(board, people=False)
    if board.average and board.average.value is not None:
        mean, change = " on average" * (len(scored.ranked) > 1), spell(in_points(board.average), change=True)
        sentences.append(f"{start}{mean} by {change}.")
        sentences += [f"By system, the estimated change ran from {ran}."] * (len(span) > 1)
    elif scored.on_pairs and changes and comparable and not any(three.bounds for three in board.systems):
        sentences.append(f"{start} by {ran}{', depending on the system' * (len(span) > 1)}.")
    moved = [
        f"{write_figure(raw)} against {spell(row)} for {row.place.name}"
        for raw, row in ((three.mapper, three.corrected) for three in board.ranked)
        if comparable and raw.value is not None and row.low is not None and row.high is not None
        if not row.low - NOISE <= raw.value <= row.high + NOISE
    ]
    if moved:
        which = "differed from people’s" if scored.coded_in_full else "lay outside the corrected interval"
        more = f"; and for {len(moved) - LISTED:,} more" * (len(moved) > LISTED)
        sentences.append(f"{capfirst(what)} by the mapper alone {which}: {'; '.join(moved[:LISTED])}{more}.")
    overturned = [in_points(row) for row in board.pairs if row.verdict in ("reversed", "separated")]
    sentences += (_describe_overturned(row, words.people) for row in overturned[:3])
    if overturned[3:]:
        couples = "comparisons" if scored.on_pairs else "pairs"
        sentences.append(f"In all, {words.people} reverse or untie {len(overturned):,} {couples} on these items.")
    return sentences + _describe_worth(scored, what, [three.corrected for three in board.ranked])


def _name_unit(unit: str) -> str:
    """Of a difference."""
    return " points" * (unit in ("share", "points"))


def _describe_overturned(row: Row, people: str) -> str:
    first, new, gap = name_line(row), for_new_cases(row), write_change(row.mapper_difference or 0, row.unit)
    tied, higher = row.verdict == "separated", first if row.side > 0 else row.versus
    start = f"tied {first} and {row.versus}" if tied else f"put {first} ahead of {row.versus}"
    if row.mapper_difference is None and tied:
        start = f"did not order {first} and {row.versus}"
    elif row.mapper_difference is not None and not tied:
        start += f" ({gap}{_name_unit(row.unit)})"
    limit = ", which does not establish a difference on new cases" * (not new.side)
    return (
        f"The mapper {start}; with {people} that difference was {spell(new)}{limit}. "
        f"Its interval for these items ({write_content(row)[1]}) shows that {higher} is the higher on them."
    )


def _describe_worth(scored: Scored, what: str, rows: Sequence[Row]) -> list[str]:
    if not (rows := [row for row in rows if row.worth is not None]):
        return []
    work, each = {row.place.name: row.count_work() for row in rows}, scored.words.work
    parts = [
        f"{count_of(used, unit if unit == 'rating' else each)} did the work of {alone:,} for {name}"
        for name, (used, alone, unit) in work.items()
    ]
    if parts[LISTED:] and scored.on_pairs:  # systems share their labels, so those cannot be added up
        span = dict.fromkeys(f"{pick(alone / used for used, alone, _ in work.values()):.1f}" for pick in (min, max))
        varies = ", depending on the system" * (len(span) > 1)
        parts = [f"each of people’s labels did the work of {' to '.join(span)}{varies}"]
    elif parts[LISTED:]:
        worth, coded = sum(row.worth or 0 for row in rows), sum(row.coded or 0 for row in rows)
        parts = [f"{count_of(coded, each)} did the work of {worth:,} over {len(rows):,} systems"]
    idle = [row.place.name for row in rows if not row.mapper_helped]
    whom = f"{len(idle):,} of {'the systems' if scored.on_pairs else 'them'}" if idle[LISTED:] else join_words(idle)
    beyond = "beyond what stratifying by gold does, " * scored.scope.against_gold
    none = f"; {beyond}the mapper saved no coding for {whom}" * bool(idle)
    start = f"Set against a simple random sample with as narrow an interval on {what} for these items"
    return [f"{start}, {join_words(parts)}{none}."]


def describe_measures(analyses: Analyses) -> list[str]:
    if not analyses.measures:
        return []
    names, results = next(iter(analyses.measures.items()))
    systems = [own for place, own in results.by_place().items() if place.system and not place.group]
    told = [
        (measure.title, sentence)
        for measure in analyses.ledger.codebook.measures
        if all(measure.key != each.field.key for each in analyses.fields[1:])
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
    opening = [] if analyses.scored else [_describe_cover(analyses, counts)]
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
