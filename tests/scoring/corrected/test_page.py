import re
from dataclasses import replace

import pytest
from defusedxml.ElementTree import fromstring

from annotation.labels import Ledger
from annotation.rounds.design import Draw
from annotation.rounds.sampling import top_up_round
from scoring.analyses.corrected import correct_systems
from scoring.analyses.scope import Scope
from scoring.display.charts.leaderboard import draw_leaderboard
from tests.builders import make_member, make_responses
from tests.scoring.corrected.studies import Known

pytestmark = pytest.mark.django_db
URL = "/studies/trial/results/corrected/"


def test_the_page_shows_figures_plot_verdicts_and_plan(client):
    known = Known(300, systems=("alpha", "<b>beta</b>"))
    known.code(known.draw(per_system=150))
    client.force_login(make_member(known.study, "lea", "lead").user)
    page = client.get(URL, {"margin": "2"}).text
    for words in ("<svg", "100.0%", "confirmed in 0, reversed in 1", "&lt;b&gt;beta"):
        assert words in page
    assert "/results/plan/?margin=2&amp;mapper=gpt&amp;metric=accuracy" in page
    assert "<b>beta" not in page
    for query in ({"metric": "x"}, {"mapper": "ann"}, {"split": "x"}):
        assert client.get(URL, query).status_code == 400


def test_only_leads_see_it_and_it_works_when_empty(client, study):
    client.force_login(make_member(study, "ann").user)
    assert client.get(URL).status_code in (403, 404)
    client.force_login(make_member(study, "lea", "lead").user)
    assert "There are no responses yet" in client.get(URL).text
    make_responses(study, 2)
    study.items.update(gold=[])
    assert "These items have no gold labels" in client.get(URL).text
    study.items.update(gold=["home"])
    assert "no mapper to correct" in client.get(URL).text


def test_why_a_system_has_no_figure_is_not_folded_away(client):
    known = Known(60, systems=("alpha", "beta", "gamma"))
    round = known.draw(per_system=20)
    for coded, system in enumerate(("alpha", "beta", "gamma"), 1):
        own = [response for response in known.picks(round) if response.system == system]
        known.rate("ann", {response: known.truth[response] for response in own[:coded]}, round=round)
    client.force_login(make_member(known.study, "lea", "lead").user)
    page = client.get(URL).text
    assert page.count("No corrected figure for") == 3 and '<details class="cautions" open>' in page


@pytest.mark.thorough
def test_a_top_up_keeps_the_figures_and_adds_a_provisional_one(client):
    known = Known(120)
    known.code(round := known.draw(per_system=30))
    client.force_login(make_member(known.study, "lea", "lead").user)

    def read_figures(page):
        return re.findall(r'data-label="Corrected">(.+?) <small>(.+?)</small> <small>(.+?)</small>', page)

    before = client.get(URL).text
    assert len(read_figures(before)) == 2 and "The work that labels did" in before and "Provisional" not in before
    done = known.picks(round)
    top_up_round(known.study, round.name, Draw(per_system=30, mapper="gpt", seed=2))
    fresh = [slot.response for slot in round.assignments.order_by("id") if slot.response not in done]
    known.rate("ann", {response: known.truth[response] for response in fresh[:30]}, round=round)
    after = client.get(URL).text
    assert read_figures(after) == read_figures(before)
    assert "Provisional, from" in after and "do not publish it" in after
    assert 'id="wave"' in after and 'id="wave"' in client.get("/studies/trial/results/scores/").text
    assert 'id="wave"' not in before


def test_the_plot_is_well_formed_with_many_awkward_names():
    names = [f"<&\x07> {'very-long-model-name-' * 5}{number}" for number in range(22)]
    results = correct_systems(Scope(Ledger(Known(6, systems=names).study)), ["gpt"])
    board = results.boards["accuracy"]
    svg = fromstring(draw_leaderboard(replace(board, statistic=replace(board.statistic, title="A & B"))))
    texts = [node.text for node in svg.iter() if node.tag.endswith("text")]
    assert len({text for text in texts if text.startswith("…")}) == texts.count("no figure") == 22
    assert fromstring(draw_leaderboard(replace(board, systems=[]))).tag.endswith("svg")


def test_one_metric_alone_has_the_figures_that_it_has_among_all():
    known = Known(60, systems=("alpha", "beta"))
    known.code(known.draw(per_system=30))
    scope = Scope(Ledger(known.study))
    alone, every = correct_systems(scope, ["gpt"], only="macro_f1").rows, correct_systems(scope, ["gpt"]).rows
    assert alone == [row for row in every if row.key.name == "macro_f1"] != []
