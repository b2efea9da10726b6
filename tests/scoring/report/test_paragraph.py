"""The methods paragraph says what was done to get the leaderboard, and is the same wherever it is offered."""

import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils.html import escape

from annotation.models import Response
from annotation.rounds.design import Draw
from annotation.rounds.sampling import top_up_round
from scoring.report import ReportOptions, build_report, preview_report
from tests.builders import make_member, make_responses, rate, sign_in
from tests.scoring.corrected.studies import Known
from tests.scoring.pages.arena import Arena

pytestmark = pytest.mark.django_db
PAGE = "/studies/trial/results/report/"


def read(study):
    return preview_report(study, ReportOptions()).paragraph


def test_it_claims_a_correction_only_once_there_is_one():
    known = Known(60)
    assert "the mapper’s labels, without correction." in (text := read(known.study)) and "sample of" not in text
    assert "There was no check of the mapper" in text and "with the labels “" in text
    round = known.draw(per_system=20)
    assert "without correction" in (text := read(known.study)) and "they had finished 0." in text
    known.code(round)
    assert "sample of 40 responses, stratified by system and gold label crossed" in (text := read(known.study))
    assert (
        "corrected with people’s final labels by a stratified difference estimator" in text
        and "without correction" not in text
    )
    assert "Each final label was a single coder’s." in text
    top_up_round(known.study, round.name, Draw(per_system=10, mapper="gpt"))
    assert "sample of 40 responses" in (text := read(known.study)) and "leave out a later wave of 20" in text


def test_it_names_a_system_that_is_not_corrected():
    known = Known(60)
    known.code(known.draw(per_system=20, where={"system": "alpha"}))
    assert "The scores of beta are instead from gpt, uncorrected." in read(known.study)


def test_it_does_not_call_labels_of_unknown_origin_a_sample(study):
    first, *others = make_responses(study, 4)
    rate(first, "ann", "home")
    assert "People coded 1 response chosen in a targeted or unknown way." in (text := read(study))
    assert "from people’s final labels, which are not a finished random sample." in text
    for response in others:
        rate(response, "ann", "home")
    assert "People coded every response." in (text := read(study)) and "from people’s final labels. " in text


@pytest.mark.thorough
def test_of_pairs_it_gives_the_orders_and_the_model():
    text = read(Arena(items=10).judge().code(size=30).study)
    assert "in both orders of the sides" in text and "Bradley–Terry strengths, from the mapper’s" in text


def test_it_claims_no_strengths_where_none_could_be_fitted(run, tmp_path):
    rows = "".join(f"{n},Why {n}?,x,y,So {n}.,Thus {n}.,a\n" for n in range(4))
    (path := tmp_path / "pairs.csv").write_text(f"item,prompt,system_a,system_b,response_a,response_b,judge\n{rows}")
    run("create", "duel", "--from", path, "--kind", "pair", "--yes")
    assert "We report win rates (a tie is half a win), from the mapper’s" in (text := run("report", "duel"))
    assert "Bradley" not in text and "Left out of the fit" in text


@pytest.mark.thorough
def test_the_terminal_the_page_and_the_files_have_the_same_one(run, client, tmp_path):
    known = Known(40, systems=["alpha"])
    known.code(known.draw(per_system=20))
    text = read(known.study)
    assert run("report", "trial") == text + "\n"
    client = sign_in(client, make_member(known.study, "lead", "lead"))
    assert f"readonly>{escape(text)}</textarea>" in client.get(PAGE).text
    assert "(split dev)" in client.post(PAGE, {"split": "dev", "preview": "yes"}).text
    run("report", "trial", "--output", tmp_path / "r.html", "--assets", tmp_path)
    assert escape(text) in (tmp_path / "r.html").read_text().partition("<h2>Results")[0]
    assert (tmp_path / "methods-paragraph.txt").read_text().endswith(f"\n\n{text}\n")
    with pytest.raises(CommandError, match="Add --output"):
        run("report", "trial", "--assets", tmp_path)


def test_a_system_that_people_coded_in_full_is_not_called_weighted(study):
    for response in make_responses(study, 4, ["alpha", "beta"])[:4]:
        rate(response, "ann", "home")
    assert "from people’s final labels. " in read(study)


def test_it_accounts_for_failed_generations_and_for_what_the_mapper_missed():
    known = Known(60, failures=[("alpha", 1)])
    Response.objects.filter(pk=next(iter(known.truth)).pk).update(text="", failure="timeout")
    known.draw(per_system=20)
    assert "Failed generations (1) were not rated" in (text := read(known.study))
    assert "sample of 41 responses" in text and "takes in every response that the mapper had not labelled" in text


def test_a_filtered_draw_does_not_claim_what_the_mapper_missed_elsewhere():
    known = Known(60, failures=[("alpha", 1), ("beta", 1)])
    known.draw(per_system=20, where={"system": "alpha"})
    assert "sample of 21 responses" in (text := read(known.study)) and "Of those eligible, the sample takes in" in text


def test_a_simple_random_sample_is_not_called_stratified():
    known = Known(30)
    known.draw(size=20, mapper="")
    assert "A random sample of 20 responses was drawn" in read(known.study)


@pytest.mark.thorough
def test_with_disputes_open_it_has_bounds_and_the_agreement_of_the_full_report():
    known = Known(60)
    known.code(round := known.draw(coders=2, per_system=20))
    known.code(round, "bob", skip=3)
    known.rate("bob", dict.fromkeys(known.picks(round)[:3], "NO_ANSWER"), round=round)
    text, report = read(known.study), build_report(known.study, ReportOptions())
    full = " ".join(paragraph for section in report.sections for paragraph in section.paragraphs)
    coders, mapper = re.findall(r"Design-weighted agreement between .*? (was .*?, with Cohen’s kappa .*?\))", text)
    assert f"between coders {coders}" in full and "over 40 responses" in coders
    assert f"final labels {mapper}" in full and "over 37 responses" in mapper
    assert "That leaves out 3 open disputes" in text and "only bounds" in text
    assert report.paragraph == text and len(text.split()) < 270


def test_it_says_that_agreement_on_chosen_responses_may_not_hold():
    known = Known(30)
    known.rate("ann", dict(list(known.truth.items())[:10]))
    text = read(known.study)
    assert "Raw agreement between the mapper" in text and "(10 of 60) are targeted or of unknown origin" in text


def test_the_terminal_names_the_mappers_that_it_leaves_out():
    known = Known(6)
    known.rate("llama", known.truth, "mapper")
    for options, told in (([], True), (["--mappers", "gpt"], False)):
        call_command("report", "trial", *options, stdout=(out := StringIO()), stderr=(err := StringIO()))
        assert out.getvalue() == read(known.study) + "\n"
        assert ("This leaves out llama. Choose the mappers with --mappers" in err.getvalue()) == told
