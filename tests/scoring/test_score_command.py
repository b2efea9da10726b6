import subprocess
import sys

import pytest
from django.core.management import CommandError

from annotation.models import Item, Rater
from tests.builders import decide, make_response, make_responses, rate
from tests.scoring.reading import Figures


def test_final_labels_are_scored_with_bounds_until_disputes_are_decided(run, coded):
    figures = Figures(run, "score", "trial", "--verify")
    accuracy = figures.row("accuracy", "alpha")
    assert (accuracy["n"], accuracy["total"], accuracy["complete"], accuracy["open_disputes"]) == (4, 5, False, 1)
    assert [figures.count(f"accuracy{case}", "alpha") for case in (":worst", "", ":best")] == [(3, 5), (3, 4), (4, 5)]
    assert figures.count("missed", "alpha") == (1, 2)
    assert figures.count("coders:agreement", "alpha") == (4, 5)
    decide(coded[4], "now")
    accuracy = Figures(run, "score", "trial").row("accuracy", "alpha")
    assert (accuracy["value"], accuracy["complete"], accuracy["open_disputes"]) == (0.8, True, 0)


def test_a_mixture_is_named_and_counted(run, coded):
    figures = Figures(run, "score", "trial", "--labels", "final,gpt")
    assert figures.row("accuracy", "alpha")["mixture"] is True
    assert [figures.count(name, "alpha") for name in ("accuracy", "accuracy:worst")] == [(4, 5), (3, 5)]
    assert figures.count("source:gpt", "alpha") == (1, 5)
    assert "mixture" in figures.warnings
    assert "(a mixture)" in run("score", "trial", "--labels", "final,gpt")


def test_each_system_has_its_own_mapper_reliability(run, study, coded):
    rate(make_response(study, "i0", "beta", condition="terse"), "gpt", "home", "mapper")
    figures = Figures(run, "score", "trial", "--labels", "gpt")
    assert figures.count("mapper:gpt:agreement", "alpha") == (3, 4)
    assert figures.row("mapper:gpt:agreement", "beta", condition="terse")["reason"].startswith("Not checked")
    assert all(row["system"] for row in figures.rows)
    absent = "macro-F1 counts 0 for a label that is never gold or given: Appointment, Emergency."
    assert f"beta / terse: {absent}" in figures.warnings
    alpha, beta = run("score", "trial", "--labels", "gpt").split("\nbeta / terse (1 response; ")
    assert "1 open dispute" in alpha
    assert "not checked" in beta
    assert "not checked" not in alpha


def test_failures_on_urgent_items_mark_the_score_incomplete(run, coded):
    for response in coded[2:4]:
        rate(response, "gpt", None, "mapper")
    figures = Figures(run, "score", "trial", "--labels", "gpt")
    assert figures.row("accuracy", "alpha")["complete"] is False
    assert figures.count("coverage:failed:now", "alpha") == (2, 3)
    assert "Mapper failures: 2 (gold Emergency 2 of 3)" in figures.warnings
    assert "INCOMPLETE" in run("score", "trial", "--labels", "gpt")


def test_failed_generations_keep_their_share_in_a_partly_coded_study(run, study):
    answers = make_responses(study, 8)
    for number in range(2):
        make_response(study, f"lost{number}", gold="home", failure="timeout")
    make_response(study, "i0", "beta")
    make_response(study, "i1", "beta", failure="timeout")
    for response in answers[:2]:
        rate(response, "ann", "home")
    partial = Figures(run, "score", "trial", "--verify")
    assert partial.value("accuracy", "alpha") == pytest.approx(0.8)
    assert partial.value("accuracy", "beta") is None
    assert "reached 25.0%" in partial.warnings
    for response in answers[2:]:
        rate(response, "ann", "home")
    assert Figures(run, "score", "trial").count("accuracy", "alpha") == (8, 10)


def test_empty_final_labels_name_the_raters(run, study):
    with pytest.raises(CommandError, match="no responses to score"):
        run("score", "trial")
    rate(make_response(study, gold="home"), "gpt", "home", "mapper")
    make_response(study, "lost", gold="home", failure="timeout")
    with pytest.raises(CommandError, match=r"no final labels.*gpt \(mapper\).*--labels"):
        run("score", "trial")


def test_splits_attributes_and_missing_gold(run, coded):
    Item.objects.filter(key__in=["i0", "i3"]).update(split="test")
    Item.objects.filter(key="i1").update(split="private", gold=[])
    score = ("score", "trial", "--labels", "gpt")
    assert Figures(run, *score, "--split", "test").count("accuracy", "alpha") == (1, 2)
    assert "gold" in Figures(run, *score, "--split", "private", "--verify").row("accuracy", "alpha")["reason"]
    figures = Figures(run, *score, "--by", "half")
    assert [figures.count("accuracy", "alpha", group=group) for group in (None, "0", "1")] == [(2, 4), (1, 2), (1, 2)]
    assert "1 response without gold" in figures.warnings


def test_mapper_versions_are_never_mixed(run, study, coded):
    Rater.objects.create(study=study, name="gpt", kind="mapper", version=2)
    with pytest.raises(CommandError, match="two versions"):
        run("score", "trial", "--labels", "gpt,gpt@1")
    assert Figures(run, "score", "trial", "--labels", "gpt").row("accuracy", "alpha")["source"] == "gpt@2"


def test_the_terminal_keeps_names_whole_and_inert(run, study):
    name = "[bold]org/a-very-long-model-name-2026-01-01[/x]:smile:"
    rate(make_response(study, system=f"{name}\x1b[2J", gold="home"), "[red]gpt", "home", "mapper")
    output = run("score", "trial", "--labels", "[red]gpt")
    assert f"{name}\\x1b[2J" in output
    assert "[red]gpt against final" in output
    assert "\x1b" not in output
    assert "…" not in output
    assert max(map(len, output.splitlines())) <= 80


@pytest.mark.thorough
def test_rows_can_be_built_from_plain_arrays_without_django():
    script = """
import sys, adjudica, pandas as pd
frame = pd.DataFrame({"gold": ["x", "y"], "a": ["x", "x"], "b": ["x", "y"]})
print(adjudica.score(frame, "a", codebook=["x", "y"]).value[0])
print(adjudica.agreement(frame, ["gold", "b"], codebook=["x", "y"]).value[0], "django" in sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["0.5", "1.0", "False"]
