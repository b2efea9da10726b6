import pytest

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Assignment, Decision, Import, Pick, Rating, Round
from tests import builders
from tests.annotation.importing.reading import count_rows, labels_of, responses, said

LONG = """item,system,condition,repeat,round,rater,kind,field,label,failure,note,coders,rule,generation_failed
1,a,,,main,ana,coder,urgency,now,,,3,majority,
1,a,,,main,ben,coder,urgency,now,,,3,majority,
1,a,,,main,cy,coder,urgency,home,,,3,majority,
1,a,,,,gpt@1,mapper,urgency,home,,,3,majority,
1,a,,,,gpt@2,mapper,urgency,,Refused,,3,majority,
2,a,,,main,ana,coder,urgency,now,,,3,majority,
3,a,,,,,decision,urgency,visit,,Clear enough,,,
4,a,,,,,,,,,,,,true
5,a,,,,,,,,,,3,majority,
"""


def test_words_for_nothing_are_labels(load):
    study = builders.make_study("words", '[[fields]]\nkey = "k"\nlabels = ["None", "NA", "N/A", "null"]')
    load("item,gold,c\n1,N/A,None\n2,NA/null,null\n3,,\n", into=study, coders={"c": "c"})
    assert labels_of(study, "c") == ["None", "null"]
    assert responses("item__gold") == [["N/A"], ["NA", "null"]]


def test_coders_and_decisions_are_revised(load, study):
    options = {"coders": {"ana": "a"}, "final": "f", "spellings": {"ER": "now"}}
    load("item,a,f\n1,home,home\n2,visit,\n", **options)
    summary = load("item,a,f\n1,er,visit\n2,visit,\n", **options)
    assert (labels_of(study, "ana"), labels_of(study, "final")) == (["now", "visit"], ["visit", "visit"])
    assert (Rating.objects.count(), Decision.objects.count()) == (3, 2)
    assert "Ratings: 1 revised, 1 unchanged\nDecisions: 1 revised" in said(summary)


def test_a_mapper_may_only_replace_a_failure(load, study):
    load("item,predicted_label\n1,Sorry\n2,home\n")
    assert labels_of(study, "direct") == ["failed", "home"]
    assert Rating.objects.earliest("id").failure == "Sorry"
    load("item,predicted_label\n1,now\n")
    assert labels_of(study, "direct") == ["now", "home"]
    with pytest.raises(Refusal, match="new name"):
        load("item,predicted_label\n2,now\n")


@pytest.mark.parametrize(
    ("role", "rows", "message"),
    [
        ("coder", "1,ana,now\n1,ana,home", "line 3.*'home' here and 'now' at .*line 2"),
        ("coder", "1,,now", "no rater"),
        ("coder", "1,final,now", "reserved"),
        ("coder", "1,gpt,now", "is a mapper"),
        ("mapper", "1,gpt@2,now", "Adjudica runs"),
    ],
)
def test_refused_ratings(load, study, role, rows, message):
    builders.rate(builders.make_response(study), "gpt", "home", "mapper")
    with pytest.raises(Refusal, match=message):
        load(f"item,who,label\n{rows}\n", columns={role: "who"})


def test_several_fields(load):
    study = builders.make_study("two", builders.CODEBOOK + builders.SECOND_FIELD)
    load("item,ana,ana.tone\n1,home,calm\n", into=study, coders={"ana": "ana"})
    load([{"item": 2, "x": {"urgency": "now", "tone": "calm"}}], into=study, coders={"ana": "x"})
    load("item,tone\n1,alarmed\n", into=study, constants={"coder": "ana"})
    assert labels_of(study, "ana") == ["home", "now"]
    assert labels_of(study, "ana", "tone") == ["alarmed", "calm"]


def test_a_wide_export_comes_back(load):
    header = "item,case,split,system,condition,repeat,gold,prompt,response,ana,final,final_origin"
    summary = load(f"{header}\n1,1,,a,,,now,Hi,'- Go,now,now,single coder\n1,1,,a,p,,now,Hi,Go,,,\n", final="final")
    assert responses("condition", "text", "attributes") == [("", "- Go", {"ana": "now"}), ("p", "Go", {})]
    assert "look like labels: 'ana'" in said(summary)


def test_the_long_layout_gives_the_same_final_labels(load, study):
    load(LONG)
    assert labels_of(study, "final") == ["now", None, "visit", "NO_ANSWER", None]
    assert (labels_of(study, "gpt@1")[0], labels_of(study, "gpt")[0]) == ("home", "failed")
    assert list(Round.objects.values_list("name", "purpose", "coders")) == [("main", "targeted", 3)]
    assert (Pick.objects.count(), Assignment.objects.count()) == (3, 0)
    assert Decision.objects.get().reason == "Clear enough"
    before = count_rows()
    load(LONG)
    assert count_rows() == before


def test_null_in_long_json_is_a_failure(load, study):
    load([{"item": 1, "rater": "gpt", "kind": "mapper", "field": "urgency", "label": None}])
    assert labels_of(study, "gpt") == ["failed"]


def test_ratings_count_toward_a_round(load, study):
    inside, _ = builders.make_responses(study, items=2)
    ana = builders.make_member(study, "ana").rater
    round = Round.objects.create(study=study, name="main")
    Pick.objects.create(round=round, response=inside)
    Assignment.objects.create(round=round, response=inside, slot=0)
    Assignment.objects.create(round=round, response=inside, slot=1, coder=ana, expires_at=round.created_at)
    file, coders = "item,a\ni0,now\ni1,now\n", dict.fromkeys(("ana", "ben", "cy"), "a")
    load(file, coders={"ana": "a"})
    assert "did not draw" in said(load(file, coders=coders, round="main", blinding="blind"))
    slots = Assignment.objects.order_by("slot").values_list("coder__name", "expires_at")
    assert list(slots) == [("ben", None), ("ana", None)]
    assert list(round.ratings.values_list("response_id", flat=True)) == [inside.pk] * 3
    assert Ledger(study).finals(study.codebook.primary).given.counts[0] == 3
    assert Import.objects.latest("id").blinding == "blind"
    assert not load(file, coders=coders, round="main").changes
    with pytest.raises(Refusal, match="Did you mean 'main'"):
        load(file, coders=coders, round="mian")
