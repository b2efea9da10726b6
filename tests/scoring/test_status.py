import json
import shlex

import pytest

from annotation.versions import revise_codebook
from mapping.models import Run
from tests.builders import CODEBOOK, code_next, decide, make_member, make_responses, make_round, rate, sign_in
from tests.fake_llm import FakeLLM, completion


def test_status_follows_the_study_and_says_what_is_next(study, run):
    def first_step():
        return json.loads(run("status", "trial", "--json"))["steps"][0]["text"]

    assert (run("status"), first_step()) == ("trial\n", "Import the systems’ responses.")
    (response,) = make_responses(study, 1)
    assert "mapper" in first_step()
    rate(response, "gpt", "home", "mapper")
    assert "Draw a round" in first_step()
    make_round(study)
    assert "Invite" in first_step()
    code_next(make_member(study, "a"), "home")
    code_next(make_member(study, "b"), "now")
    assert first_step() == "Settle 1 open dispute."
    assert "Round main (random): 2 of 2 ratings, 1 disputed" in run("status", "trial")


def test_the_suggested_commands_run_when_only_a_mapper_has_labelled(study, run):
    for response in make_responses(study, 4):
        rate(response, "my gpt", "home", "mapper")
    make_round(study, "audit", size=1, tuning=True)
    commands = [step["command"] for step in json.loads(run("status", "trial", "--json"))["steps"]]
    assert commands[0] == "adjudica sample trial audit-2 --all --coders 1"
    assert "Drew" in run(*shlex.split(commands[0])[1:])
    assert "100.0%" in run(*shlex.split(commands[-1])[1:])
    assert "Round audit (random, used for tuning)" in run("status", "trial")


def test_it_asks_for_a_random_round_and_then_follows_that_rounds_mapper(study, run):
    for index, response in enumerate(make_responses(study, 6)):
        rate(response, "first", "home" if index else "now", "mapper")
        rate(response, "second", "home", "mapper")
    make_round(study, "hard", coders=1, disagreement_of=["first", "second"])
    assert "Draw a random round" in run("status", "trial")
    make_round(study, coders=1, per_system=3, mapper="second")
    assert "by second alone" in run("results", "trial")


def list_steps(run):
    return {step["text"]: step["command"] for step in json.loads(run("status", "trial", "--json"))["steps"]}


def test_a_lead_who_has_not_coded_is_not_counted_on(study, run):
    make_responses(study, 2)
    make_round(study)
    lead = make_member(study, "lead", "lead")
    assert "Invite more coders for 2 responses of main." in list_steps(run)
    make_member(study, "a")
    assert "Code 2 responses of main yourself, or invite a coder." in list_steps(run)
    code_next(lead, "home")
    assert "Follow the coding: 2 responses of main still to go." in list_steps(run)


def test_it_follows_a_mapper_that_is_paused_or_has_failed(study, run):
    make_responses(study, 4)
    with FakeLLM(lambda request: completion("?") if "Answer 3" in request.text else None) as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    failed = "gpt failed on 1 response. Run it again, or send the failures to people."
    Run.objects.update(state=Run.State.PAUSED, total=9)
    assert "Resume gpt: it is paused, with 5 responses to go." in list_steps(run)
    Run.objects.update(state=Run.State.DONE, total=4)
    run(*shlex.split(list_steps(run)[failed])[1:])
    assert failed not in list_steps(run)


def test_it_asks_for_new_labels_where_a_codebook_set_a_mappers_aside(study, run):
    rate(make_responses(study, 1)[0], "gpt", "home", "mapper")
    revise_codebook(study, CODEBOOK.replace('{ code = "now"', '"soon", { code = "now"'))
    steps = list_steps(run)
    assert next(iter(steps)).startswith("Label afresh with gpt") and "gpt" not in " ".join(steps.values())


@pytest.mark.thorough
def test_it_ends_at_the_report_and_asks_nothing_of_a_frozen_study(study, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agreed, disputed = make_responses(study, 2)
    for response, coder, code in ((agreed, "a", "home"), (disputed, "a", "home"), (disputed, "b", "now")):
        rate(response, coder, code)
    assert "Write the report, with its methods paragraph." not in list_steps(run)
    run("freeze", "trial")
    steps = list_steps(run)
    assert [text.split()[0] for text in steps] == ["See", "Write", "Export", "To"]
    for command in steps.values():
        run(*shlex.split(command)[1:])
    decide(disputed, "now")
    assert list(list_steps(run))[-2:] == ["Write the report, with its methods paragraph.", "Export the labels."]


def test_a_step_is_a_command_at_a_terminal_and_a_link_on_the_overview(study, run, client):
    (response,) = make_responses(study, 1)
    rate(response, "a", "home")
    rate(response, "b", "now")
    printed = run("status", "trial")
    assert "adjudica serve, then the Adjudicate page" in printed and "adjudica map trial gpt --model MODEL" in printed
    page = sign_in(client, make_member(study, "lead", "lead")).get("/studies/trial/").text
    steps = page.partition("What to do next")[2]
    assert 'href="/studies/trial/adjudicate/">Adjudicate<' in steps and "--model" not in steps
