"""Final values of numbers, of several labels and of rubrics, as the ledger derives them."""

import pytest

from annotation.codebook import parse_codebook
from annotation.codebook.rubric import read_rubric
from annotation.errors import Refusal
from annotation.labels import FAILED, Ledger, State
from annotation.models import Item, Rater, Rating
from tests import builders as b

TAGS = '[[fields]]\nkey = "errors"\nmultiple = true\nlabels = ["A", "B", { code = "C", name = "Odd, rare" }]\n'
STARS = '[[fields]]\nkey = "stars"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n'
RUBRIC = [
    {"criterion": "Asks.", "points": 6, "tags": ["axis:context"]},
    {"criterion": "Refers.", "points": 2, "tags": ["axis:safety"]},
    {"criterion": "Alarms.", "points": -4, "tags": ["axis:safety"]},
]


def rate(study, name, values, kind=Rater.Kind.CODER):
    rater = Rater.objects.get_or_create(study=study, name=name, kind=kind)[0]
    Rating.objects.create(response=study.responses.earliest("id"), rater=rater, version=study.version, values=values)
    return rater


def grade(*grades):
    return {f"criterion_{n}": {1: "met", 0: "not met"}.get(each) for n, each in enumerate(grades, 1)}


@pytest.mark.parametrize(
    ("text", "code"),
    [("b; a", "A;B"), ("A, C", "A;C"), ('["B"]', "B"), ("odd, rare", "C"), ("[ ]", "[]"), ("None", "[]")]
    + [(text, None) for text in ("", ";", "A;D", "A;NO_ANSWER")],
)
def test_several_labels_have_one_spelling(text, code):
    assert parse_codebook(TAGS).primary.match(text) == code


@pytest.mark.parametrize(
    ("book", "votes", "final", "state"),
    [
        (STARS, ["4", "4", "5"], "4.3333333333", State.MEAN),
        (STARS, ["4", "4"], "4", State.UNANIMOUS),
        (STARS, ["4", "NO_ANSWER"], None, State.DISPUTED),
        (STARS + "tolerance = 1", ["3", "4"], "3.5", State.MEAN),
        (STARS + "tolerance = 1", ["2", "4"], None, State.DISPUTED),
        (TAGS, ["[]", "[]"], "[]", State.UNANIMOUS),
        (TAGS, ["A", "A;B"], None, State.DISPUTED),
    ],
)
def test_votes_settle_as_their_kind_says(db, book, votes, final, state):
    study = b.make_study(codebook=book)
    b.make_responses(study, 1)
    for number, vote in enumerate(votes):
        rate(study, f"coder{number}", {study.codebook.primary.key: vote})
    finals = Ledger(study).finals(study.codebook.primary)
    assert (finals.code(0), finals.states[0]) == (final, state)


def test_a_rubric_score_follows_from_the_items_own_criteria(db):
    study = b.make_study(codebook="[rubric]")
    b.make_responses(study, 1)
    Item.objects.update(rubric=read_rubric(RUBRIC))
    judge = rate(study, "judge", grade(1, None, 0), Rater.Kind.MAPPER)
    rate(study, "ana", grade(0, 1, 1))
    score, ledger = study.codebook.primary, Ledger(study)
    assert score.numbers(ledger.finals(score).labels)[0] == (2 - 4) / 8
    assert score.numbers(ledger.source("final", score.by_tag("axis:safety")))[0] == (2 - 4) / 2
    assert ledger.labels(judge, score)[0] == FAILED
    assert score.numbers(ledger.labels(judge, score.by_tag("axis:context")))[0] == 1
    assert score.numbers(ledger.mixture(["judge", "final"], score)[0])[0] == 1
    rate(study, "ben", grade(1, 1, 1))
    ledger = Ledger(study)
    assert ledger.finals(score).disputed[0]
    assert ledger.finals(score.by_tag("axis:safety")).states[0] == State.UNANIMOUS


@pytest.mark.parametrize("points", [None, "", 0, "many", True, float("nan")])
def test_a_criterion_needs_points(points):
    with pytest.raises(Refusal, match="Criterion 2 has no points"):
        read_rubric([RUBRIC[0], {"criterion": "Refers.", "points": points}])


@pytest.mark.parametrize("name", ["system", "Model", "gold label", "condition", "ideal_completions_data", "stars"])
def test_a_panel_cannot_name_a_hidden_column(name):
    with pytest.raises(Refusal, match="a panel cannot show"):
        parse_codebook(f'{STARS}[[panels]]\nattribute = "{name}"')
