"""What a report says only of pairs: the order of their sides, how they are scored, and what that cannot show."""

from collections import Counter
from collections.abc import Iterator
from math import comb

import numpy as np

from annotation.labels import MISSING, Ledger
from annotation.labels.columns import Mask
from annotation.messages import Message
from annotation.models import Rater
from annotation.text import count_of
from scoring.figures.corrected import FEW_LABELS, Leaderboard
from scoring.figures.corrected_pairs import UNSETTLED
from scoring.figures.rows import list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import Counts
from scoring.report.scored import Scored, has_figure
from scoring.stats.pairs import STRENGTH

UNKNOWN, ONE, BOTH = range(3)
"""How many orders of its sides a rating is on record for."""


def count_orders(ledger: Ledger, mapper: Rater, within: Mask) -> Counter[int]:
    """Its ratings in use, by how many orders they were given in."""
    fields = ledger.codebook.fields
    rated = np.any([ledger.labels(mapper, field) >= 0 for field in fields], axis=0)
    known = np.any([ledger.orders(mapper, field) != MISSING for field in fields], axis=0)
    return Counter(known[rated & within & ~ledger.responses.failed].sum(axis=1).tolist())


def describe_mapper_orders(ledger: Ledger, mapper: Rater, within: Mask) -> list[str]:
    counts = count_orders(ledger, mapper, within)

    def name(kind: int) -> str:
        return "each of those" if len(counts) == 1 else count_of(counts[kind], "pair")

    sentences = {
        BOTH: f"It judged {name(BOTH)} in both orders of the sides, and two verdicts that disagree count as a tie.",
        ONE: f"For {name(ONE)}, its verdict is on record for one order of the sides only.",
        UNKNOWN: f"For {name(UNKNOWN)} there is one verdict, and no record of which side it was shown first.",
    }
    return [sentence for kind, sentence in sentences.items() if counts[kind]]


def describe_pair_data(counts: Counts) -> list[str]:
    sentences = ["The unit of rating is the pair: two systems’ responses to the same item."]
    if counts.repeats > 1:
        sentences.append(f"Two systems met on an item up to {counts.repeats:,} times, and every repeat counts.")
    return sentences


def describe_pair_scores(scored: Scored, counts: Counts) -> list[str]:
    apart = " Each condition is scored by itself." * (counts.conditions > 1)
    return [
        "A system’s win rate is the share of its pairs that it won, on either side. A tie, or a label of “no answer”, "
        "is half a win for each.",
        "Strengths are the log strengths of a Bradley–Terry model (Bradley and Terry 1952), fitted to those wins by "
        "maximum likelihood and summing to 0 over the systems in the fit; a difference between two is the log odds "
        f"that the first wins.{apart}",
        *describe_unfitted(scored),
    ]


def describe_unfitted(scored: Scored) -> list[str]:
    """Which systems of the leaderboard have no strength, and why."""
    causes: dict[str, list[str]] = {}
    for entry in scored.board:
        if not has_figure(row := entry.rows[STRENGTH]) and row.reason:
            cause = Message(row.reason).parts[-1]  # without whose figure it is
            causes.setdefault(str(cause), []).append(entry.place.name)
    unsettled = causes.pop(UNSETTLED, [])
    parts = [
        f"{list_some(names, 12)} ({'in each case, ' * bool(names[1:])}{cause[0].lower()}{cause[1:-1]})"
        for cause, names in causes.items()
    ]
    sentences = [f"Left out of the fit of strengths: {'; '.join(parts)}."] * bool(parts)
    whose = f" for {list_some(unsettled)}" * (len(unsettled) < len(scored.board))
    why = "because the open disputes decide which systems have a finite one"
    return sentences + [f"No strength is given{whose}, {why}."] * bool(unsettled)


def has_other_fits(board: Leaderboard, *, people: bool) -> bool:
    """Whether the mapper's and the corrected strengths, or `people`'s too, sum to 0 over different systems."""
    sides = zip(*((three.mapper, three.corrected, *[three.people] * people) for three in board.systems), strict=True)
    fits = {tuple(map(has_figure, rows)) for rows in sides}
    return board.statistic.key == STRENGTH and sum(map(any, fits)) > 1


def limit_pairs(scored: Scored, counts: Counts) -> Iterator[str]:
    if counts.matchups < (possible := comb(counts.systems, 2)):
        yield (
            f"Only {counts.matchups:,} of the {possible:,} possible match-ups occur, so systems’ win rates are against "
            "different opponents, and do not by themselves rank the systems."
        )
    else:
        yield "A win rate depends on the opponents that a system met, and on how often it met each."
    if sum(has_figure(entry.rows[STRENGTH]) for entry in scored.board) > 2:
        yield "Strengths allow for opponents by assuming that one scale explains every match-up, which was not tested."
    listed = {entry.place for entry in scored.board}
    if absent := [group.name for group in scored.scope.group_systems() if group.place not in listed]:
        yield f"The leaderboard{scored.on} leaves out {list_some(absent)}, for want of a label on any of their pairs."
    if scored.kind == "people" and any(entry.bounds for entry in scored.board):
        yield f"Strengths{scored.on} leave out the pairs that are in dispute."
    sampled = [entry for entry in scored.board if entry.kind == "corrected" and not entry.lead.complete]
    if few := [entry.place.name for entry in sampled if entry.lead.n <= FEW_LABELS and not scored.coded_in_full]:
        yield (
            f"Where people coded {FEW_LABELS} of a system’s pairs or fewer ({list_some(few)}), its corrected scores "
            "may be noisier than the mapper’s own."
        )


def limit_orders(analyses: Analyses) -> Iterator[str]:
    for title, mapper in analyses.mappers.items():
        counts = count_orders(analyses.ledger, mapper, analyses.scope.within)
        if once := counts[ONE] + counts[UNKNOWN]:
            which = count_of(once, "pair") if counts[BOTH] else "each pair"
            yield (
                f"There is only one verdict of {analyses.cite(title)} on {which}, so any preference that it has for "
                "a position may be in its own figures."
            )
