import pytest
from django.core.management import CommandError

from annotation.models import CodebookVersion
from scoring.stats import agreement
from tests.builders import CODEBOOK, SECOND_FIELD, decide, make_response, make_study, rate
from tests.scoring.reading import Figures


def test_coders_are_compared_by_default(run, coded):
    figures = Figures(run, "agreement", "trial", "--verify", "--seed", 7)
    kappa = figures.row("cohen_kappa")
    assert figures.count("agreement") == (4, 5)
    assert kappa["value"] == pytest.approx((0.8 - 0.32) / (1 - 0.32))
    assert (kappa["n"], kappa["target"], kappa["seed"], kappa["verified"]) == (5, "new_cases", 7, True)
    assert figures.row("ac1")["verified"] is None
    assert figures.value("prevalence:home") == pytest.approx(0.4)
    assert "fewer than 30 cases" in figures.warnings


def test_adjudicating_does_not_change_the_coders_agreement(run, coded):
    before = run("agreement", "trial", "--json")
    for response in coded:
        decide(response, "visit")
    assert run("agreement", "trial", "--json") == before


def test_a_figure_against_final_states_open_disputes_and_bounds(run, coded):
    figures = Figures(run, "agreement", "trial", "--raters", "gpt,final", "--by", "system")
    assert {row["open_disputes"] for row in figures.rows} == {1}
    assert figures.count("agreement", "alpha") == (3, 4)
    assert (figures.count("agreement:worst"), figures.count("agreement:best")) == ((3, 5), (4, 5))
    assert "1 open dispute" in figures.warnings
    assert "helped" not in figures.warnings
    assert "ann helped to make" in Figures(run, "agreement", "trial", "--raters", "final,ann").warnings


def test_failed_generations_and_mapper_failures_stay_out(run, study, coded):
    rate(make_response(study, "lost", failure="timeout"), "gpt", "NO_ANSWER", "mapper")
    rate(coded[0], "gpt", None, "mapper")
    figures = Figures(run, "agreement", "trial", "--raters", "gpt,final")
    assert (figures.count("agreement"), figures.row("agreement")["total"]) == ((2, 3), 5)
    assert "gpt failed to label urgency for 1 response" in figures.warnings


def test_one_coder_gives_null_rows_and_names_the_raters(run, study):
    assert Figures(run, "agreement", "trial").value("alpha") is None
    rate(response := make_response(study), "ann", "home")
    rate(response, "gpt", "home", "mapper")
    figures = Figures(run, "agreement", "trial", "--by", "system", "--verify")
    assert {(row["value"], row["reason"]) for row in figures.rows} == {
        (None, "Agreement needs two coders, and there is one.")
    }
    assert "ann (coder), gpt (mapper)" in figures.warnings


def test_every_field_is_measured_and_a_blank_attribute_is_its_own_group(run):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    for number, attributes in enumerate([{"site": "(none)"}, {}]):
        response = make_response(study, f"i{number}", attributes=attributes)
        rate(response, "ann", {"urgency": "home", "tone": "calm"})
        rate(response, "bob", {"urgency": "home", "tone": "alarmed"})
    figures = Figures(run, "agreement", "trial", "--by", "site")
    assert [figures.value("agreement", field=key) for key in ("urgency", "tone")] == [1, 0]
    assert {row["group"] for row in figures.rows} == {None, "(none)", "((none))"}
    assert {row["field"] for row in Figures(run, "agreement", "trial", "--field", "tone").rows} == {"tone"}


def test_ratings_set_aside_are_reported_and_can_be_read_under_their_version(run, study, coded):
    CodebookVersion.objects.create(study=study, number=2, source=CODEBOOK.replace('"visit"', '"clinic"'))
    assert "set aside 15 ratings" in Figures(run, "agreement", "trial").warnings
    assert Figures(run, "agreement", "trial", "--codebook-version", 1).count("agreement") == (4, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--raters", "gpt,gpt@1"], "named twice"),
        (["--raters", "gtp,ann"], "no rater 'gtp'"),
        (["--by", "ward"], "no attribute 'ward'"),
        (["--field", "tone"], "no field 'tone'"),
        (["--split", "test"], "No response is in the split"),
        (["--seed=-1"], "whole number"),
    ],
)
def test_bad_arguments_are_refused(run, coded, arguments, message):
    with pytest.raises(CommandError, match=message):
        run("agreement", "trial", *arguments)


def test_verify_catches_a_wrong_formula(run, coded, monkeypatch):
    monkeypatch.setitem(agreement.COEFFICIENTS, "cohen_kappa", agreement.COEFFICIENTS["ac1"])
    with pytest.raises(CommandError, match="differs from the library"):
        run("agreement", "trial", "--verify")
