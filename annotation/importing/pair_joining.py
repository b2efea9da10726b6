"""Finds which pair a row means, once its sides are joined. Two responses have one pair, whichever is side A."""

import json
from collections.abc import Iterable
from functools import cache

from annotation.codebook.pairs import VERDICTS, name_pair, turn
from annotation.importing.draft import Arm, DraftPair, DraftResponse, ImportDraft, encode_json
from annotation.matching import fold_name
from annotation.messages import Message, Option

_UNLIKE = Message(
    "this row does not name its condition or repeat, and the responses that its sides would join differ in that. ",
    Option(
        "Name it with --set or --column, as in --set condition=NAME.",
        "Type it under “Same for every row”, or give a column that role.",
    ),
)
_OTHER_SIDE = {"_a": "_b", "_b": "_a"}


def join_pairs(draft: ImportDraft, stored: Iterable[tuple[int, int, int]]) -> None:
    """`stored` has the ids of each pair and its sides. Leaves in `draft.pairs` one for each that the files name."""
    known: dict[tuple[DraftResponse, ...], DraftPair] = {}
    responses = {r.pk: r for item in draft.items.values() for r in item.responses if r.pk}
    name_arm = cache(_name_arm)
    for pk, *ids in stored:
        if ids[0] in responses:
            a, b = sides = responses[ids[0]], responses[ids[1]]
            known[sides] = DraftPair(a.item, name_arm(a.arm, b.arm), None, pk, sides=sides)
            _file(draft, known[sides])
    given, draft.pairs = draft.pairs.values(), {}
    for pair in given:
        a, b = pair.sides = tuple(side.joined or side for side in pair.sides)
        if None in (*a.arm, *b.arm):  # it fits several responses, which has been refused
            continue
        if a.arm[1:] != b.arm[1:]:
            draft.findings.add_problem(_UNLIKE, pair.place, "item")
        elif target := known.get((a, b)) or known.get((b, a)):
            _merge(draft, pair, target)
            draft.pairs[target.sides] = target
        else:
            pair.arm = name_arm(a.arm, b.arm)
            known[pair.sides] = draft.pairs[pair.sides] = pair
            _file(draft, pair)


def _name_arm(a: Arm, b: Arm) -> Arm:
    return a._replace(system=name_pair(a.system or "", b.system or ""))


def _file(draft: ImportDraft, pair: DraftPair) -> None:
    """A pair's name takes the place of a system in its key, which must be unique."""
    if (other := draft.arms[pair.arm].setdefault(pair.item, pair)) is not pair:
        what = "two different pairs" if isinstance(other, DraftPair) else "both a system and a pair of two others"
        message = f"{(pair.arm.system or '')[:160]!r} would name {what}. Rename the system that has “vs” in its name."
        draft.findings.add_problem(message, other.place if pair.pk else pair.place, "name")


def _merge(draft: ImportDraft, pair: DraftPair, target: DraftPair) -> None:
    assert pair.place is not None
    pair.joined, pair.turned = target, pair.sides != target.sides
    if target.place is None:
        target.place, target.turned = pair.place, pair.turned
    target.failure = target.failure or pair.failure
    if pair.turned:
        remark = "Rows that name a pair the other way round, whose labels and gold were turned to match"
        draft.findings.add_notice(remark, draft.findings.where(pair.place))
    if pair.gold:
        draft.fill_gold(target, _turn_gold(pair.gold) if pair.turned else pair.gold, pair.place)
    if attributes := draft.spool.get(pair.attributes):
        draft.fill_attributes(target, _turn_attributes(attributes) if pair.turned else attributes)


@cache
def _turn_gold(gold: str) -> str:
    turned = set(map(turn, json.loads(gold)))
    return encode_json([code for code in VERDICTS if code in turned])


def _turn_attributes(attributes: str) -> str:
    """Two such as `length_a` and `length_b` follow their sides. With a `_c`, they are a question's options."""

    def rename(name: str) -> str:
        folded = fold_name(name)
        if (end := _OTHER_SIDE.get(folded[-2:])) is None or f"{folded[:-2]}_c" in spelled:
            return name
        return spelled.get(folded[:-2] + end, name)

    given: dict[str, object] = json.loads(attributes)
    spelled = {fold_name(name): name for name in given}
    return encode_json({rename(name): value for name, value in given.items()})
