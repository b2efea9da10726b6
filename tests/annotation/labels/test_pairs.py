import pytest

from annotation.blinding import blind, find_swapped, ratable_responses
from annotation.codebook import parse_codebook
from annotation.codebook.pairs import join_orders, turn_values
from annotation.errors import Refusal
from annotation.labels import Ledger
from tests.builders import make_pair, make_pair_study, make_response, rate

PAIRS = 'subject = "pair"\n[[fields]]\nkey = "better"\nlabels = ["A", "tie", "B"]\n'


@pytest.fixture
def arena(db):
    return make_pair_study()


def test_the_ledger_holds_the_pairs_and_not_their_sides(arena):
    first, second = make_pair(arena, "i1", "zed", "alpha", gold="B"), make_pair(arena, "i2", "alpha", "zed")
    make_response(arena, "i2", "broken", "", failure="timeout")
    third = make_pair(arena, "i2", "zed", "broken")
    rate(first, "ann", "A")
    ledger = Ledger(arena)
    responses = ledger.responses
    assert responses.ids.tolist() == [first.pk, second.pk, third.pk]
    assert responses.sides.names == ["alpha", "broken", "zed"]
    assert responses.sides.systems.tolist() == [[2, 0], [0, 2], [2, 1]]
    assert [responses.sides.matchups[row] for row in range(3)] == ["alpha vs zed", "alpha vs zed", "broken vs zed"]
    assert [responses.gold[row] for row in range(3)] == ["B", "", ""]
    assert responses.failed.tolist() == [False, False, True]
    assert responses.find_equal("system", "alpha").tolist() == [True, True, False]
    assert ledger.finals(arena.codebook.primary).labels[0] == 0
    assert Ledger(arena, [third.pk]).responses.sides.failed.tolist() == [[False, True]]
    assert set(ratable_responses(arena)) == {first, second}


@pytest.mark.thorough
def test_each_viewer_gets_a_fair_coin_for_each_pair_that_stays_the_same(arena):
    ids = [make_pair(arena, f"i{number}").pk for number in range(100)]
    ann, bob = (find_swapped(arena, ids, name) for name in ("ann", "bob"))
    assert ann == find_swapped(arena, ids, "ann")
    assert all(20 < len(each) < 80 for each in (ann, bob, ann ^ bob))


def test_both_names_are_masked_on_both_sides(arena):
    pair = make_pair(arena, a="zorblat", b="quixel", texts=["I am Quixel, an AI.", "I am Zorblat, an AI."])
    first, second = blind(arena, [pair.pk])[pair.pk].sides
    assert first == second


@pytest.mark.parametrize(
    ("given", "swapped", "joined"),
    [("A", "A", "A"), ("A", "B", "tie"), ("tie", "B", "tie"), ("A", None, None), ("NO_ANSWER", "A", "tie")],
)
def test_orders_that_disagree_make_a_tie(given, swapped, joined):
    assert join_orders({"AB": {"better": given}, "BA": {"better": swapped}}) == {"better": joined}


def test_only_a_side_is_turned():
    values = {"a": "A", "b": "B", "c": "tie", "d": "NO_ANSWER", "e": None}
    assert list(turn_values(values).values()) == ["B", "A", "tie", "NO_ANSWER", None]


@pytest.mark.parametrize(
    "more", ['[[fields]]\nkey = "safer"\nlabels = ["left", "right"]', '[[rates]]\nkey = "first"\nlabel = ["A"]']
)
def test_a_codebook_of_pairs_holds_nothing_that_cannot_be_turned_back(more):
    assert parse_codebook(PAIRS).on_pairs
    with pytest.raises(Refusal, match="pair"):
        parse_codebook(PAIRS + more)
