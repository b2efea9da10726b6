"""Rounds of studies that have no gold: ratings, several labels and rubrics."""

import numpy as np
import pytest

from annotation.codebook import parse_codebook
from annotation.coding.answers import Answer
from annotation.coding.claims import claim_next
from annotation.labels import Ledger
from annotation.models import Item
from annotation.rounds.design import Draw
from annotation.rounds.mapper_strata import MOST_STRATA, stratify
from annotation.rounds.progress import describe_coding, list_warnings, measure_rounds
from annotation.rounds.sampling import top_up_round
from tests.annotation.rounds.test_practice import make_lead
from tests.builders import make_member, make_response, make_round, make_study, rate, save_answer, sign_in

START = 'name = "Kinds"\n[[fields]]\nkey = "x"\n'
FIVE = START + 'scale = "interval"\nlabels = [1, 2, 3, 4, 5]\n'
RANGE = START + 'scale = "interval"\nrange = [-50, 50]\ntolerance = 10\n'
TAGS = START + 'multiple = true\nlabels = ["A", "B", "C"]\n'
RUBRIC = 'name = "Kinds"\n[rubric]\n'
CRITERIA = START + 'labels = ["yes", "no"]\n[[measures]]\nkey = "process"\nkind = "rubric_score"\n'
CRITERIA += "".join(f'[[criteria]]\nkey = "criterion_{n}"\nweight = {w}\n' for n, w in enumerate((6, 4, -5), 1))
POINTS = [{"criterion": text, "points": n, "tags": []} for text, n in (("Asks", 6), ("Warns", 4), ("Lies", -5))]


def grade(*met):
    return {f"criterion_{n}": "met" if n in met else "not met" for n in (1, 2, 3)}


def judged(codebook, answers, copies=1):
    study = make_study(codebook=codebook)
    for number, answer in enumerate(answers * copies):
        rate(
            make_response(study, f"i{number}"), "judge", answer if isinstance(answer, dict) else {"x": answer}, "mapper"
        )
    Item.objects.update(rubric=POINTS * (codebook == RUBRIC))
    return study


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("codebook", "answers", "names"),
    [
        (FIVE, ["1", "NO_ANSWER", "2", "5"], {"1": 2, "2": 1, "5": 1}),
        (RANGE, ["-50", "-30", "-10.5", "50"], {"under -30": 1, "-30 to under -10": 2, "30 or more": 1}),
        (TAGS, ["[]", "B", "A;B", "B;C"], {"none of the labels": 1, "only B": 1, "several labels": 2}),
        *(
            (
                book,
                [grade(3), grade(), grade(1), grade(1, 2)],
                {"under 0.2": 2, "0.6 to under 0.8": 1, "0.8 or more": 1},
            )
            for book in (RUBRIC, CRITERIA)
        ),
    ],
)
def test_a_mapper_of_any_kind_gives_a_few_strata_that_a_top_up_keeps(db, codebook, answers, names):
    study = judged(codebook, answers, 5)
    round = make_round(study, per_system=8, mapper="judge")
    top_up_round(study, "main", Draw(per_system=1, mapper="judge"))
    for draw in (1, 2):
        found = {each.name: each.size for each in round.strata.filter(draw=draw)}
        assert found == {f"alpha · mapper gives {name}": 5 * size for name, size in names.items()}


@pytest.mark.parametrize("kind", ["", "multiple = true\n", 'scale = "interval"\n'])
def test_no_field_has_so_many_strata_that_30_labels_are_too_few(kind):
    field = parse_codebook(f"{START}{kind}labels = {list(range(50))}").primary
    numbers, names = stratify(field, np.array([field.encode(code) for code in (*field.domain, "NO_ANSWER")]))
    assert 5 <= len({names[number] for number in numbers}) <= MOST_STRATA


def test_mappers_disagree_on_a_number_only_beyond_its_tolerance(db):
    study = judged(RANGE, ["0"] * 3)
    for response, low, high in zip(study.responses.order_by("id"), ("0", "-4", "-6"), ("10", "6", "6"), strict=True):
        rate(response, "low", low, "mapper"), rate(response, "high", high, "mapper")
    round = make_round(study, disagreement_of=["low", "judge", "high"])
    assert [pick.response.item.key for pick in round.picks.all()] == ["i2"]


@pytest.mark.parametrize(
    ("codebook", "mapped", "near", "far", "words"),
    [
        (RANGE, {"x": "0"}, {"x": "10"}, {"x": "11"}, "by more than its tolerance"),
        (RUBRIC, grade(1), grade(1), grade(1, 3), "on any criterion"),
    ],
)
def test_a_confirm_round_asks_again_where_the_first_coder_differs(db, codebook, mapped, near, far, words):
    study = judged(codebook, [mapped], 6)
    round, coder = make_round(study, mapper="judge", confirm=0.01), make_member(study, "ann")
    make_member(study, "bob")
    marked, answers = round.picks.get(marked=True).response_id, [far, far, near, near, near]
    for _ in range(6):
        slot = claim_next(coder)
        save_answer(coder, slot.key, Answer(near if slot.response_id == marked else answers.pop()))
    [progress] = measure_rounds(Ledger(study))
    assert (progress.ratings, progress.asked, progress.settled, progress.waiting) == (6, 9, 3, 3)
    assert words in describe_coding(round)


@pytest.mark.parametrize(
    ("codebook", "posted", "answer", "shown"),
    [
        (TAGS, {"label:x": ["C", "A"]}, {"x": "A;C"}, "None of these"),
        (TAGS, {"label:x": ["[]"]}, {"x": "[]"}, "None of these"),
        (RUBRIC, {"label:criterion_2": "met"}, {"criterion_2": "met"}, "Warns"),
    ],
)
def test_the_lead_gives_a_practice_answer_of_any_kind(db, client, codebook, posted, answer, shown):
    study = judged(codebook, [{}])
    pick, address = make_round(study, practice=True).picks.get(), "/studies/trial/rounds/main/answers/"
    sign_in(client, make_lead(study, "lee")).post(address, {"pick": pick.pk, **posted})
    pick.refresh_from_db()
    page = client.get(address).text
    assert pick.answer == answer
    assert shown in page
    assert "criterion_4" not in page


@pytest.mark.parametrize(
    ("codebook", "answer", "confirm", "warned"),
    [(FIVE, "3", 0.25, True), (FIVE, "3", 1, False), (FIVE, "3", None, False), (RUBRIC, grade(1), 0.25, False)],
)
def test_the_lead_is_told_what_confirming_costs_a_mean(db, codebook, answer, confirm, warned):
    round = make_round(judged(codebook, [answer], 8), confirm=confirm, mapper="judge")
    assert any("widens a mean's interval" in each for each in list_warnings(round)) == warned
