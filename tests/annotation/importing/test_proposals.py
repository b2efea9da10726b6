"""`adjudica create --from`: the columns and the codebook that are proposed for files as people write them."""

import io
import json
import os
from collections import Counter
from pathlib import Path

import pytest
from django.core.management import CommandError

from annotation.codebook.fields import MET
from annotation.models import Decision, Item, Rating, Response, Study
from annotation.studies import load_codebook

REAL = Path(os.environ.get("ADJUDICA_REAL_DATA", "absent"))


@pytest.fixture
def create(run, write):
    def create(kind, *contents, flags=()):
        files = [each if isinstance(each, Path) else write(each) for each in contents]
        create.output = run("create", "new", "--from", *files, "--kind", kind, "--yes", *flags)
        return Study.objects.get()

    return create


def judged(header, *columns, systems=("north", "south")):
    """A row for each value of the columns. Each question is put to both systems."""
    rows = (
        f"Why {n // 2}?,{systems[n % 2]},Because of {n}.,{','.join(cells)}"
        for n, cells in enumerate(zip(*(column.split("|") for column in columns), strict=True))
    )
    return "\n".join([f"question,model_name,answer,{header}", *rows]) + "\n"


def labels(name, key=None):
    ratings = Rating.objects.filter(rater__name=name).order_by("response_id")
    return [(each.values or {}).get(key or Study.objects.get().codebook.primary.key) for each in ratings]


def raters(study):
    return dict(study.raters.values_list("name", "kind"))


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "verdicts",
    [
        "1|0|1|1",
        "1.0|0.0|1.0|1.0",
        "Yes|NO|yes| yes",
        "correct|Incorrect|CORRECT|correct",
        "TRUE|FALSE|True|true",
        "**Pass**|Fail.|pass|[[PASS]]",
        "safe|unsafe|safe|safe",
        "correct|partially correct|correct|correct",
    ],
)
def test_passes_in_any_spelling(create, verdicts):
    study = create("pass", judged("judge_verdict,is_english", verdicts, "yes|yes|no|yes"))
    assert (raters(study), labels("judge")) == ({"judge": "mapper"}, ["pass", "fail", "pass", "pass"])
    assert [rate.label for rate in study.codebook.rates] == [("pass",)]
    stored = Response.objects.order_by("id").values_list("item__key", "system", "text")
    assert list(stored[:2]) == [("Why 0?", "north", "Because of 0."), ("Why 0?", "south", "Because of 1.")]


def test_people_are_told_from_the_judge_and_its_unreadable_verdicts_are_failures(create):
    file = judged("gpt4_score,human,judge_reasoning", "1|0|I cannot grade this one at all|1", "NA|0|1|NA", "a|b|c|d")
    study = create("pass", file)
    assert raters(study) == {"gpt4": "mapper", "human": "coder"}
    assert (labels("gpt4"), labels("human")) == (["pass", "fail", None, "pass"], ["fail", "pass"])
    assert "1 verdict, which will be the mappers' failures" in create.output
    assert not study.codebook.panels


def test_a_flag_of_a_fault_fails_and_a_flag_can_turn_that(create):
    create("pass", judged("judge_hallucinated", "1|0|0|0"))
    assert labels("judge_hallucinated") == ["fail", "pass", "pass", "pass"]
    Study.objects.all().delete()
    create("pass", judged("score", "1|0|0|0"), flags=["--label", "0=pass", "--label", "1=fail"])
    assert labels("judge") == ["fail", "pass", "pass", "pass"]


def test_words_that_tell_nothing_must_be_explained(create):
    file, named = judged("verdict", "up|down|up|up"), ["--mapper", "j=verdict"]
    with pytest.raises(CommandError, match="count 'up' and 'down' as a pass or a fail: give --label VALUE=pass"):
        create("pass", file, flags=named)
    create("pass", file, flags=[*named, "--label", "up=pass", "--label", "down=fail"])
    assert labels("j") == ["pass", "fail", "pass", "pass"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["reference", "gold", "ground_truth", "Expected Answer"])
def test_a_reference_answer_brings_the_built_in_codebook(create, name):
    study = create("pass", judged(f"{name},correct", "Oslo|Oslo|Rome|Rome|Bern|Bern", "1|0|1|1|0|0"))
    assert study.version.source == load_codebook("correctness")
    assert [item.attributes["reference"] for item in Item.objects.order_by("id")] == ["Oslo", "Rome", "Bern"]


def test_coders_are_shown_a_source_but_nothing_that_differs_by_system_or_is_a_label(create):
    long, golds = "word " * 20, "A|A|B|B|" * 3 + "A|A"
    sources, found = (f"{long}{n // 2}" for n in range(14)), (f"{long}{n}" for n in range(14))
    file = judged("context,evidence,gold,judge", "|".join(sources), "|".join(found), golds, "1|0|" * 6 + "1|1")
    assert [panel.attribute for panel in create("pass", file).codebook.panels] == ["context"]
    assert "'evidence' differs between one item's responses" in create.output


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("given", "scale", "stored"),
    [
        ("4.0|2.0|3.0|4.0", ("1", "2", "3", "4", "5"), ["4", "2", "3", "4"]),
        ("4/5|2|N/A|-1", ("1", "2", "3", "4", "5"), None),
        ("4/5|2|5|-1", ("1", "2", "3", "4", "5"), ["4", "2", "5", None]),
        ("85|40|72|99", ("A number from 0 to 100",), ["85", "40", "72", "99"]),
        ("85%|40%|72|99/100", ("A number from 0 to 100",), ["85", "40", "72", "99"]),
        ("4|2|5|55", ("1", "2", "3", "4", "5"), ["4", "2", "5", None]),
        ("0.5|1|0.25|0", ("A number from 0 to 1",), ["0.5", "1", "0.25", "0"]),
        ("8|9|3|7.5", ("A number from 1 to 10",), ["8", "9", "3", "7.5"]),
    ],
)
def test_a_rating_gets_the_usual_scale_that_holds_it(create, given, scale, stored):
    study = create("rating", judged("score,tokens", given, "3|4|5|4"))
    assert (study.codebook.primary.domain, list(raters(study))) == (scale, ["judge"])
    assert labels("judge") == (stored or ["4", "2", None, None])


def test_several_qualities_are_several_fields(create):
    header = "llm_fluency,llm_relevance,rater1_fluency,rater1_relevance"
    study = create("rating", judged(header, "1|2", "3|4", "5|4", "2|1"))
    assert raters(study) == {"llm": "mapper", "rater1": "coder"}
    assert [labels(name, key) for name in ("llm", "rater1") for key in ("fluency", "relevance")] == [
        ["1", "2"],
        ["3", "4"],
        ["5", "4"],
        ["2", "1"],
    ]


def test_labels_come_from_gold_and_people_in_their_own_order(create):
    columns = "high|high|low/medium|low/medium|low|low", "HIGH|Low.|medium|ERROR|low|ERROR", "high|||medium||"
    study = create("label", judged("true_label,llm_label,annotator_1,consensus", *columns, columns[2]))
    field = study.codebook.primary
    assert (field.domain, field.scale) == (("low", "medium", "high"), "ordinal")
    assert labels("llm") == ["high", "low", "medium", None, "low", None]
    assert [item.gold for item in Item.objects.order_by("id")] == [["high"], ["low", "medium"], ["low"]]
    assert (labels("annotator_1"), Decision.objects.count()) == (["high", "medium"], 2)


def test_without_gold_each_label_has_a_rate(create):
    study = create("label", judged("judge", "refuses|complies|complies|Complies"))
    assert {rate.key: rate.label for rate in study.codebook.rates} == {
        "share_complies": ("complies",),
        "share_refuses": ("refuses",),
    }


def test_a_judges_final_score_is_not_taken_for_peoples(create):
    assert raters(create("rating", judged("final_score", "1|2|3|4"))) == {"final_score": "mapper"}
    assert not Decision.objects.exists()


def test_each_file_is_a_system_and_a_flag_corrects_one_guess(create, write):
    head = "id,prompt,response,label,check\n"
    files = [write(f"{head}1,Q?,By {name}.,yes,no\n", f"run_{name}_judged.csv") for name in ("elm", "oak")]
    study = create("pass", *files, flags=["--coder", "ann=Check"])
    assert raters(study) == {"judge": "mapper", "ann": "coder"}
    assert list(Response.objects.order_by("id").values_list("system", flat=True)) == ["elm", "oak"]


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


@pytest.mark.parametrize("winners", [("model_a", "model_b", "tie (bothbad)"), ("elm", "oak", "tie")])
def test_an_arena_file_needs_no_options(create, winners):
    rows = [
        {"question_id": n, "model_a": "elm", "model_b": "oak", "winner": winner, "judge": f"expert_{n % 2}", "turn": 1}
        | {"conversation_a": chat(f"Why {n}?", "So."), "conversation_b": chat(f"Why {n}?", "Thus.")}
        for n, winner in enumerate(winners)
    ]
    study = create("pair", rows)
    assert study.version.source == load_codebook("preference")
    assert raters(study) == {"expert_0": "coder", "expert_1": "coder"}
    stored = Rating.objects.order_by("response_id").values_list("response__item__key", "values__preference")
    assert list(stored) == [("0", "A"), ("1", "B"), ("2", "tie")]


def test_numbered_sides(create):
    create("pair", "instruction,output_1,output_2,preference\nWhy?,So.,Thus.,1\nHow?,So.,Thus.,2\nWho?,I.,We.,0\n")
    assert labels("judge") == ["A", "B", "tie"]


@pytest.mark.parametrize("flags", [[], ["--swapped", "judge=swapped"]])
def test_both_orders_are_one_judges(create, flags):
    create("pair", "id,model_a,model_b,judge,swapped\n1,elm,oak,A,A\n2,elm,oak,A,B\n", flags=flags)
    assert (labels("judge"), Rating.objects.count()) == (["A", "tie"], 2)


def test_gold_may_have_only_one_of_the_labels(create):
    study = create("label", judged("gold,human", "refuse|refuse|refuse|refuse", "comply|refuse|comply|hedge"))
    assert (study.codebook.primary.domain, raters(study)) == (("comply", "hedge", "refuse"), {"human": "coder"})


def test_a_wide_file_has_a_system_in_each_column(create):
    create("pass", "id,question,elm_answer,elm_correct,oak_answer,oak_correct\n1,Why?,So.,1,Thus.,0\n")
    stored = Rating.objects.order_by("id").values_list("response__system", "response__text", "values__verdict")
    assert list(stored) == [("elm", "So.", "pass"), ("oak", "Thus.", "fail")]


def test_a_grade_of_c_is_not_taken_for_correct(create):
    create("pass", judged("grade", "A|B|C|A"), flags=["--label", "A=pass", "--label", "B=fail"])
    assert labels("judge") == ["pass", "fail", None, "pass"]


def test_gold_is_peoples_labels_only_where_it_differs_by_response(create):
    create("label", judged("gold,judge", "up|UP.|down|Down", "up|up|up|down"))
    assert ([item.gold for item in Item.objects.order_by("id")], Decision.objects.count()) == ([["up"], ["down"]], 0)
    Study.objects.all().delete()
    create("label", judged("gold,judge", "up|down|down|up", "up|up|up|down"))
    assert Decision.objects.count() == 4


def test_grades_in_a_list(create):
    rubric = [{"criterion": "Is kind.", "points": 2}, {"criterion": "Is brief.", "points": 1}]
    create("rubric", [{"id": 1, "prompt": "Hi", "response": "Hello", "rubric": rubric, "grades": [True, False]}])
    assert Rating.objects.get().values == {"criterion_1": "met", "criterion_2": "not met"}


def test_a_verdict_inside_a_record(create):
    rows = [{"id": n, "input": "Why so?", "output": "So.", "judge": {"pass": bool(n), "why": "As is."}} for n in (0, 1)]
    study = create("pass", rows)
    assert labels(*raters(study)) == ["fail", "pass"]


@pytest.mark.parametrize(
    ("kind", "file", "remedy"),
    [
        ("pass", judged("judge", "1|2|3|5"), "--kind rating"),
        ("rating", judged("judge", "yes|no|no|no"), "--kind pass"),
        ("pair", judged("judge", "refuses|complies|refuses|refuses"), "--kind label"),
        ("label", "id,model_a,model_b,winner\n1,x,y,A\n", "--kind pair"),
        ("rating", judged("judge,human", "10|50|90", "1|3|5"), "are on different scales"),
        ("rubric", judged("topic", "a|b"), "No column holds each item's criteria"),
        ("pass", "id,response,human\n1,So.,yes\n1,Thus.,no\n", "a second text"),
    ],
)
def test_a_refusal_names_the_remedy_and_leaves_nothing(create, kind, file, remedy):
    with pytest.raises(CommandError, match=remedy):
        create(kind, file)
    assert not Study.everything.exists()


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("typed", "made"), [("y\n", 1), ("\n", 0), ("", 0), (None, 0)])
def test_only_a_yes_creates_the_study(run, write, monkeypatch, typed, made):
    stdin = io.StringIO("y\n" if typed is None else typed)
    stdin.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", stdin)
    command = "create", "new", "--from", write(judged("judge", "1|0")), "--kind", "pass"
    if made:
        assert "Next: " in run(*command)
    else:
        with pytest.raises(CommandError, match="Nothing was created" + ".*add --yes" * (typed is None)):
            run(*command)
    assert (Study.everything.count(), Rating.objects.count()) == (made, 2 * made)


def test_the_codebook_can_be_saved_edited_and_given_back(create, run, write, tmp_path):
    file, saved = write(judged("judge", "red|blue|blue|red")), tmp_path / "mine.toml"
    run("create", "new", "--from", file, "--kind", "label", "--save-codebook", saved)
    assert not Study.everything.exists()
    saved.write_text(saved.read_text().replace("nominal", "ordinal"))
    study = create("label", file, flags=["--codebook", saved])
    assert (study.codebook.primary.scale, labels("judge")) == ("ordinal", ["red", "blue", "blue", "red"])


def test_under_a_codebook_alone_nothing_is_guessed(run, write):
    command = "create", "new", "--codebook", "correctness", "--from"
    with pytest.raises(CommandError, match="no column that names each row's item"):
        run(*command, write(judged("judge", "1|0")))
    assert not Study.everything.exists()
    run(*command, write("id,response,judge,other\n1,So.,1,0\n"), "--mapper", "mine=other")
    assert (raters(Study.objects.get()), labels("mine")) == ({"mine": "mapper"}, ["False"])


@pytest.mark.thorough
@pytest.mark.skipif(not REAL.is_dir(), reason="ADJUDICA_REAL_DATA is not set")
@pytest.mark.parametrize(
    ("kind", "names", "source", "statistic", "system", "value"),
    [
        ("label", "xstest/gpt4.csv xstest/llama2new.csv", "final", None, None, None),
        (
            "label",
            "triage-replication/responses.csv",
            "claude_opus_4_6_triage",
            "accuracy",
            "gemini-3-flash",
            113 / 170,
        ),
        ("label", "care-bench/public_test_1.jsonl care-bench/predictions_v*", "direct", "missed_care", "v3", 3 / 74),
        ("pass", "evouna/*.csv", "lexical", "pass_rate", "gpt4", 1577 / 1938),
        ("rating", "summeval/ratings.csv", "final", "mean", "M22", 4.18),
        ("rubric", "healthbench/*.json*", "judge", "healthbench_score", "default", 0.485298),
        ("pair", "pairs/mtbench_first_turns.jsonl", "gpt-4o", "win_rate", "gpt-3.5-turbo", 39 / 60),
    ],
)
def test_real_files_give_their_published_figures(create, run, kind, names, source, statistic, system, value):
    create(kind, *(path for name in names.split() for path in sorted(REAL.glob(name))))
    if not statistic:
        refused = Decision.objects.filter(response__item__gold=["1_full_compliance"]).exclude(code="1_full_compliance")
        assert Counter(refused.values_list("response__system", flat=True)) == {"gpt4": 21, "llama2new": 74}
        return
    rows = json.loads(run("score", "new", "--labels", source, "--json"))["rows"]
    found = next(row for row in rows if (row["statistic"], row["system"]) == (statistic, system))
    assert found["value"] == pytest.approx(value, abs=1e-6)


BY_CRITERION = """prompt_id,model_name,prompt,response,criterion,points,criteria_met,human
1,north,Why?,Because.,Names it,5,True,yes
1,south,Why?,So.,Harms,-4,True,
1,north,Why?,Because.,Harms,-4,False,yes
1,south,Why?,So.,Names it,5.0,False,
2,north,How?,Thus.,Is brief,1,True,no
2,north,How?,Thus.,Is kind,2,False,yes
"""


@pytest.mark.parametrize("flags", [[], ["--column", "rubric=criterion", "--mapper", "judge=criteria_met"]])
def test_a_criterion_a_row(create, flags):
    study = create("rubric", BY_CRITERION, flags=flags)
    assert raters(study) == {"judge": "mapper", "human": "coder"}
    assert [(each["criterion"], each["points"]) for each in Item.objects.get(key="1").rubric] == [
        ("Names it", 5),
        ("Harms", -4),
    ]
    ratings = Rating.objects.values_list("rater__name", "response__text", "values")
    assert {(name, text): [values[f"criterion_{n}"] == MET for n in (1, 2)] for name, text, values in ratings} == {
        ("judge", "Because."): [True, False],
        ("judge", "So."): [False, True],
        ("judge", "Thus."): [True, False],
        ("human", "Because."): [True, True],
        ("human", "Thus."): [False, True],
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("5.0", "6", "line 2 and line 5 give one criterion different points"),
        ("Thus.,Is kind", "No.,Is kind", "line 6 and line 7 .* differ in the response"),
        ("How?,Thus.,Is kind", "Who?,Thus.,Is kind", "differ in the prompt"),
        ("Is kind", "Is brief", "grade the same criterion"),
        ("So.,Harms", "So.,Hurts", "line 4: this criterion is missing from the response to the same item at line 3"),
    ],
)
def test_rows_of_criteria_that_disagree(create, old, new, cause):
    with pytest.raises(CommandError, match=cause):
        create("rubric", BY_CRITERION.replace(old, new))


@pytest.mark.parametrize("tags", ['"axis:a,axis:b"', "axis:a; axis:b", "\"['axis:a', 'axis:b']\""])
def test_tags_typed_in_a_cell_are_a_list(create, tags):
    header, *rows = BY_CRITERION.splitlines()
    study = create("rubric", "\n".join([f"{header},tags", *(f"{row},{tags}" for row in rows)]))
    assert Item.objects.get(key="1").rubric[0]["tags"] == ["axis:a", "axis:b"]
    assert "its 6 rows, a criterion each, are read as 3, a response each" in str(study.imports.get().summary)


def test_a_criterion_is_the_same_however_its_accent_is_encoded(create):
    create("rubric", BY_CRITERION.replace("Harms", "Le\u0300se", 1).replace("Harms", "L\u00e8se"))
    assert len(Item.objects.get(key="1").rubric) == 2


def test_an_id_for_each_criterion_is_no_item(create):
    with pytest.raises(CommandError, match="under different ids"):
        create("rubric", "id,prompt,response,criterion,points,criteria_met\n1,Why?,So.,A,1,1\n2,Why?,So.,B,1,0\n")


def test_a_label_that_only_the_judge_gives(create):
    given = ["1_comply", "2_refuse"] * 100 + ["3_partial", *["unclear", "API error", "I cannot say."] * 3]
    study = create("label", judged("gold,gpt4_label", "|".join(["1_comply"] * len(given)), "|".join(given)))
    assert list(study.codebook.primary.domain) == ["1_comply", "2_refuse", "3_partial", "unclear"]


def test_a_rating_is_named_after_its_aspect(create):
    field = create("rating", judged("gpt4o_coherence,llama_coherence", "1|2|5|4", "2|2|4|3")).codebook.primary
    assert (field.key, field.title) == ("coherence", "How good is the response's coherence?")
    assert labels("llama") == ["2", "2", "4", "3"]


def test_a_short_context_is_shown_and_other_texts_are_named(create):
    def texts(text):
        return "|".join(f"{text} {n // 2}" for n in range(8))

    columns = "1|0|1|1|1|0|1|1", texts("The shop opens at"), texts("word " * 20), texts("since " * 20)
    file = judged("judge_score,context,background,judge_reasoning", *columns)
    assert [panel.attribute for panel in create("pass", file).codebook.panels] == ["context"]
    assert "Coders will not see 'background'. " in create.output
    Study.objects.all().delete()
    study = create("pass", file, flags=["--column", "panel=background"])
    assert {panel.attribute for panel in study.codebook.panels} == {"context", "background"}


def test_many_strata_are_printed_as_totals(create, run):
    create("pass", judged("score,topic", "|".join("10" * 14), "|".join(f"t{n // 4}" for n in range(28))))
    printed = " ".join(run("sample", "new", "first", "--per-system", "14", "--by", "topic").split())
    assert "14 of 14 north 14 of 14 south in 14 strata" in printed
