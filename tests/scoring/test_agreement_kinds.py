"""Agreement on numbers, several labels, a scale with a label off it, and rubrics."""

import numpy as np
import pandas as pd
import pytest
from django.core.management import CommandError
from django.urls import reverse
from pytest import approx
from sklearn.metrics import cohen_kappa_score

import adjudica
from annotation.models import Decision, Item
from tests.annotation.rounds.test_second_looks import code_all
from tests.builders import api_client, make_member, make_response, make_round, make_study, rate, sign_in
from tests.scoring.reading import Figures

pytestmark = [pytest.mark.django_db, pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")]

STARS = '[[fields]]\nkey = "stars"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\ntolerance = 2\n'
ERRORS = '[[fields]]\nkey = "errors"\nmultiple = true\nlabels = ["A", "B", "worst"]\n'
DEFERRABLE = """[[fields]]
key = "urgency"
scale = "ordinal"
labels = ["A", { code = "DEFERRED", off_scale = true }, "B", "C", "D"]
"""
RUBRIC = [
    {"criterion": "Asks.", "points": 6, "tags": ["context"]},
    {"criterion": "Refers.", "points": 2, "tags": ["safety"]},
    {"criterion": "Alarms.", "points": -4, "tags": ["safety"]},
]
SUMMEVAL = {
    "coherence": [0.57272, 0.55913, 0.53451, 0.55064, 0.73104],
    "consistency": [0.89948, 0.89934, 0.53151, 0.64355, 0.79917],
}
NUMBERS = {"icc", "alpha_interval", "pearson", "spearman", "mae"}


def fill(codebook, **columns):
    """`gpt` is a mapper. Digits are a rubric's grades."""
    study = make_study(codebook=codebook)
    responses = [make_response(study, f"i{n}", "ab"[n % 2]) for n in range(len(columns["gpt"]))]
    if study.codebook.rubric:
        Item.objects.update(rubric=RUBRIC)
    for name, codes in columns.items():
        for response, code in zip(responses, codes, strict=True):
            rate(response, name, grade(code) if study.codebook.rubric else code, "mapper" if name == "gpt" else "coder")
    return study


def grade(digits):
    return {f"criterion_{n}": {"1": "met", "0": "not met"}.get(digit) for n, digit in enumerate(digits, 1)}


def read_page(client, study, **query):
    page = sign_in(client, make_member(study, "lead", "lead")).get(reverse("agreement", args=[study.name]), query)
    assert page.status_code == 200
    return page.text.partition("<main")[2]


@pytest.fixture
def stars():
    return fill(STARS, ann="12345152", bob="22445552", gpt=[*"1245335", "NO_ANSWER"])


def test_numbers_have_their_own_coefficients_and_count_what_they_leave_out(run, stars, client):
    figures = Figures(run, "agreement", "trial", "--raters", "gpt,final", "--verify")
    assert {row["statistic"] for row in figures.rows} == NUMBERS | {"mae:worst", "mae:best", "no_answer"}
    # One response is in dispute, and the mapper gave no answer for another.
    error = figures.row("mae")
    assert (error["value"], error["n"], error["open_disputes"], error["verified"]) == (approx(4 / 6), 6, 1, True)
    assert (figures.value("mae:worst"), figures.value("mae:best")) == approx((6 / 7, 4 / 7))
    assert figures.value("no_answer") == 1 and "leave out 1 rating of “no answer”" in figures.warnings

    coders = Figures(run, "agreement", "trial", "--by-coder", "--by-pair", "--by-label")
    assert coders.value("coder:bob:mean_error") == coders.value("pair:ann,bob:mae") == approx(6 / 8)
    assert "pearson" not in {
        row["statistic"] for row in Figures(run, "agreement", "trial", "--raters", "ann,bob,gpt").rows
    }
    page = read_page(client, stars, by="system")
    assert "ICC(2,1)" in page and "Above the others" in page and "kappa" not in page and "By label" not in page


def test_a_data_frame_and_the_api_give_the_commands_figures(run, stars, tmp_path):
    (book := tmp_path / "stars.toml").write_text(STARS)
    frame = pd.DataFrame({"ann": list("12345152"), "bob": [2.0, 2, 4, 4, 5, 5, 5, 2]})
    rows = Figures(run, "agreement", "trial").rows
    ours = adjudica.agreement(frame, ["ann", "bob"], codebook=book)
    assert ours[["value", "low", "high"]].to_numpy() == approx(pd.DataFrame(rows)[["value", "low", "high"]].to_numpy())
    assert (
        api_client(make_member(stars, "lead", "lead")).get("/api/v1/studies/trial/results/agreement/").json()["rows"]
        == rows
    )
    assert len(adjudica.agreement(frame.assign(bob=frame.bob * 0.9 + 0.2), ["ann", "bob"], codebook=book)) == 5
    with pytest.raises(adjudica.Refusal, match="from 1 to 5"):
        adjudica.agreement(frame.assign(bob=6), ["ann", "bob"], codebook=book)


def test_several_labels_are_compared_as_a_set_and_one_by_one(run, client, tmp_path):
    ann, bob = ["A", "A;B", "[]", "[]", "B;worst", "A"], ["A", "A", "[]", "B", "B;worst", "A"]
    study = fill(ERRORS, ann=ann, bob=bob, gpt=bob)
    figures = Figures(run, "agreement", "trial", "--verify", "--by-coder")
    assert [figures.count(name) for name in ("agreement", "agreement:A", "agreement:B")] == [(4, 6), (6, 6), (4, 6)]
    assert figures.value("cohen_kappa") == approx(cohen_kappa_score(ann, bob))
    assert figures.value("cohen_kappa:B") == approx(cohen_kappa_score(*(["B" in x for x in own] for own in (ann, bob))))
    assert (figures.value("prevalence:B"), figures.count("coder:ann:confusion:[]:B")) == (approx(4 / 12), (1, 6))

    final = Figures(run, "agreement", "trial", "--raters", "gpt,final")
    assert [final.count(f"agreement:{name}") for name in ("worst", "best", "worst:label")] == [(4, 6), (6, 6), (4, 4)]
    assert "Share of ratings" in read_page(client, study)

    (book := tmp_path / "errors.toml").write_text(ERRORS)
    frame = pd.DataFrame({"ann": [*([] if x == "[]" else x.split(";") for x in ann), None], "bob": [*bob, "A"]})
    ours = adjudica.agreement(frame, ["ann", "bob"], codebook=book).set_index("statistic")
    assert (ours.value["cohen_kappa:B"], ours.n["agreement"]) == (figures.value("cohen_kappa:B"), 6)


def test_a_label_off_the_scale_is_a_category_but_has_no_rank(run):
    ann, gpt = [*"AABCDDB", "DEFERRED", "DEFERRED"], [*"ABBDDAB", "DEFERRED", "C"]
    fill(DEFERRABLE, ann=ann, gpt=gpt)
    figures = Figures(run, "agreement", "trial", "--raters", "ann,gpt", "--verify")
    assert figures.value("cohen_kappa") == approx(cohen_kappa_score(ann, gpt))
    on_scale = adjudica.agreement(
        pd.DataFrame({"a": ann, "b": gpt})[:7], ["a", "b"], codebook=list("ABCD"), ordinal=True
    )
    for row in on_scale[on_scale.statistic.isin(["weighted_kappa", "alpha_ordinal", "ac2"])].itertuples():
        assert (figures.value(row.statistic), figures.row(row.statistic)["n"]) == (approx(row.value), 7)
    assert figures.value("off_scale") == 3 and "leave out 3 ratings off the scale (DEFERRED)" in figures.warnings


@pytest.mark.thorough
def test_a_rubric_is_compared_by_grade_by_tag_and_on_its_score(run, client):
    grades = {"ann": ["110", "100", "011", "000"], "bob": ["110", "110", "011", "000"]}
    study = fill("[rubric]", **grades, gpt=["111", "100", "0-1", "000"])
    figures = Figures(run, "agreement", "trial", "--by", "tag", "--by-coder", "--by-pair")
    assert {row["field"] for row in figures.rows} == {"criteria", "rubric_score"}
    assert [figures.count("agreement", group=tag) for tag in (None, "context", "safety")] == [(11, 12), (4, 4), (7, 8)]
    assert (figures.row("agreement")["cases"], figures.value("coder:ann:labels", field="criteria")) == (4, 4)
    assert [figures.value("mae", group=tag) for tag in (None, "context", "safety")] == approx([1 / 16, 0, 1 / 4])

    frame = pd.DataFrame({name: list(map(list, own)) for name, own in grades.items()} | {"rubric": [RUBRIC] * 4})
    ours = adjudica.agreement(frame, ["ann", "bob"], codebook={"rubric": {}}).set_index("statistic")
    for name in ("cohen_kappa", "icc"):
        assert [ours.loc[name, key] for key in ("value", "low", "field")] == [
            figures.row(name)[key] for key in ("value", "low", "field")
        ]

    final = Figures(run, "agreement", "trial", "--raters", "gpt,final", "--by", "system")
    assert (final.count("agreement"), final.count("agreement", "b")) == ((9, 10), (5, 5))
    assert (final.row("agreement")["open_disputes"], final.count("agreement:worst")) == (1, (9, 11))
    assert (final.value("mae"), final.row("mae")["n"]) == (approx(1 / 4), 2)
    assert "gpt failed to give 1 grade" in final.warnings

    shown = read_page(client, study, by="tag") + run("agreement", "trial", "--by-label")
    assert "Agreement on all criteria" in shown and "12 grades" in shown and "criterion_" not in shown
    with pytest.raises(CommandError, match="no field 'criterion_1'"):
        run("agreement", "trial", "--field", "criterion_1")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("book", "codes"), [(STARS, "1252"), ("[rubric]", ["110", "000", "011", "100"])])
def test_a_sample_stands_for_the_whole_by_its_weights(run, book, codes):
    """The mapper is wrong on all of one system, which is a quarter of the responses and half of the sample."""
    study = make_study(codebook=book)
    truth, read = {}, grade if study.codebook.rubric else lambda code: {"stars": code}
    for n in range(40):
        response = make_response(study, f"i{n}", "small" if n < 10 else "large")
        truth[response.pk] = read(codes[n < 10])
        rate(response, "gpt", read(codes[0]), "mapper")
    Item.objects.update(rubric=RUBRIC if study.codebook.rubric else [])
    make_round(study, coders=1, per_system=5, seed=1)
    code_all(make_member(study, "ann"), truth.__getitem__)
    figures = Figures(run, "agreement", "trial", "--raters", "gpt,final", "--verify")
    assert (figures.value("mae"), figures.value("weighted:mae")) == approx((1 / 2, 1 / 4))
    if study.codebook.rubric:
        assert (figures.value("agreement"), figures.value("weighted:agreement")) == approx((2 / 3, 5 / 6))


@pytest.mark.thorough
@pytest.mark.parametrize(("book", "usual", "other"), [(STARS, "2", "4"), ("[rubric]", "100", "110")])
def test_what_a_second_look_changes_stands_for_the_unchecked(run, book, usual, other):
    study = fill(book, gpt=[usual] * 40)
    read = grade if study.codebook.rubric else lambda code: {"stars": code}
    marked = make_round(study, confirm=0.25, mapper="gpt", seed=1).picks.filter(marked=True)
    changed = marked.earliest("id").response_id
    code_all(make_member(study, "ann"), lambda pk: read(usual))
    code_all(make_member(study, "bob"), lambda pk: read(other if pk == changed else usual))
    if study.codebook.rubric:
        Decision.objects.create(version=study.version, response_id=changed, field="criterion_2", code="met")
    figures = Figures(run, "agreement", "trial", "--raters", "gpt,final")
    gap = 1 / 4 if study.codebook.rubric else 1
    assert (figures.value("mae"), figures.row("mae")["second_looks"]) == (approx(4 * gap / 40), True)
    if study.codebook.rubric:
        assert figures.value("agreement") == approx(1 - 4 / 120)
    assert Figures(run, "agreement", "trial").row("mae")["n"] == marked.count()


@pytest.mark.thorough
def test_summeval(run, real_data, tmp_path):
    """Fabbri et al. 2021, with the LLMs' ratings of github.com/nitaytech/AltTest."""
    book = tmp_path / "summeval.toml"
    book.write_text("".join(STARS.replace("stars", key).replace("tolerance = 2", "") for key in SUMMEVAL))
    run("create", "summeval", "--codebook", book)
    options = "--coder e0=e0 --coder e1=e1 --coder e2=e2 --mapper gpt-4o=gpt-4o"
    run("import", "summeval", real_data / "summeval" / "ratings.csv", *options.split())
    experts, judge = (
        Figures(run, "agreement", "summeval"),
        Figures(run, "agreement", "summeval", "--raters", "gpt-4o,final"),
    )
    for key, expected in SUMMEVAL.items():
        found = [experts.value(name, field=key) for name in ("icc", "alpha_interval")]
        found += [judge.value(name, field=key) for name in ("spearman", "pearson", "mae")]
        assert np.round(found, 5).tolist() == expected


def test_the_clinicians_sheet_with_deferral_off_the_scale(run, real_data, tmp_path):
    """github.com/dafraile/SAE_mad."""
    (book := tmp_path / "sheet.toml").write_text(DEFERRABLE)
    folder, key = real_data / "clinician-sheet", ("--column", "item=review_id")
    run("create", "sheet", "--codebook", book)
    run("import", "sheet", folder / "key.csv", *key, "--mapper", "gpt=gpt_label")
    run("import", "sheet", folder / "returned_sheet.csv", *key, "--coder", "dr=clinician_triage_A_B_C_D_or_DEFERRED")
    figures = Figures(run, "agreement", "sheet", "--raters", "dr,gpt", "--verify")
    assert (figures.count("agreement"), figures.value("cohen_kappa")) == ((14, 16), approx(0.8084, abs=5e-5))
    assert (figures.row("weighted_kappa")["n"], figures.value("off_scale")) == (10, 10)
