"""One value in two spellings: labels, raters' names, columns and attribute values."""

import unicodedata

import pytest

from annotation.codebook import parse_codebook
from annotation.errors import Refusal
from annotation.matching import fold_value


def field_of(*labels):
    return parse_codebook(f'[[fields]]\nkey = "level"\nlabels = {list(labels)!r}\n').primary


@pytest.mark.parametrize(
    ("labels", "text", "code"),
    [
        (["léger", "modéré"], unicodedata.normalize("NFD", "MODÉRÉ"), "modéré"),
        ([unicodedata.normalize("NFD", "léger"), "b"], "léger", unicodedata.normalize("NFD", "léger")),
        (["don't know", "b"], "Don’t\xa0know\u200b", "don't know"),
        (["-1", "0", "+1"], "1", "+1"),
        (["-1", "0", "+1"], "1.0", "+1"),
        (["-1", "0", "+1"], "−1", "-1"),
        (["-1", "0", "+1"], "-0.0", "0"),
        (["01", "02"], "2", "02"),
        (["0", "0.5", "1"], ".50", "0.5"),
        (["0", "0.5", "1"], "0,5", "0.5"),
        (["0", "1"], "１", "1"),
        (["0", "1"], "1,0", None),
        (["0", "1"], "-1", None),
        (["0", "1"], "-", None),
        (["1", "+1"], "+1", "+1"),
        (["1", "+1"], "1.0", "1"),
        (["3.1", "3.10"], "3.10", "3.10"),
        (["3.1", "3.10"], "3.100", None),
    ],
)
def test_a_label_matches_in_any_form_and_an_exact_match_wins(labels, text, code):
    assert field_of(*labels).match(text) == code


def test_no_number_is_offered_for_being_spelled_like_another():
    with pytest.raises(Refusal, match=r"Choose from: -2, 0, \+1\."):
        field_of("-2", "0", "+1").require("2")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("1", "1.0", True),
        ("+20", "20.00", True),
        ("Zoë", unicodedata.normalize("NFD", "Zoë"), True),
        ("3.1", "3.10", False),
        ("007", "7", False),
        ("-1", "1", False),
        ("Ann", "ann", False),
        ("m²", "m2", False),
    ],
)
def test_values_merge_only_where_they_cannot_differ(one, other, same):
    assert (fold_value(one) == fold_value(other)) == same
