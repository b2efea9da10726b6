"""What `score` prints first, and which differences it calls clear."""

import pytest

from tests.builders import make_member, sign_in
from tests.scoring.audit.studies import label, make_answers


def rank(study, items, errors):
    responses = make_answers(study, items, systems=list(errors))
    label(responses, "gpt", {r for r in responses if int(r.item.key) < errors[r.system]}, "mapper")


def test_ten_systems_fit_in_one_ranked_table_and_a_line_for_each_pair(study, run):
    rank(study, 60, {f"s{n}": 50 if n < 8 else 9 - n for n in range(10)})
    brief, full = (run("score", "trial", "--labels", "gpt", "--differences", *more) for more in ([], ["--detail"]))
    lines = [line.split() for line in brief.splitlines()]
    assert [(line[:3], line[-1]) for line in lines[5:8]] == [
        (["1.", "s9", "100.0%"], "3-10"),
        (["2.", "s8", "98.3%"], "3-10"),
        (["3.", "s0", "16.7%"], "none"),
    ]
    assert brief.count("Accuracy, minus") == 45 and len(lines) < len(full.splitlines()) / 3
    assert "Macro-F1, minus" not in brief
    assert full.splitlines()[:15] == brief.splitlines()[:15] and full.count("Macro-F1, minus") == 45


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("items", "words"), [(20, "not clear: only 20 cases"), (40, "clear")])
def test_a_difference_that_leaves_out_zero_is_marked_or_says_why_not(study, run, client, items, words):
    rank(study, items, {"alpha": 0, "beta": items - 4})
    assert words in " ".join(run("score", "trial", "--labels", "gpt", "--differences").split())
    page = sign_in(client, make_member(study, "lee", "lead")).get("/studies/trial/results/system/").text
    assert f">{words}<" in page
    assert ('class="badge clear"' in page) == (items == 40)
