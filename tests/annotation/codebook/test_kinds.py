"""A kind of field that only the tests define goes wherever a choice does."""

from io import BytesIO

import numpy as np
import pytest
from openpyxl import load_workbook

from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.blinding import BlindedView
from annotation.codebook import NumberField, as_choice, parse_codebook
from annotation.errors import Refusal
from annotation.labels import Ledger, State
from annotation.models import Rating, Study
from annotation.versions import check_revision
from annotation.workbooks.download import make_workbook
from annotation.workbooks.upload import load_workbook as upload_workbook
from mapping.mappers.answers import BadAnswer, build_response_format, read_answer
from mapping.mappers.prompts import DEFAULT_TEMPLATE, Prompter
from tests import builders as b
from tests.builders import SCORE


@pytest.fixture(params=[SCORE, SCORE + b.SECOND_FIELD + 'only = { ward = "a" }'], ids=["alone", "beside a choice"])
def study(db, request):
    return b.make_study(codebook=request.param)


def test_a_codebook_holds_both_kinds():
    codebook = parse_codebook(b.CODEBOOK + SCORE)
    score = codebook.field("score")
    assert (type(score), score.range, as_choice(codebook.primary).codes[0]) == (NumberField, (-10, 10), "home")
    assert score.match("7.50") == "7.5"
    with pytest.raises(Refusal, match="fields 2: an interval field takes either"):
        parse_codebook(b.CODEBOOK + SCORE.replace("range", "# range"))
    with pytest.raises(Refusal, match="needs a field with one label out of a list, and 'score' is not one"):
        parse_codebook(b.CODEBOOK + SCORE + '[[rules]]\nwhen = { score = "1" }\nthen = { urgency = "now" }')


def test_answers_are_saved_in_its_spelling_and_settle_by_its_rule(study):
    b.make_responses(study, 1)
    b.make_round(study)
    ana, ben = b.make_member(study, "ana"), b.make_member(study, "ben")
    with pytest.raises(Refusal, match="A number from -10 to 10 is needed"):
        b.code_next(ana, "11")
    assert b.code_next(ana, "-2.0").values == {"score": "-2"}
    b.code_next(ben, "-1")
    finals = Ledger(study).finals(study.codebook.primary)
    assert (finals.code(0), finals.states[0]) == ("-1.5", State.MEAN)


def test_disputes_are_ranked_by_its_distance_and_decided(study):
    near, far, agreed, silent = b.make_responses(study, 4)
    for response, codes in ((near, ("0", "4")), (far, ("-9", "9")), (agreed, ("1", "2")), (silent, ["NO_ANSWER"] * 2)):
        for name, code in zip("ab", codes, strict=True):
            b.rate(response, name, code)
    judge = b.make_member(study, "judge", "adjudicator")
    listed = Queue(Ledger(study), judge).show_page(Shelf.OPEN, 0, 9)
    assert [int(listing.handle, 16) for listing in listed] == [far.handle, near.handle]
    assert open_dispute(judge, listed[0].handle).fields[0].votes == ["-9", "9"]
    record_decisions(judge, listed[0].handle, {"score": "8.5"}, {})
    finals = Ledger(study).finals(study.codebook.primary)
    assert [finals.code(row) for row in range(4)] == [None, "8.5", "1.5", "NO_ANSWER"]


def test_a_mapper_is_asked_in_its_words_and_read():
    codebook = parse_codebook(SCORE)
    schema = build_response_format(codebook)["json_schema"]["schema"]
    assert schema["properties"]["score"]["anyOf"][0] == {"type": "number"}
    prompt = Prompter(DEFAULT_TEMPLATE, codebook).render(BlindedView([], "Fine."))[0]["content"]
    assert '- A number from -10 to 10\n- "NO_ANSWER"' in prompt and '- "score": a number' in prompt
    assert read_answer(codebook, '{"score": 2.5}').values == {"score": "2.5"}
    with pytest.raises(BadAnswer):
        read_answer(codebook, '{"score": 25}')


def test_the_desk_and_a_workbook_take_typed_answers(study, client, tmp_path):
    b.make_responses(study, 1)
    b.make_round(study)
    ana = b.make_member(study, "ana")
    page = b.sign_in(client, ana).get("/studies/trial/code/").content.decode()
    assert 'placeholder="A number from -10 to 10"' in page and 'data-code="NO_ANSWER"' in page
    book = load_workbook(BytesIO(make_workbook(ana, 1).content))
    book["Coding"]["D2"] = 3.5
    book.save(tmp_path / "back.xlsx")
    upload_workbook(study, tmp_path / "back.xlsx")
    assert Rating.objects.get().values == {"score": "3.5"}


def test_another_range_sets_its_answers_aside(study):
    b.rate(b.make_response(study), "a", "3")
    revision = check_revision(Study.objects.get(), study.version.source.replace("-10", "0"))
    assert revision.changes == ["The answer to score is now any number from 0 to 10, in place of -10 to 10."]
    assert revision.set_aside == ["1 rating by 1 coder", "1 final label"]


@pytest.mark.parametrize(("scale", "distances"), [("ordinal", [0, 0.5, 1, 1, 0]), ("nominal", [0, 1, 1, 1, 0])])
def test_distance_between_choices(scale, distances):
    field = parse_codebook(b.CODEBOOK.replace("ordinal", scale)).primary
    assert field.distance(np.array([0, 2, 0, 2, 3]), np.array([0, 1, 2, 3, 3])).tolist() == distances
