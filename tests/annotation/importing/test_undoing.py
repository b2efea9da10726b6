import pytest
from django.core.management import CommandError

from annotation.coding.answers import Answer
from annotation.coding.claims import claim_next
from annotation.errors import Refusal
from annotation.importing import undoing
from annotation.importing.undoing import undo_import
from annotation.models import Assignment, Item, Rater, Response, Standing
from tests.annotation.importing.reading import count_rows, labels_of
from tests.builders import code_next, decide, make_member, make_round, rate, save_answer

ANSWERS = "item,system,response\n1,alpha,Rest.\n2,alpha,Go now.\n"
LABELS = "item,ana\n1,home\n2,now\n"
ANA = {"coders": {"ana": "ana"}}


def snapshot():
    return count_rows(), list(Item.objects.order_by("id").values()), list(Response.objects.order_by("id").values())


def test_undoing_restores_every_row_and_filled_blank(study, load):
    load("item,system,ward\n1,alpha,east\n")
    before = snapshot()
    rows = "item,case,gold,prompt,system,response,age,ana\n1,c,now,é,alpha,Go.,40,now\n2,c,home,Hi,b,Rest.,9,home\n"
    number = load(rows, final="ana", random_sample=True, **ANA).import_id
    assert snapshot() != before
    undo_import(study, number)
    assert snapshot() == before
    assert study.events.latest("id").action == "undid import"


def test_readers_see_nothing_of_it_even_if_the_deleting_breaks_off(study, load, monkeypatch):
    number = load(ANSWERS).import_id
    monkeypatch.setattr(undoing, "sweep_unfinished", lambda study: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        undo_import(study, number)
    assert not Response.objects.exists()
    assert load(ANSWERS).counts["responses"]["new"] == 2


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("later", "named"),
    [
        (lambda study, load: load(LABELS, **ANA), r"import \d+\. Undo later"),
        (lambda study, load: load("item,gold\n1,home\n"), r"import \d+"),
        (lambda study, load: load("item,system,response\n1,beta,Hm.\n"), r"import \d+"),
        (lambda study, load: rate(Response.objects.first(), "bo", "now"), "1 rating"),
        (lambda study, load: decide(Response.objects.first(), "now"), "1 decision"),
        (lambda study, load: make_round(study), "the round main"),
    ],
)
def test_later_work_on_its_rows_is_named(study, load, later, named):
    number = load(ANSWERS).import_id
    later(study, load)
    before = snapshot()
    with pytest.raises(Refusal, match=named):
        undo_import(study, number)
    assert snapshot() == before


def test_a_frame_that_counts_its_responses_keeps_it(study, load):
    numbers = [load(f"item,system,response\n{item},alpha,Rest.\n").import_id for item in (1, 2)]
    make_round(study, size=1)
    for number in numbers:
        with pytest.raises(Refusal, match="the round main"):
            undo_import(study, number)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("later", "named"),
    [
        (lambda study, load: decide(Response.objects.first(), "now"), "1 decision"),
        (lambda study, load: make_round(study, "warm-up", practice=True), "the round warm-up"),
        (lambda study, load: load("item,ana\n1,visit\n", **ANA), r"import \d+"),
        (lambda study, load: load("item,ana,bo\n1,home,now\n", coders={"ana": "ana", "bo": "bo"}), r"import \d+"),
    ],
)
def test_later_work_on_its_labels_is_named(study, load, later, named):
    load(ANSWERS)
    number = load(LABELS, **ANA).import_id
    later(study, load)
    with pytest.raises(Refusal, match=named):
        undo_import(study, number)


def test_a_column_that_was_filled_again_is_undone_in_order(study, load):
    load(ANSWERS)
    first, second = (load(f"item,{name}\n1,x\n").import_id for name in ("ward", "age"))
    with pytest.raises(Refusal, match=f"import {second}"):
        undo_import(study, first)
    undo_import(study, second)
    assert Item.objects.get(key="1").attributes == {"ward": "x"}


def test_a_text_that_has_been_rated_since_is_not_taken_back(study, load):
    load("item,system\n1,alpha\n2,alpha\n")
    number = load(ANSWERS).import_id
    rate(Response.objects.first(), "bo", "now")
    with pytest.raises(Refusal, match="1 rating"):
        undo_import(study, number)


def test_slots_reopen_unless_the_coder_had_filled_them(study, load):
    load(ANSWERS)
    make_round(study, coders=1)
    ana = make_member(study, "ana")
    own = code_next(ana, "visit")
    held = claim_next(ana)
    undo_import(study, load(LABELS, round="main", **ANA).import_id)
    assert list(Assignment.objects.exclude(coder=None).values_list("response", flat=True)) == [own.response_id]
    assert set(labels_of(study, "ana")) == {"visit", None}
    assert save_answer(ana, held.key, Answer({"urgency": "now"}))[1].standing == Standing.INDEPENDENT


def test_a_rater_with_other_labels_stays(study, load):
    load(ANSWERS)
    first, second = (load(f"item,m\n{item},home\n", mappers={"gpt": "m"}).import_id for item in (1, 2))
    undo_import(study, first)
    assert labels_of(study, "gpt") == [None, "home"]
    undo_import(study, second)
    assert not Rater.everything.exists()


def test_the_command_lists_and_undoes(study, load, run):
    number = load(ANSWERS).import_id
    assert "Responses: 2 new" in run("undo-import", "trial")
    assert "file1.csv" in run("undo-import", "trial", number)
    assert "Nothing has been imported" in run("undo-import", "trial")
    with pytest.raises(CommandError, match="has no import"):
        run("undo-import", "trial", number)
