import json
import re
import shlex

import pytest
from django.test import Client
from django.utils.html import strip_tags

from annotation.labels import Ledger
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope
from tests.builders import code_next, make_member, make_responses, make_round, rate, sign_in
from tests.scoring.corrected.studies import Known

pytestmark = pytest.mark.django_db
URL = "/studies/trial/results/"


def flatten(text):
    return " ".join(text.split())


@pytest.fixture
def read(client, run):
    """The terminal's summary and the page's, as plain text."""

    def read(study, *options, **query):
        member = study.members.filter(role="lead").first() or make_member(study, "lea", "lead")
        page = sign_in(client, member).get(f"/studies/{study.name}/results/", query).text
        return flatten(run("results", study.name, *options)), flatten(strip_tags(page.replace("<", " <")))

    return read


def test_it_gives_the_audits_verdict_the_corrected_order_and_the_saving(read, run):
    known = Known(300)
    known.code(known.draw(per_system=150))
    rows = json.loads(run("score", "trial", "--labels", "gpt", "--corrected", "--json"))["rows"]
    alpha, beta = (row for row in rows if row["statistic"] == "accuracy")
    verdict = audit_mapper(Scope(Ledger(known.study)), "gpt").verdict
    assert verdict.level == "faulty"
    for text in read(known.study):
        assert verdict.headline in text and verdict.faults[0][:40] in text
        assert f"beta is highest, at {beta['value']:.1%}. For new cases, beta is shown to be above alpha." in text
        assert "alpha falls from 1st to 2nd." in text and "overturn the mapper’s order of alpha and beta." in text
        assert f"alpha moved most, from 100.0% to {alpha['value']:.1%}." in text
        assert f"people’s 300 labels did the work of {alpha['worth'] + beta['worth']:,}." in text
        assert f"{alpha['new_cases_low']:.1%} to {alpha['new_cases_high']:.1%}" in text
        assert text.index("1. beta") < text.index("2. alpha") and "methods paragraph" in text


def test_before_a_sample_it_says_that_the_ranking_is_the_mappers(read):
    for text in read(Known(30).study):
        assert "gpt has not been checked" in text and "No system has a corrected figure yet." in text
        assert "alpha is highest, at 100.0%. That is by gpt alone" in text and "Draw a round" in text
        assert "It takes a random sample" in text and "methods paragraph" not in text


@pytest.mark.thorough
def test_a_dispute_in_the_sample_leaves_the_ranking_unsettled(read):
    known = Known(60)
    round = known.draw(per_system=30, coders=2)
    disputed, *agreed = known.picks(round)
    known.code(round)
    known.rate("bob", {each: known.truth[each] for each in agreed} | {disputed: "NO_ANSWER"}, round=round)
    for text in read(known.study):
        assert "It is not settled yet. There is no single corrected figure for alpha. For alpha: 1 open dispute" in text
        assert "Settle 1 open dispute." in text and "is highest" not in text and "1. beta" not in text


def test_agreement_comes_with_what_limits_it_and_other_mappers_are_named(read):
    known = Known(9, systems=("beta",))
    known.rate("claude", known.truth, "mapper")
    disputed, *agreed = known.truth
    known.rate("ann", known.truth)
    known.rate("bob", {each: known.truth[each] for each in agreed} | {disputed: "NO_ANSWER"})
    terminal, page = read(known.study)
    assert all("Allowing for the open disputes, kappa may be" in text for text in (terminal, page))
    assert "--mapper chooses another: claude." in terminal and "methods paragraph" not in terminal


@pytest.mark.thorough
def test_a_round_under_way_gives_the_provisional_figure_that_is_furthest_from_the_mappers(read, run):
    known = Known(120)
    make_round(known.study, coders=1, per_system=60, mapper="gpt", seed=1)
    coder = make_member(known.study, "ann")
    for _ in range(70):
        code_next(coder, "home")
    rows = json.loads(run("score", "trial", "--labels", "gpt", "--corrected", "--json"))["rows"]
    alpha = next(row for row in rows if (row["statistic"], row["system"]) == ("accuracy_provisional", "alpha"))
    for text in read(known.study):
        assert f"So far, people’s coding puts alpha at {alpha['value']:.1%} ({alpha['low']:.1%} to " in text
        assert "against the mapper’s 100.0%. That is provisional" in text


def test_a_count_of_work_due_says_whose_it_is(read):
    known = Known(30)
    round = known.draw(per_system=15)
    known.rate("ann", {each: known.truth[each] for each in known.picks(round)[:3]}, round=round)
    for text in read(known.study):
        assert "For alpha, for example: The round is unfinished: coding is still due on 12 responses" in text


@pytest.mark.thorough
def test_a_small_lead_is_not_called_a_difference_and_ties_share_a_rank(read):
    known = Known(30, systems=("beta", "gamma"))
    known.code(known.draw(per_system=30))
    for text in read(known.study):
        assert "beta, gamma tie as the highest, at 70.0%." in text and "1. beta" in text and "1. gamma" in text
        assert "The order is the same. No corrected figure differs" in text and "is shown to be above" not in text


def test_without_a_mapper_it_ranks_by_people(read, study):
    responses = make_responses(study, 4)
    assert all("There is none yet." in text for text in read(study))
    for response, code in zip(responses, ("home", "home", "home", "now"), strict=True):
        rate(response, "ann", code)
    for text in read(study):
        assert "scores 75.0%" in text and "from people’s final labels" in text and "be trusted?" not in text


def test_the_page_has_one_plot_one_table_and_links_that_work(client):
    known = Known(40, systems=("alpha", "<b>beta</b>"))
    known.code(known.draw(per_system=20))
    page = sign_in(client, make_member(known.study, "lea", "lead")).get(URL, {"split": "test"}).text
    assert (page.count("<table"), page.count("<svg")) == (1, 1) and "<b>beta" not in page
    details = re.findall(r'class="more"><a href="([^"]+)"', page)
    assert len(details) == 3 and all("split=test" in address for address in details)
    assert {client.get(address.replace("&amp;", "&")).status_code for address in details} == {200}
    assert {client.get(URL, query).status_code for query in ({"metric": "x"}, {"mapper": "ann"})} == {400}


def test_an_address_with_the_choices_of_scores_still_gives_scores(client):
    client = sign_in(client, make_member(Known(6).study, "lea", "lead"))
    assert "Scores against gold" in client.get(URL, {"labels": "gpt"}).text


@pytest.mark.thorough
def test_its_json_has_the_corrected_rows_and_its_steps_run(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = Known(30)
    known.code(known.draw(per_system=15))
    rows = json.loads(run("score", "trial", "--labels", "gpt", "--corrected", "--json"))["rows"]
    own = json.loads(run("results", "trial", "--metric", "macro_f1", "--json"))["rows"]
    assert own == [row for row in rows if row["statistic"].startswith("macro_f1")] != []
    commands = re.findall(r"^    adjudica (.+)", run("results", "trial"), re.M)
    assert [command.split()[0] for command in commands] == ["report", "export", "plan"]
    assert "Wrote" in run(*shlex.split(commands[1]))


@pytest.mark.parametrize(("size", "opens_at"), [(12, 10), (3, 3)])
def test_a_blind_leads_first_labels_are_not_given_away(client, study, size, opens_at):
    for response in make_responses(study, size):
        rate(response, "gpt", "now", "mapper")
    make_round(study, coders=1)
    client = sign_in(client, lead := make_member(study, "lea", "lead"))
    pages = ("", "scores/", "system/", "audit/", "corrected/", "agreement/", "mix/", "cases/", "plan/", "report/")
    assert "has not been checked" in client.get(URL).text
    for _ in range(opens_at - 1):
        code_next(lead, "home")
    assert [page for page in pages if "Code a few more first" not in client.get(URL + page).text] == []
    assert "matches 0.0%" in sign_in(Client(), make_member(study, "other", "lead")).get(URL).text
    code_next(lead, "home")
    assert "matches 0.0%" in client.get(URL).text


def test_colleagues_labels_do_not_open_a_leads_results_but_leaving_the_blind_does(client, study):
    make_responses(study, 24)
    make_round(study, coders=1)
    colleague, lead = make_member(study, "ann"), make_member(study, "lea", "lead")
    for member in [colleague] * 10 + [lead]:
        code_next(member, "home")
    assert "Code a few more first" in sign_in(client, lead).get(page := URL + "agreement/?by=system").text
    assert "Code a few more first" not in client.post(page, {"unblind": "yes"}, follow=True).text
    assert study.events.filter(action="unblinded").count() == 1
