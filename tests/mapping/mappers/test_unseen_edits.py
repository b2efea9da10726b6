"""A codebook edit that no rater sees leaves every mapper's version standing."""

from pathlib import Path

import pytest
from django.core.management import CommandError

from annotation.codebook import parse_codebook
from annotation.models import Rating, Study
from annotation.versions import revise_codebook
from mapping.batches import task
from mapping.endpoints import add_endpoint
from mapping.mappers.status import has_repeats, list_statuses
from mapping.models import Mapper, Run
from tests.builders import CODEBOOK, api_client, decide, make_member, make_response, make_responses, sign_in
from tests.fake_llm import completion
from tests.mapping.test_pages import FORM, NEW, PAGE, confirm, work

RATE = '\n[[rates]]\nkey = "sent_in"\ngold = ["home"]\nlabel = ["now"]\n'
CRITERION = '\n[[criteria]]\nkey = "kind"\nname = "It is kind"\nweight = 2\n'
ALIASED = CODEBOOK.replace('name = "Emergency"', 'name = "Emergency", aliases = ["ER"]')
STATED = CODEBOOK.replace('key = "urgency"', 'key = "urgency"\nstated = "Label:"')
UNSEEN = {
    "a rate": CODEBOOK + RATE,
    "report_by": 'report_by = "topic"\n' + CODEBOOK,
    "a measure": CODEBOOK + '[[measures]]\nkey = "cost"\nkind = "mean"\nattribute = "cost"\n',
    "a grouping": CODEBOOK + '[[groupings]]\nkey = "go"\nfield = "urgency"\n'
    'groups = { no = "home", yes = ["visit", "now"] }\n',
    "an alias": ALIASED,
    "stated": STATED,
}
SEEN = {
    "name": CODEBOOK.replace('"Urgency"', '"Haste"'),
    "instructions": CODEBOOK.replace("next step", "last step"),
    "a label's name": CODEBOOK.replace("Appointment", "Clinic"),
    "a definition": CODEBOOK.replace("No visit", "Stay in"),
    "a question": CODEBOOK.replace('key = "urgency"', 'key = "urgency"\nname = "How soon?"'),
    "scale": CODEBOOK.replace("ordinal", "nominal"),
    "trace": 'trace = "tools"\n' + CODEBOOK,
    "a field": CODEBOOK + CRITERION,
}


def revise(source, name="trial"):
    revise_codebook(Study.objects.get(name=name), source)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("source", UNSEEN.values(), ids=UNSEEN)
def test_an_llm_mapper_goes_on(study, llm, map_, source):
    make_responses(study, 2)
    map_()
    before = Mapper.objects.get().hash
    revise(source)
    make_response(study, "later")
    assert "gpt: 1 labelled" in map_()
    assert "nothing left" in map_("--new-version") and "nothing left" in map_(name="gpt@1")
    assert (Mapper.objects.get().hash, len(llm.requests)) == (before, 3)
    with pytest.raises(CommandError, match=r"other settings \(model m\)"):
        map_(model="other")


def test_the_review_of_an_edit_says_whether_mappers_need_a_new_version(study, map_, run, tmp_path):
    make_responses(study, 2)
    map_()

    def review(source):
        (tmp_path / "new.toml").write_text(source)
        return run("codebook", "trial", "--set", tmp_path / "new.toml", "--dry-run")

    assert "mappers keep their versions" in (said := review(CODEBOOK + RATE)) and "new version" not in said
    assert "One that reads stated answers needs a new version" in review(ALIASED)
    assert "takes a new version" in (said := review(SEEN["instructions"])) and "keep their" not in said


@pytest.mark.sampled(2)
@pytest.mark.parametrize("source", SEEN.values(), ids=SEEN)
def test_what_raters_see_takes_a_new_version_until_it_is_put_back(study, map_, source):
    make_responses(study, 2)
    map_()
    revise(source + RATE)
    with pytest.raises(CommandError, match=r"another codebook.*--new-version"):
        map_()
    assert list_statuses(Study.objects.get())[0].outdated
    revise(CODEBOOK + RATE)
    assert "nothing left" in map_()


def test_a_criterions_weight_is_unseen_and_its_words_are_not():
    weight, critical, words, whole = (
        parse_codebook(CODEBOOK + CRITERION.replace(*edit)).shown
        for edit in (("2", "5"), ("2", "2\ncritical = true"), ("is kind", "is warm"), ("", ""))
    )
    assert weight == critical == whole != words


def test_a_new_alias_mends_a_failure(study, llm, map_):
    make_responses(study, 1)
    llm.reply = lambda request: completion({"urgency": "ER"})
    assert "0 labelled, 1 failed" in map_()
    revise(ALIASED)
    assert "gpt: 1 labelled" in map_()
    assert Rating.objects.last().values == {"urgency": "now"}


def test_rules_go_on_unless_what_they_read_by_changes(study, run):
    make_response(study, text="Label: ER")
    revise(STATED)
    run("map-rules", "trial", "rules")
    revise(STATED + RATE)
    assert "(0 new in this run)" in run("map-rules", "trial", "rules")
    for edit in (('name = "Emergency"', 'name = "Emergency", aliases = ["ER"]'), ("Label:", "Answer:")):
        revise(STATED.replace(*edit))
        assert list_statuses(Study.objects.get())[0].outdated
        with pytest.raises(CommandError, match="--new-version"):
            run("map-rules", "trial", "rules")


@pytest.mark.thorough
def test_a_classifier_a_panel_and_repeats_go_on(study, run, llm, map_):
    for number, response in enumerate(make_responses(study, 30)):
        decide(response, ("home", "now")[number % 2])
    map_()
    commands = [("map-classifier", "trial", "baseline"), ("map-panel", "trial", "jury", "--of", "gpt,baseline")]
    commands += [("map-panel", "trial", "twice", "--of", "gpt", "--repeats", 2)]
    for command in commands:
        run(*command)
    revise(CODEBOOK + RATE)
    for command in commands:
        assert "(0 new in this run)" in run(*command)
    assert (Mapper.objects.count(), len(llm.requests)) == (5, 60)
    run("map-panel", "trial", "thrice", "--of", "gpt", "--repeats", 3)
    assert has_repeats(Mapper.objects.get(rater__name="thrice")) and len(llm.requests) == 90
    revise(SEEN["instructions"])
    for command in commands:
        with pytest.raises(CommandError, match="--new-version"):
            run(*command)


def test_a_batch_that_is_out_is_collected_by_the_same_version(study, llm, map_, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    make_responses(study, 4)
    llm.batches.status = "in_progress"
    map_("--batch", "--no-wait")
    revise(CODEBOOK + RATE)
    llm.batches.status = "completed"
    assert "gpt: 3 labelled, 0 failed, 0 pending" in map_("--batch")
    assert (Mapper.objects.count(), len(llm.requests)) == (1, 4)


@pytest.mark.thorough
def test_pages_the_api_and_a_queued_run_go_on(study, llm, client):
    add_endpoint("lab", llm.url)
    make_responses(study, 2)
    lead = sign_in(client, member := make_member(study, "lee", "lead"))
    lead.post(NEW, confirm(lead))
    revise(CODEBOOK + RATE)
    work()
    assert (Run.objects.get().state, Rating.objects.count()) == ("done", 2)
    assert "has changed since" not in lead.get(PAGE).text
    make_response(study, "later")
    assert "Start gpt?" in lead.post(NEW, FORM).text
    api, body = api_client(member), {"mapper": "gpt", "endpoint": "lab", "model": "m"}
    started = api.post("/api/v1/studies/trial/runs/", body, format="json").json()
    assert (started["plan"]["calls"], started["run"]["mapper"]) == (1, "gpt@1")
    assert api.get("/api/v1/studies/trial/mappers/").json()["results"][0]["outdated"] is False


def test_mappers_of_release_1_go_on(run):
    run("unarchive", Path(__file__).parents[2] / "formats" / "1-more" / "demo-verdicts.adjudica")
    study, gpt = Study.objects.get(), Mapper.objects.get(kind="llm")
    code = study.codebook.primary.codes[0]
    revise(f'{study.version.source}\n[[rates]]\nkey = "further"\ngold = ["{code}"]\nlabel = ["{code}"]\n', study.name)
    again = ("--model", "fake", "--base-url", gpt.endpoint, "--round", gpt.last_run.round_name, "--dry-run")
    assert "nothing left to label" in run("map", study.name, "gpt", *again)
    assert "(0 new in this run)" in run("map-rules", study.name, "rules")
