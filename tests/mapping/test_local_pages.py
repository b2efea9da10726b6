import html
import re

import pytest

from annotation.labels import Ledger
from mapping import background
from mapping.endpoints import add_endpoint
from mapping.models import Mapper
from scoring.report.methods import describe_mapper
from tests.builders import make_member, make_response, make_responses, make_study, rate, sign_in
from tests.mapping.mappers.test_classifier import code, fill
from tests.mapping.mappers.test_rules import STATED

PAGE = "/studies/trial/mappers/"


@pytest.fixture
def lead(client, study):
    return sign_in(client, make_member(study, "lee", "lead"))


def test_rules(client, db):
    study = make_study(codebook=STATED)
    make_response(study, text="## Answer: Yes")
    sign_in(client, make_member(study, "ann"))
    assert client.post(PAGE + "new/rules/", {"name": "stated"}).status_code == 403
    page = sign_in(client, make_member(study, "lee", "lead")).post(PAGE + "new/rules/", {"name": "stated"}, follow=True)
    assert "a fixed rule" in page.text
    assert "Tokens in" not in page.text


@pytest.mark.thorough
def test_classifier(lead, study):
    truth, form = fill(study, 20, telling=True), {"name": "base", "seed": 0}
    assert "needs 30 final labels" in lead.post(PAGE + "new/classifier/", form).text
    code(study, truth, truth)
    assert "logistic regression" in lead.post(PAGE + "new/classifier/", form, follow=True).text
    assert "Tick “Make a new version”" in lead.post(PAGE + "new/classifier/", form | {"seed": 1}).text
    page = lead.post(PAGE + "new/classifier/", form | {"seed": 1, "new_version": "on"}, follow=True).text
    assert lead.get(html.unescape(re.search(r'href="([^"]*against=base%401)"', page)[1])).status_code == 200


def test_a_panels_ties_go_to_people(lead, study):
    agreed, split = make_responses(study, 2)
    for response, name, label in (
        (agreed, "a", "now"),
        (agreed, "b", "now"),
        (split, "a", "now"),
        (split, "b", "home"),
    ):
        rate(response, name, label, "mapper")
    page = lead.post(PAGE + "new/panel/", {"name": "jury", "members": ["a@1", "b@1"]}, follow=True).text
    lead.post(PAGE + "failures/", {"mapper": re.search('name="mapper" value="(.*?)">Send the failures', page)[1]})
    round = study.rounds.get()
    assert (round.purpose, round.picks.get().response) == ("targeted", split)


@pytest.mark.thorough
def test_repeats_need_an_offered_endpoint_and_a_confirmation(lead, study, map_, llm, tmp_path):
    make_responses(study, 2)
    (tmp_path / "prompt").write_text("Label this: $material")
    map_("--template", tmp_path / "prompt")
    form = {"name": "twice", "original": "gpt@1", "count": 2, "action": "start"}
    assert "no longer offers" in lead.post(PAGE + "new/repeats/", form).text
    add_endpoint("lab", llm.url)
    page = lead.post(PAGE + "new/repeats/", form).text
    assert ("Start 2 calls" in page, Mapper.objects.count()) == (True, 1)
    page = lead.post(
        PAGE + "new/repeats/", form | {"agreed": re.search('"agreed" value="(.*?)"', page)[1]}, follow=True
    ).text
    for pk in background.list_pending():
        background.carry_out(pk)
    votes = {"name": "twice", "members": re.findall('name="members" value="(.*?)"', page)}
    page = lead.post(PAGE + "new/panel/", votes, follow=True).text
    assert ("twice made 2 new labels" in page, len(llm.requests)) == (True, 4)
    assert "100.0%" in lead.get(html.unescape(re.search('href="(.*?)">See how often', page)[1])).text
    assert "authors' own" in describe_mapper(Ledger(study), Mapper.objects.first().rater)[1]
