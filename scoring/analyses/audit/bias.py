"""A judge of pairs: whether its verdicts survive a swap of the sides, and follow their position or their length."""

from dataclasses import dataclass

import numpy as np
from django.db.models.functions import Length

from annotation.models import Response
from annotation.storage.bulk import in_batches
from annotation.text import count_of
from scoring.analyses.audit.effect import WIN_RATE, Mean, Shift, list_effect_rows, measure_shift
from scoring.analyses.audit.sample import AuditSample
from scoring.figures.facing import LOSS, WIN
from scoring.figures.rows import Group, Key, Results, Row, make_estimate
from scoring.stats.arrays import Ints, widen
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.judge_bias import (
    FIRST_POSITION,
    LENGTH_PREFERENCE,
    SWAP_CONSISTENCY,
    estimate_consistency,
    estimate_length_preference,
    estimate_position,
)
from scoring.stats.statistic import share

ORDERS = {"as_given": "as given", "swapped": "sides swapped"}
"""The columns of `AuditSample.orders`."""
LONGER = Mean(
    "Prefers the longer text",
    "the share of pairs in which the longer text is preferred",
    (),
    lambda labels: np.asarray(labels == WIN, float),
    (LOSS, WIN),
    keys=("mapper_prefers_longer", "people_prefer_longer", LENGTH_PREFERENCE.key),
    subtract=estimate_length_preference,
    empty="Not checked: no pair here has two texts of different lengths, a final label and the mapper's.",
)
"""Of verdicts as the longer side sees them."""


@dataclass(frozen=True)
class Biases:
    """Pooled figures, which the verdict rests on. `results` has them by system too."""

    consistency: Estimate
    position: Estimate
    balanced: Estimate
    """`position` on the pairs that were judged in both orders, where the sides' merits cancel."""
    one_order: int
    """The pairs that were judged in one known order."""
    length: Shift
    lean: Shift
    """`length` with a tie as half. A judge that merely gives more ties than people, or fewer, moves only `length`."""
    results: Results


def measure_biases(sample: AuditSample, *, with_rows: bool = True) -> Biases | None:
    """None unless the study is of pairs. The figures about order are of all that the mapper judged, coded or not."""
    if not sample.sides:
        return None
    design, orders, results = sample.scope.design, sample.orders, Results()
    given = (orders >= 0).sum(axis=1)
    lengths = _read_lengths(sample, sample.sides.ids)
    longer = sample.turn(lengths[:, 1] > lengths[:, 0])
    unequal = (lengths > 0).all(axis=1) & (lengths[:, 0] != lengths[:, 1])
    if with_rows:
        results.rows += _list_order_rows(sample)
        for reading in sample.readings:
            for group in sample.group_systems(reading.within & unequal):
                results.rows += map(reading.file, list_effect_rows(longer, LONGER, reading, group))
    if one_order := int((given == 1).sum()):
        results.warnings.append(
            f"{sample.title} judged {count_of(one_order, 'pair')} in one order only. There, its share for the side "
            "shown first is confounded with which system is side A."
        )
    compared = sample.compared & sample.eligible
    if (compared & unequal).any() and (left := int((compared & ~unequal).sum())):
        results.warnings.append(
            f"The preference for the longer text leaves out {count_of(left, 'pair')} with texts of equal length, "
            "or without both texts."
        )
    position, balanced = (estimate_position(orders[own], design.take(own)) for own in (given > 0, given > 1))
    pooled = Group(np.flatnonzero(sample.lead.within & unequal))
    length, lean = (measure_shift(longer, mean, pooled) for mean in (LONGER, WIN_RATE))
    return Biases(estimate_consistency(orders, design), position, balanced, one_order, length, lean, results)


def _read_lengths(sample: AuditSample, ids: Ints) -> Ints:
    """In characters, of both sides of the pairs that people coded; else 0."""
    coded, found = sample.answered & ((sample.finals >= 0) | sample.disputed), dict[int, int]()
    for batch in in_batches(np.unique(ids[coded]).tolist(), 900):
        found |= dict(Response.objects.filter(id__in=batch).values_list("id", Length("text")))
    lengths = np.zeros_like(ids)
    lengths[coded] = np.reshape([found.get(pk, 0) for pk in ids[coded].ravel().tolist()], (-1, 2))
    return lengths


def _list_order_rows(sample: AuditSample) -> list[Row]:
    rows, primary = [], sample.ledger.codebook.primary
    gold = sample.ledger.responses.read_gold(primary)
    scored = {
        name: (gold.known & (labels >= 0), widen(gold.accepts(labels)))
        for name, labels in zip(ORDERS, sample.orders.T, strict=True)
        if sample.field.key == primary.key and (gold.known & (labels >= 0)).any()
    }
    accuracy = share("accuracy", "", lambda right: right, empty="No pair here has gold and a verdict in this order.")
    ordered = (sample.orders >= 0).any(axis=1)
    for group in sample.group_systems(sample.answered):
        own = group.keep(ordered).rows
        orders, design = sample.orders[own], sample.scope.design.take(own)
        found = {
            (Key(SWAP_CONSISTENCY.key), SWAP_CONSISTENCY.title): estimate_consistency(orders, design),
            (Key(FIRST_POSITION.key), FIRST_POSITION.title): estimate_position(orders, design),
        }
        for name, (known, right) in scored.items():
            own = group.keep(known).rows
            observed = Observations(right[own], design=sample.scope.design.take(own))
            [found[Key(accuracy.key, (name,)), f"Matches gold, {ORDERS[name]}"]] = estimate([accuracy], observed)
        rows += [make_estimate(group.place, *name, each, total=len(group.rows)) for name, each in found.items()]
    return rows
