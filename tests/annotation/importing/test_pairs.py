"""Files of pairs: how rows join, which way round their verdicts are stored, and what is refused."""

import io
import json

import pytest

import adjudica
from annotation.errors import Refusal
from annotation.importing.undoing import undo_import
from annotation.importing.uploads import start_upload, steps
from annotation.models import Decision, Import, Item, Pick, Rating, Response, Round
from annotation.models.data import select_subjects
from tests import builders
from tests.annotation.importing.reading import count_rows, labels_of, said
from tests.annotation.importing.uploads.test_uploads import finish, settle

HEAD = "item,system_a,system_b"
TEXTS = f"{HEAD},response_a,response_b"
GPT, SWAPPED = {"mappers": {"gpt": "v"}}, {"swapped": {"gpt": "w"}}


@pytest.fixture
def study(db):
    return builders.make_pair_study()


def pairs(study, *columns):
    return list(select_subjects(study).order_by("id").values_list(*columns, flat=len(columns) == 1))


def verdicts(study, name="gpt"):
    """Each pair's latest, and its orders."""
    ratings = Rating.objects.filter(rater__name=name, rater__study=study).order_by("response", "id")
    return list(
        {
            r.response_id: (r.values["preference"], r.orders and {k: v["preference"] for k, v in r.orders.items()})
            for r in ratings
        }.values()
    )


def test_pairs_share_their_responses_and_own_their_gold_and_attributes(load, study):
    file = "id,prompt,model_a,answer_a,model_b,answer_b,protocol,gold,model\n"
    file += "1,Why?,x,So.,y,Thus.,cold,A,judge\n1,Why?,z,Hence.,x,So.,cold,tie/B,judge\n"
    assert "Responses: 3 new\nPairs: 2 new" in said(load(file))
    assert pairs(study, "system", "side_a__text", "side_b__text", "side_b__condition", "pair_gold", "attributes") == [
        ("x vs y", "So.", "Thus.", "cold", ["A"], {"model": "judge"}),
        ("z vs x", "Hence.", "So.", "cold", ["tie", "B"], {"model": "judge"}),
    ]
    assert (Item.objects.get().gold, Import.objects.get().systems) == ([], ["x", "y", "z"])
    assert not load(file).changes


def test_texts_may_come_before_or_after_the_pairs(load, study):
    load("item,system,response\n1,x,So.\n1,y,Thus.\n")
    load(f"{HEAD},ana\n1,x,y,A\n2,x,y,B\n", coders={"ana": "ana"})
    load("item,response\n2,Late.\n", constants={"system": "x"})
    assert not load(f"{HEAD},ana\n2,x,y,B\n", coders={"ana": "ana"}).changes
    load("item,response\n2,Later.\n", constants={"system": "y"})
    assert pairs(study, "side_a__text", "side_b__text") == [("So.", "Thus."), ("Late.", "Later.")]
    assert verdicts(study, "ana") == [("A", None), ("B", None)]


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def test_conversations_give_the_prompt_and_each_side_keeps_its_reasoning(load, study):
    row = {"item": "1", "response_a": chat("Why?", "<think>Hm</think>So."), "response_b": chat("Why?", "Thus.")}
    options = {"constants": {"system_a": "x", "system_b": "y"}, "reasoning_apart": True}
    load([row], **options)
    assert pairs(study, "item__turns", "side_a__text", "side_a__attributes", "side_b__text", "attributes") == [
        ([{"role": "user", "text": "Why?"}], "So.", {"reasoning": "Hm"}, "Thus.", {})
    ]
    with pytest.raises(Refusal, match="the sides answer different prompts"):
        load([row | {"item": "2", "response_b": chat("How?", "Thus.")}], **options)


@pytest.mark.parametrize("together", [True, False])
def test_a_row_the_other_way_round_is_turned(load, study, together):
    head = f"{HEAD},gold,ana,ben,v,done,size_a,size_b\n"
    rows = ["1,x,y,,A,,A,,,\n2,x,y,A,,,A,,,\n", "1,y,x,B,B,A,B,A,7,3\n2,y,x,B,,tie,A,,,\n"]
    options = {"coders": {"ana": "ana", "ben": "ben"}, "final": "done", **GPT}
    for text in ["".join(rows)] if together else rows:
        load(head + text, **options)
    assert pairs(study, "system", "pair_gold") == [("x vs y", ["A"])] * 2
    assert pairs(study, "attributes") == [{"size_a": "3", "size_b": "7"}, {}]
    assert [labels_of(study, name) for name in ("ana", "ben", "final")] == [["A", None], ["B", "tie"], ["B", "tie"]]
    assert verdicts(study) == [("A", {"AB": "A", "BA": "A"}), ("tie", {"AB": "A", "BA": "B"})]
    assert not any(load(head + text, **options).changes for text in rows)


def test_one_rating_a_row_goes_on_a_stored_pair_and_toward_its_round(load, study):
    pair = builders.make_pair(study, "1", "y", "x")
    Pick.objects.create(round=(round := Round.objects.create(study=study, name="main")), response=pair)
    load(f"{HEAD},who,label\n1,x,y,ana,model_a\n1,y,x,ben,A\n", columns={"coder": "who"}, round="main")
    load(f"{HEAD},who,label\n1,x,y,gpt,A\n", columns={"mapper": "who"})
    assert [verdicts(study, name) for name in ("ana", "ben", "gpt")] == [
        [("B", None)],
        [("A", None)],
        [("B", {"BA": "B"})],
    ]
    assert (round.ratings.count(), Response.objects.count()) == (2, 3)


def test_a_random_sample_is_of_pairs(load, study):
    load(f"{HEAD},ana\n1,x,y,A\n1,y,z,\n2,z,x,B\n", coders={"ana": "ana"}, random_sample=True)
    assert sorted(Pick.objects.values_list("response__system", flat=True)) == ["x vs y", "z vs x"]


BOTH_ORDERS = f"{HEAD},v,w\n1,x,y,A,A\n2,x,y,A,B\n3,x,y,,B\n4,x,y,B,\n5,x,y,dunno,A\n"


@pytest.mark.parametrize("steps", [[GPT | SWAPPED], [GPT, SWAPPED], [SWAPPED, GPT]])
def test_both_orders_are_kept_in_one_rating(load, study, steps):
    for options in steps:
        load(BOTH_ORDERS, **options)
    assert verdicts(study) == [
        ("A", {"AB": "A", "BA": "A"}),
        ("tie", {"AB": "A", "BA": "B"}),
        ("B", {"BA": "B"}),
        ("B", {"AB": "B"}),
        (None, {"AB": None, "BA": "A"}),
    ]
    assert Rating.objects.filter(response__item__key="5").latest("id").failure == "dunno"
    assert not any(load(BOTH_ORDERS, **options).changes for options in (*steps, GPT | SWAPPED))
    load(f"{HEAD},w\n5,y,x,B\n", **SWAPPED)
    assert verdicts(study)[-1] == ("A", {"AB": "A", "BA": "A"})
    with pytest.raises(Refusal, match="already labelled"):
        load(f"{HEAD},v\n2,x,y,tie\n", **GPT)


@pytest.mark.parametrize(
    "file, options, message",
    [
        (f"{HEAD}\n1,x,y\n1,x,x\n", {}, "line 3, column 'system_b': both sides name the same system"),
        (f"{HEAD}\n1,x,y\n1, ,x\n", {}, "line 3, column 'system_a': side A has no system"),
        ("item_a,item_b,system_a,system_b\n1,1,x,y\n1,2,x,z\n", {}, "line 3, column 'item_b': .* different items"),
        (
            f"{HEAD},prompt_a,prompt_b\n1,x,y,Hi,Hi\n2,x,y,Hi,Ho\n",
            {},
            "line 3, column 'prompt_b': .* different prompts",
        ),
        (f"{TEXTS}\n1,x,y,So.,Thus.\n1,x,z,So.,\n", {}, "line 3, column 'response_b': side B has no text"),
        (f"{TEXTS}\n1,x,y,So.,Thus.\n1,z,x,Hence.,No.\n", {}, "line 3, column 'response_b': this is a second text"),
        ("item,system_a,response_a\n1,x,So.\n", {}, "no column 'system_b'.* --set system_b=NAME"),
        (f"{HEAD}\n1,x,y\n", {"constants": {"system": "x"}}, "no one system"),
        (f"{HEAD},gold\n1,x,y,A\n1,y,x,A\n", {}, "line 3, column 'gold': this pair has another gold"),
        (f"{HEAD},ana\n1,x,y,A\n1,y,x,A\n", {"coders": {"ana": "ana"}}, "line 3.* once the sides are put in one order"),
        (f"{HEAD},generation_failed\n1,x,y,true\n", {}, "line 2.* on which side"),
        (f"{HEAD},v\n1,x,y,A\n", {"swapped": {"gpt": "v"}, **GPT}, "given for both orders"),
        ("item,system,v\n1,x,A\n", GPT, "line 2, column 'v': .* names no pair. Name its sides with --column"),
        ("item,prompt,gold\n1,Why?,A\n", {}, "line 2, column 'gold': .* names no pair.* --attribute gold"),
        (f"{HEAD}\n1,x,y\n1,x vs y,z\n", {}, "line 2: 'x vs y' would name both a system and a pair"),
        (f"{HEAD}\n1,x vs y,z\n1,x,y vs z\n", {}, "line 3: 'x vs y vs z' would name two different pairs"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(load, file, options, message):
    with pytest.raises(Refusal, match=message):
        load(file, **options)
    assert not any(count_rows())


def test_what_clashes_with_the_study_is_refused(load, study):
    builders.make_pair(study, "1", "x", "y", gold="A", condition="cold")
    before = count_rows()
    for file, message in [
        ("item,system,condition,response\n1,x vs y,cold,So.\n", "line 2: 'x vs y' would name both"),
        (f"{HEAD},gold\n1,y,x,A\n", "stored with another gold"),
        (f"{HEAD}\n1,x,z\n", "does not name its condition"),
        (f"{HEAD},condition\n1,z,x,cold\n", "side A has no text, here or in the study"),
    ]:
        with pytest.raises(Refusal, match=message):
            load(file)
    assert count_rows() == before


def test_other_studies_keep_the_columns_as_attributes(load):
    other = builders.make_study("plain")
    load(f"{TEXTS},w\n1,x,y,So.,Thus.,A\n", into=other)
    assert (other.items.get().attributes["system_b"], other.responses.count()) == ("y", 0)
    for options in (SWAPPED, {"columns": {"system_a": "system_a"}}):
        with pytest.raises(Refusal, match="does not compare pairs"):
            load(f"{HEAD},w\n1,x,y,A\n", into=other, **options)


@pytest.mark.thorough
def test_undoing_takes_pairs_away_but_never_from_under_later_work(load, study):
    texts = load("item,system,response\n1,x,So.\n1,y,Thus.\n").import_id
    made = load(f"{HEAD},v\n1,x,y,A\n2,x,y,B\n", **GPT).import_id
    later = load(f"{HEAD},gold,w\n1,x,y,A,B\n", **SWAPPED).import_id
    for number, obstacle in ((texts, made), (made, later)):
        with pytest.raises(Refusal, match=f"rests on it: import {obstacle}"):
            undo_import(study, number)
    undo_import(study, later)
    assert (verdicts(study)[0], select_subjects(study).filter(pair_gold__isnull=True).count()) == (
        ("A", {"AB": "A"}),
        2,
    )
    filled = load("item,system,response\n2,x,Late.\n2,y,Later.\n").import_id
    rating = builders.rate(select_subjects(study).get(item__key="2"), "ana", {"preference": "A"})
    with pytest.raises(Refusal, match="rests on it: 1 rating"):
        undo_import(study, filled)
    rating.delete()
    for number in (filled, made):
        undo_import(study, number)
    assert sorted(Response.everything.values_list("system", flat=True)) == ["x", "y"]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("layouts", [["long"], ["wide"], ["wide", "long"]])
def test_an_export_imports_again(load, study, run, tmp_path, layouts):
    load(BOTH_ORDERS, **GPT, **SWAPPED)
    load(f"{TEXTS},gold\n1,y,x,So.,Thus.,A\n6,x,y,So.,,\n", empty_is_no_answer=True)
    first = select_subjects(study).earliest("id")
    builders.rate(first, "ana", {"preference": "B"}, orders={"BA": {"preference": "B"}})
    builders.decide(first, "tie")
    copy = builders.make_pair_study("copy")
    for layout in layouts:
        run("export", study.name, "--format", layout, "--output", tmp_path / f"{layout}.csv")
    named = ["--coder", "ana=ana", "--mapper", "gpt=gpt", "--final", "final"] * ("wide" in layouts)
    command = ["import", "copy", *(tmp_path / f"{layout}.csv" for layout in layouts), *named]
    run(*command)
    columns = ("item__key", "system", "pair_gold", *["side_a__text"] * ("wide" in layouts))
    assert pairs(copy, *columns) == pairs(study, *columns)
    assert [bool(failure) for failure in pairs(copy, "side_b__failure")] == [False] * 5 + [True]
    assert verdicts(copy) == verdicts(study)[: 5 if "long" in layouts else 4]
    assert verdicts(copy, "ana") == [("B", {"BA": "B"} if "long" in layouts else None)]
    assert Decision.objects.filter(response__study=copy).get().code == "tie"
    assert "Nothing changed" in run(*command)


def test_the_page_proposes_raters_only_where_names_tell(study):
    lead = builders.make_member(study, "lee", "lead")
    file = f"{HEAD},expert_2,winner,gpt-4o,as_given,swapped\n1,x,y,A,A,B,A,B\n"
    upload = settle(start_upload(study, [("a.csv", io.BytesIO(file.encode()))], lead.user))
    assert [(c.column, c.role, c.rater) for c in steps.read_choices(upload).files[0].columns] == [
        ("expert_2", "coder_labels", "expert_2"),
        ("gpt-4o", "mapper_labels", "gpt-4o"),
        ("as_given", "mapper_labels", "judge"),
        ("swapped", "swapped_labels", "judge"),
    ]
    finish(upload)
    assert verdicts(study, "judge") == [("tie", {"AB": "A", "BA": "B"})]


def test_the_api_takes_swapped_verdicts(study, write):
    client = builders.api_client(builders.make_member(study, "lee", "lead"))
    with write(BOTH_ORDERS).open("rb") as file:
        body = {"files": file, "mapper": "gpt=v", "swapped": "gpt=w"}
        reply = client.post(f"/api/v1/studies/{study.name}/imports/", body, format="multipart")
    assert (reply.status_code, reply.json()["counts"]["pairs"]["new"]) == (201, 5)
    assert verdicts(study)[1] == ("tie", {"AB": "A", "BA": "B"})


def test_read_table_gives_each_side_and_order(write):
    row = {"item": "1", "l": chat("Why?", "So."), "answer_b": json.dumps(chat("Why?", "Thus.")), "v": "A", "w": "B"}
    options = {"column": {"response_a": "l"}, "mapper": {"gpt": "v"}, "swapped": {"gpt": "w"}}
    with pytest.warns(UserWarning):
        frame = adjudica.read_table(write([row]), set={"system_a": "x", "system_b": "y"}, **options)
    columns = ["prompt", "system_a", "response_a", "answer_b", "gpt", "gpt:BA"]
    assert frame.loc[0, columns].tolist() == ["Why?", "x", "So.", "Thus.", "A", "B"]
    with pytest.raises(Refusal, match="line 1: both sides name the same system"):
        adjudica.read_table(write([row]), set={"system_a": "x", "system_b": "x"}, **options)


def test_the_published_counts_of_real_pairs(run, real_data, study):
    run(
        "import",
        study.name,
        real_data / "pairs/llmbar_swaps.csv",
        "--mapper",
        "gpt=as_given",
        "--swapped",
        "gpt=swapped",
    )
    rows = list(zip(pairs(study, "pair_gold"), (orders for _, orders in verdicts(study)), strict=True))
    assert [sum([own[order]] == gold for gold, own in rows) for order in ("AB", "BA")] == [95, 96]
    assert sum(own["AB"] == own["BA"] for _, own in rows) == 95
    other = builders.make_pair_study("mt")
    run("import", "mt", real_data / "pairs/mtbench_first_turns.jsonl", "--mapper", "gpt=gpt-4o")
    rows = zip(pairs(other, "side_a__system", "side_b__system"), verdicts(other), strict=True)
    wins = [{"AB"[own.index("claude-v1")]: 1, "tie": 0.5}.get(code, 0) for own, (code, _) in rows if "claude-v1" in own]
    assert (sum(wins), len(wins)) == (7.5, 10)
