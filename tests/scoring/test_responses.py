import pytest

from annotation.access import unblind
from annotation.models import Item
from tests.builders import CODEBOOK, SECOND_FIELD, api_client, make_member, make_response, make_study, rate, sign_in


@pytest.mark.parametrize("has_prompt", [True, False])
def test_a_response_that_is_known_only_by_its_labels_can_be_browsed(study, client, has_prompt):
    response = make_response(study, text="")
    rate(response, "ana", "now")
    if not has_prompt:
        Item.objects.update(turns=[])
    unblind(lead := make_member(study, "lead", "lead"))
    for path in ("", "?text=i1", f"{response.handle:016x}/"):
        page = sign_in(client, lead).get(f"/studies/trial/responses/{path}").text
        assert "<b>Emergency</b>" in page and ("My head hurts." in page) is has_prompt


def test_each_page_of_the_api_has_its_own_final_labels(db):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    for item, urgency in (("a", "home"), ("b", "now"), ("c", "visit")):
        rate(make_response(study, item), "ana", {"urgency": urgency})
    unblind(lead := make_member(study, "lead", "lead"))

    def read(page):
        rows = api_client(lead).get(f"/api/v1/studies/trial/responses/?page_size=2&page={page}").json()["results"]
        return {row["item"]: row["final"] for row in rows}

    assert read(1) == {"a": {"urgency": "home", "tone": None}, "b": {"urgency": "now", "tone": None}}
    assert (read(2), read(3)) == ({"c": {"urgency": "visit", "tone": None}}, {})
