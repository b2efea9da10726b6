import itertools

import numpy as np
import pytest
from django.core.management import CommandError

from annotation.codebook import parse_codebook
from annotation.labels import FAILED, MISSING, Ledger
from annotation.models import Rater, Rating
from mapping.mappers.panel import count_majority
from mapping.models import Mapper
from scoring.report.methods import describe_mapper
from tests.builders import CODEBOOK, SECOND_FIELD, make_response, make_responses, make_study, rate


def labels_of(study, name, key="urgency"):
    return Ledger(study).source(name, study.codebook.field(key)).tolist()


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_a_majority_is_more_than_half_of_all_members(size):
    ballots = list(itertools.product([FAILED, MISSING, 0, 1, 2], repeat=size))
    expected = [next((label for label in range(3) if 2 * b.count(label) > size), FAILED) for b in ballots]
    assert count_majority(parse_codebook(CODEBOOK).primary, np.array(ballots).T).tolist() == expected


def test_failures_go_to_people_and_are_settled_by_later_labels(run, study):
    responses = [make_response(study, f"i{n}", text="" if n == 0 else "Rest.") for n in range(3)]
    table = [("home", "home", "now"), ("home", "visit", "now"), ("now", None, None)]
    for response, codes in zip(responses, table, strict=True):
        for name, code in zip("abc", codes, strict=True):
            rate(response, name, code, "mapper")
    output = run("map-panel", "trial", "jury", "--of", "a,b,c")
    assert labels_of(study, "jury") == [0, FAILED, FAILED]
    assert all(words in output for words in ("1 × The members are split", "1 × Too few", "--failures-of jury@1"))
    run("sample", "trial", "ties", "--all", "--failures-of", "jury")
    assert {pick.response for pick in study.rounds.get().picks.all()} == set(responses[1:])

    rate(responses[2], "b", "now", "mapper")
    Rater.objects.create(study=study, name="a", kind="mapper", version=2)
    run("map-panel", "trial", "jury", "--of", "c,b,a@1")
    assert labels_of(study, "jury") == [0, FAILED, 2]
    assert Rating.objects.filter(rater__name="jury").count() == 4
    with pytest.raises(CommandError, match=r"other members.*--new-version"):
        run("map-panel", "trial", "jury", "--of", "a@1,b")


def test_a_tie_in_one_field_keeps_the_other_and_is_tried_again(run):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    response = make_response(study)
    rate(response, "a", {"urgency": "now", "tone": "calm"}, "mapper")
    rate(response, "b", {"urgency": "now", "tone": "alarmed"}, "mapper")
    assert "0 labelled, 1 failed" in run("map-panel", "trial", "jury", "--of", "a,b")
    assert (labels_of(study, "jury"), labels_of(study, "jury", "tone")) == ([2], [FAILED])
    rate(response, "b", {"urgency": "now", "tone": "calm"}, "mapper")
    assert "1 labelled, 0 failed" in run("map-panel", "trial", "jury", "--of", "a,b")
    rate(response, "c", "now", "mapper")
    assert "did not label tone" in run("map-panel", "trial", "pair", "--of", "a,c")
    assert labels_of(study, "pair", "tone") == [MISSING]


def test_a_field_that_does_not_apply_is_no_failure(run):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD + 'only = { topic = ["pain"] }')
    for topic, values in (("pain", {"urgency": "now", "tone": "calm"}), ("rash", {"urgency": "now"})):
        response = make_response(study, topic, attributes={"topic": topic})
        for name in "ab":
            rate(response, name, values, "mapper")
    assert "2 labelled, 0 failed" in run("map-panel", "trial", "jury", "--of", "a,b")


def test_majorities_that_break_a_rule_are_a_failure(run):
    fields = "".join(f'[[fields]]\nkey = "{key}"\nlabels = [0, 1]\n' for key in ("needs", "age", "dose"))
    rule = '[[rules]]\nwhen = { age = "1", dose = "1" }\nthen = { needs = "1" }\nexactly = true'
    response = make_response(make_study(codebook=fields + rule))
    for name, codes in (("a", "110"), ("b", "101"), ("c", "000")):
        rate(response, name, dict(zip(("needs", "age", "dose"), codes, strict=True)), "mapper")
    assert "1 × The majorities" in run("map-panel", "trial", "jury", "--of", "a,b,c")
    assert "(0 new" in run("map-panel", "trial", "jury", "--of", "a,b,c")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("jury --of a", "at least two"),
        ("jury --of a,a@1", "named twice"),
        ("jury --of a,ann", "is a coder"),
        ("a --of a,b", "name of its own"),
        ("ann --of a,b", "name of a coder"),
        ("jury --of a --repeats 3", "Only an LLM mapper"),
    ],
)
def test_refusals(run, study, arguments, words):
    response = make_response(study)
    for name, kind in (("a", "mapper"), ("b", "mapper"), ("ann", "coder")):
        rate(response, name, "now", kind)
    with pytest.raises(CommandError, match=words):
        run("map-panel", "trial", *arguments.split())
    assert not Mapper.objects.exists()


@pytest.mark.thorough
def test_repeats_make_fresh_calls_with_the_same_request(run, study, map_, llm):
    make_responses(study, 4)
    llm.choose = lambda text: '{"rationale": "", "quote": "", "urgency": "home"}'
    map_("--param", "temperature=1", "--schema", "json")
    command = ("map-panel", "trial", "thrice", "--of", "gpt", "--repeats", 3)
    assert "8 calls to the model m (gpt 0, gpt-repeat2 4, gpt-repeat3 4). The text goes to 127" in run(
        *command, "--dry-run"
    )
    with pytest.raises(CommandError, match="reserved"):
        run("map-panel", "trial", "final", *command[3:])
    assert (len(llm.requests), Mapper.objects.count()) == (4, 1)
    output = run(*command)
    assert "thrice: 4 labelled" in output
    assert "100.0%" in output.partition("agreement with itself")[2]
    run(*command)
    assert (len(llm.requests), len({request.raw for request in llm.requests})) == (12, 4)
    ledger = Ledger(study)
    first, *_, panel = (" ".join(describe_mapper(ledger, rater)) for rater in ledger.mappers)
    assert "Adjudica's default" in first
    assert "in JSON mode" in first
    assert "panel of 3 runs of one LLM mapper" in panel
