"""A mapper was shown its examples' labels, so no figure about it counts them."""

import pytest

from tests.builders import rate
from tests.fake_llm import FakeLLM
from tests.mapping.tuning import TEXTS, find_item, learn, make_pilot, read_json


@pytest.fixture
def teach(study, run):
    ids = make_pilot(study)
    with FakeLLM(learn) as llm:
        command = ("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
        run(*command)
        yield lambda *items: run(*command, "--examples", ",".join(ids[item] for item in items), "--new-version")


def pick(found, statistic):
    row = next(row for row in found["rows"] if row["statistic"] == statistic)
    return row["value"], row["n"]


def test_compare_sets_them_apart(run, teach):
    teach("lips-1")
    found = read_json(run, "compare", "trial", "gpt@1", "gpt@2", "--round", "pilot")
    changed = [(row["change"], row["item"]) for row in found["rows"]]
    assert changed == [("fixed", "lips-2"), ("fixed", "lips-3"), ("broke", "balm")]
    assert (found["compared"], found["still_wrong"], found["warnings"]) == (5, 1, [])
    assert [(row["item"], row["old"], row["new"]) for row in found["examples"]] == [("lips-1", "home", "now")]
    assert "Set apart: 1 worked example. gpt@2 is right on 1 of the 1" in run("compare", "trial", "gpt@1", "gpt@2")
    assert read_json(run, "compare", "trial", "gpt@2", "gpt@1")["broke"] == 2


def test_compare_says_when_no_mistake_was_left_to_fix(run, teach):
    teach("lips-1", "lips-2", "lips-3", "rash")
    assert "fixed 0 and broke 1 of the 2" in run("compare", "trial", "gpt@1", "gpt@2")
    assert "nothing could be fixed" in run.errors


@pytest.mark.thorough
def test_an_audit_that_falls_back_on_the_tuning_round_leaves_them_out(run, teach):
    teach("lips-1")
    found = read_json(run, "audit", "trial", "gpt", "--against", "gpt@1")
    assert pick(found, "agreement") == (pytest.approx(3 / 5), 5)
    assert pick(found, "against:difference") == (pytest.approx(1 / 5), 5)
    assert any("1 worked example" in warning for warning in found["warnings"])
    earlier = read_json(run, "audit", "trial", "gpt@1", "--against", "gpt@2")
    assert pick(earlier, "agreement") == (pytest.approx(2 / 6), 6)
    assert pick(earlier, "against:difference") == (pytest.approx(-1 / 5), 5)


@pytest.mark.thorough
def test_no_figure_of_the_audit_depends_on_the_label_of_an_example(run, teach):
    for item, (_, code) in TEXTS.items():
        for coder in ("ann", "bob", "cy"):
            rate(find_item(item), coder, code)
    teach("lips-1")
    before = read_json(run, "audit", "trial", "gpt", "--against", "gpt@1")
    assert pick(before, "held_out_mapper")[0] == pytest.approx(3 / 5)
    assert find_item("lips-1").ratings.filter(rater__version=2).update(values={"urgency": "visit"}) == 1
    assert read_json(run, "audit", "trial", "gpt", "--against", "gpt@1") == before


def test_an_audit_with_only_examples_has_no_figure(run, teach):
    teach(*TEXTS)
    assert pick(read_json(run, "audit", "trial", "gpt"), "agreement") == (None, 0)


@pytest.mark.thorough
def test_agreement_leaves_them_out_for_the_version_and_all_that_is_built_on_it(run, teach):
    teach("lips-1")
    run("map-panel", "trial", "twice", "--of", "gpt", "--repeats", 2)
    run("map-panel", "trial", "jury", "--of", "twice,gpt-v2-repeat2")
    for name in ("gpt", "gpt-v2-repeat2", "twice", "jury"):
        found = read_json(run, "agreement", "trial", "--raters", f"{name},final")
        assert pick(found, "agreement") == (pytest.approx(3 / 5), 5), name
        assert any("1 worked example" in warning for warning in found["warnings"])
        assert pick(read_json(run, "audit", "trial", name), "agreement") == (pytest.approx(3 / 5), 5), name
    assert pick(read_json(run, "score", "trial", "--labels", "gpt"), "mapper:gpt@2:agreement")[1] == 5
    assert pick(read_json(run, "agreement", "trial", "--raters", "gpt@1,final"), "agreement")[1] == 6
