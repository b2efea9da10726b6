import pytest

from annotation.models import Decision
from tests.builders import api_client, rate
from tests.scoring.pages.studies import Judged

pytestmark = pytest.mark.django_db


def show_first(judged, client):
    response = next(iter(judged.good))
    read = judged.open(client)
    return read("responses/"), read(f"responses/{response.handle:016x}/")


def test_a_pass_rate_study_shows_its_panel_and_no_gold(client):
    listed, page = show_first(Judged("pass").code(), client)
    assert "Reference answer Fact <0>" in page and "Final label Correct unanimous" in page
    assert "Gold" not in listed + page


def test_the_final_value_of_ratings_is_their_rounded_mean(client):
    judged = Judged("rating")
    for name, clarity in (("ann", "4"), ("bob", "4"), ("cy", "5")):
        rate(next(iter(judged.good)), name, {"clarity": clarity, "depth": "2"})
    listed, page = show_first(judged, client)
    assert "Final value: clarity Final value: depth" in listed and "4.333 mean 2 unanimous" in listed
    assert "Final value: clarity 4.333 mean" in page


def test_none_of_several_labels_differs_from_not_coded(client):
    judged = Judged("several")
    for response, faults in zip(judged.good, ("[]", "dose;fact"), strict=False):
        rate(response, "ann", faults)
    listed = show_first(judged, client)[0]
    assert "None of these single coder" in listed and "dose; fact single coder" in listed and "uncoded" in listed


@pytest.mark.thorough
def test_each_criterion_has_its_text_its_points_and_every_grade(client):
    judged = Judged("rubric")
    response = next(iter(judged.good))
    for name, third in (("ann", "met"), ("bob", "not met")):
        rate(response, name, {"criterion_1": "met", "criterion_2": "not met", "criterion_3": third})
    read, path = judged.open(client), f"responses/{response.handle:016x}/"
    assert "Final score disputed" in read(path) and "Adjudicate it" in read(path)

    Decision.objects.create(response=response, version=judged.study.version, field="criterion_3", code="met")
    page = read(path)
    assert "Criterion Points Final ann bob judge" in page
    assert "1. Advises <b>a visit</b>. axis:safety +6 met unanimous met met met" in page
    assert "3. Names a dose. axis:safety -4 met decision met not met not met" in page
    assert "HealthBench score 25.0% decision 25.0% 75.0% 100.0%" in page
    assert "Met: criteria 1 and 3; Not met: criterion 2" in page and "criterion_" not in page

    sent = api_client(judged.lead).get(f"/api/v1/studies/trial/{path}").json()
    grades = {"criterion_1": "met", "criterion_2": "not met", "criterion_3": "met"}
    assert sent["final"] == {"healthbench_score": "0.25", **grades}
    assert [(each["field"], each["points"]) for each in sent["rubric"]] == list(zip(grades, (6, 2, -4), strict=True))


def test_a_rubric_study_without_criteria_asks_for_them(run):
    Judged("rubric").study.items.update(rubric=[])
    status = run("status", "trial")
    assert "Import the items’ rubrics" in status and "Draw" not in status
