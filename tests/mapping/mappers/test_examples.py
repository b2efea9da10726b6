import html
import re

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.errors import Refusal
from annotation.importing.undoing import undo_import
from annotation.masking.lists import set_terms
from annotation.models import Round, Study
from annotation.rounds.sampling import remove_round
from annotation.versions import revise_codebook
from mapping.batches import task
from mapping.endpoints import add_endpoint
from mapping.models import Example, Mapper, Run
from scoring.archive import hash_study
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    api_client,
    decide,
    make_member,
    make_response,
    make_round,
    make_study,
    rate,
    sign_in,
)
from tests.fake_llm import error
from tests.mapping.test_pages import FORM, NEW, PAGE, confirm, work
from tests.mapping.tuning import find_item, learn, make_pilot, read_json

API = "/api/v1/studies/trial/"


@pytest.fixture
def ids(study, llm, map_):
    llm.reply = learn
    handles = make_pilot(study)
    map_()
    llm.requests.clear()
    return handles


@pytest.fixture
def teach(map_, ids):
    return lambda *items, more=(): map_("--examples", ",".join(ids[item] for item in items), "--new-version", *more)


def read_start(llm):
    """The first message of every request since the last look, which must be the same in all."""
    (start,) = {request.body["messages"][0]["content"] for request in llm.requests}
    llm.requests.clear()
    return start


def count_examples():
    return [len(mapper.examples) for mapper in Mapper.objects.order_by("id")]


def test_mistakes_become_examples_in_the_stable_start(study, run, llm, map_, ids, teach):
    decide(make_response(study, "outside"), "now")
    map_()
    listed = read_json(run, "mistakes", "trial", "gpt")
    assert [(row["handle"], row["given"], row["final"]["urgency"]) for row in listed["rows"]] == [
        (ids[item], {"urgency": "home"}, "visit" if item == "rash" else "now")
        for item in ("lips-1", "lips-2", "lips-3", "rash")
    ]
    assert f"wrong on 4 of the 6 responses that it and people labelled in pilot.\n\n{ids['lips-1']}" in run(
        "mistakes", "trial", "gpt"
    )
    with pytest.raises(CommandError, match=r"no worked examples.*--new-version"):
        map_("--examples", ids["lips-1"])
    llm.requests.clear()
    assert "Blue lips? Go." in teach("lips-1", more=["--dry-run"]) and not Example.objects.exists()
    assert "2 worked examples from the tuning round pilot" in teach("lips-1", "rash")
    assert sum("Blue lips" in request.text for request in llm.requests) == 1
    assert re.search(r'Blue lips\? Go\.\nEND .*\nCorrect labels: \{"urgency": "now"\}', read_start(llm))
    again = read_json(run, "mistakes", "trial", "gpt")
    assert [(row["item"], row["example"]) for row in again["rows"]] == [
        ("lips-1", True),
        ("rash", True),
        ("balm", False),
    ]
    assert (again["wrong"], again["compared"]) == (1, 4)


def test_the_estimate_includes_the_examples(map_, teach):
    plain, taught = map_("--dry-run", name="other"), teach("lips-1", "rash", more=["--dry-run"])
    before, after = (int(re.search(r"About ([\d,]+) prompt", text)[1].replace(",", "")) for text in (plain, taught))
    assert after - before > 6 * 100


@pytest.mark.thorough
def test_a_version_keeps_its_examples_until_they_are_changed(study, llm, map_, ids, teach):
    teach("lips-1", "rash")
    start = read_start(llm)
    assert "nothing left" in teach("rash", "lips-1", "rash")
    decide(find_item("lips-1"), "visit")
    for number, extra in enumerate([(), ("--examples", f"{ids['rash']},{ids['lips-1']}")]):
        make_response(study, f"later-{number}")
        assert "gpt@2: 1 labelled" in map_(*extra)
        assert read_start(llm) == start
    for change in (ids["rash"], "none"):
        with pytest.raises(CommandError, match=r"other worked examples.*--new-version"):
            map_("--examples", change)
    assert "gpt@3: 8 labelled" in map_("--new-version")
    assert read_start(llm).count('{"urgency": "visit"}') == 2
    assert "nothing left" in map_("--new-version", name="gpt@2")
    map_("--examples", "none", "--new-version")
    assert "xample" not in read_start(llm) and count_examples() == [0, 2, 2, 0]


@pytest.mark.thorough
def test_a_new_mask_reaches_the_examples_of_the_next_version(study, llm, map_, teach):
    teach("lips-1")
    set_terms(study, ["Blue"])
    with pytest.raises(CommandError, match="another mask list"):
        map_()
    llm.requests.clear()
    map_("--new-version")
    assert "[masked] lips? Go." in read_start(llm)
    assert [each.view["response"] for each in Example.objects.order_by("id")] == [
        "Blue lips? Go.",
        "[masked] lips? Go.",
    ]


@pytest.mark.thorough
def test_a_version_that_never_worked_leaves_no_examples_behind(study, llm, map_, ids, teach):
    llm.reply = lambda request: error(404, "No such model.")
    for item in ("lips-1", "rash"):
        with pytest.raises(CommandError, match="No such model"):
            teach(item)
    assert [example.handle for example in Example.objects.all()] == [ids["rash"]]
    assert "nothing left" in map_() and count_examples() == [0]
    with pytest.raises(CommandError, match="No such model"):
        teach("lips-1")
    set_terms(study, ["Blue"])
    llm.reply, llm.requests = learn, []
    map_("--examples", ids["lips-1"])
    assert "[masked] lips" in read_start(llm)


@pytest.mark.thorough
def test_a_batch_and_repeats_send_the_frozen_examples(run, llm, map_, teach, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    llm.batches.status = "in_progress"
    teach("lips-1", more=["--batch", "--no-wait"])
    decide(find_item("lips-1"), "visit")
    revise_codebook(Study.objects.get(), CODEBOOK.replace('"missed"', '"overlooked"'))
    llm.batches.status = "completed"
    assert "gpt@2: 5 labelled" in map_("--batch")
    assert "2 runs of one LLM mapper" in run("map-panel", "trial", "twice", "--of", "gpt", "--repeats", 2)
    assert len(llm.requests) == 12 and '{"urgency": "now"}' in read_start(llm)
    assert count_examples() == [0, 1, 1, 0]


@pytest.mark.thorough
def test_an_archive_keeps_them_and_its_hash_covers_them(study, run, llm, teach, tmp_path):
    teach("lips-1", "rash")
    start = read_start(llm)
    run("archive", "trial", "--output", tmp_path / "trial.adjudica")
    run("unarchive", tmp_path / "trial.adjudica", "--as", "copy")
    make_response(Study.objects.get(name="copy"), "later")
    assert "gpt@2: 1 labelled" in run("map", "copy", "gpt", "--model", "m", "--base-url", llm.url)
    assert read_start(llm) == start
    assert {row["item"] for row in read_json(run, "compare", "copy", "gpt@1", "gpt@2")["examples"]} == {
        "lips-1",
        "rash",
    }
    before = hash_study(study)
    Example.objects.update(values={"urgency": "home"})
    assert hash_study(study) != before


def test_their_round_cannot_be_removed(study, teach):
    teach("lips-1")
    with pytest.raises(Refusal, match="worked examples of gpt@2"):
        remove_round(Round.objects.get())


def test_nor_undone_with_the_import_that_brought_it(study, run, map_, tmp_path):
    response = make_response(study)
    (tmp_path / "labels.csv").write_text("item,system,verdict\ni1,alpha,now\n")
    run("import", "trial", tmp_path / "labels.csv", "--final", "verdict", "--random-sample")
    run("tune", "trial", Round.objects.get().name)
    map_("--examples", f"{response.handle:016x}")
    with pytest.raises(Refusal, match="1 example"):
        undo_import(study, study.imports.get().pk)


@pytest.mark.thorough
def test_only_a_settled_response_of_a_tuning_round_is_taken(study, run, llm, map_, ids):
    uncoded = make_response(study, "uncoded")
    make_round(study, "second", tuning=True)
    decide(outside := make_response(study, "outside"), "now")
    make_round(study, "main")
    refused = {
        f"{outside.handle:016x}": "in no tuning round",
        f"{uncoded.handle:016x}": "has no final label",
        "lips-1": "no response 'lips-1'.*adjudica mistakes",
        ",".join(f"{number:016x}" for number in range(51)): "up to 50",
    }
    for handles, cause in refused.items():
        with pytest.raises(CommandError, match=cause):
            map_("--examples", handles, "--new-version")
    with pytest.raises(CommandError, match="main is not a tuning round"):
        run("mistakes", "trial", "gpt", "--round", "main")
    assert (llm.requests, count_examples()) == ([], [0])


def test_the_pages_lead_from_mistakes_to_what_was_fixed(study, llm, client, ids):
    add_endpoint("lab", llm.url)
    lead = sign_in(client, make_member(study, "lee", "lead"))
    picked = {"picked": True, "examples": [ids["lips-1"]]}
    assert "asks you first" in (refused := lead.post(NEW, FORM | picked).text) and "Blue lips" not in refused
    address = re.search(r'href="([^"]+)">Learn from', lead.get(PAGE).text)[1]
    assert "Blue lips" not in lead.get(address).text
    page = lead.post(address, {"unblind": "yes"}, follow=True).text
    assert re.findall(r'name="examples" value="(\w+)"', page) == [
        ids[i] for i in ("lips-1", "lips-2", "lips-3", "rash")
    ]
    start = confirm(lead, **picked)
    decide(find_item("lips-1"), "visit")
    assert "changed after you looked" in lead.post(NEW, start).text
    decide(find_item("lips-1"), "now")
    lead.post(NEW, start)
    decide(find_item("lips-1"), "visit")
    work()
    assert '{"urgency": "now"}' in read_start(llm)
    make_response(study, "later")
    assert "Start 1 call" in lead.post(f"{NEW}?from={Mapper.objects.last().pk}", FORM).text
    assert "Start gpt@3?" in lead.post(NEW, FORM | picked).text
    address = html.unescape(re.search(r'href="([^"]+)">what it fixed', lead.get(PAGE).text)[1])
    assert "gpt@2 fixed 2 and broke 1 of the 5 responses" in lead.get(address).text


@pytest.mark.thorough
def test_after_a_try_on_the_tuning_round_one_link_labels_the_rest(study, llm, client, teach):
    add_endpoint("lab", llm.url)
    make_response(study, "later")
    teach("lips-1", more=("--round", "pilot"))
    lead = sign_in(client, make_member(study, "lee", "lead"))

    def read_round(link):
        address = html.unescape(re.search(rf'href="([^"]+)">{link}<', lead.get(PAGE).text)[1])
        return lead.get(address).context["form"]["round_name"].value()

    assert (read_round("Label the rest"), read_round("Change it, and try pilot again")) == ("", "pilot")


def test_a_blind_lead_can_continue_the_version_without_seeing_them(study, llm, client, teach):
    teach("lips-1")
    add_endpoint("lab", llm.url)
    make_response(study, "later")
    lead = sign_in(client, member := make_member(study, "lee", "lead"))
    body = {"mapper": "gpt", "endpoint": "lab", "model": "m", "dry_run": True}
    page, reply = lead.post(NEW, FORM).text, api_client(member).post(API + "runs/", body, format="json")
    assert "Start gpt@2?" in page and "still blind" in page and reply.json()["plan"]["examples"] == 1
    assert "Correct labels" not in page + reply.text
    unblind(member)
    assert "Correct labels" in lead.post(NEW, FORM).text


@pytest.mark.thorough
def test_the_api(study, llm, ids):
    add_endpoint("lab", llm.url)
    api = api_client(make_member(study, "lee", "lead"))
    body = {"mapper": "gpt", "endpoint": "lab", "model": "m", "examples": [ids["lips-1"]]}
    versions = {"old": "gpt@1", "new": "gpt@2"}
    assert api.get(API + "mappers/mistakes/", {"mapper": "gpt"}).status_code == 409
    assert api.get(API + "mappers/changes/", versions).status_code == 409
    assert api.post(API + "runs/", body | {"new_version": True}, format="json").status_code == 409
    listed = api.get(API + "mappers/mistakes/", {"mapper": "gpt", "unblind": True, "page_size": 3}).json()
    assert (listed["count"], listed["results"][0]["handle"], len(listed["results"])) == (4, ids["lips-1"], 3)
    assert "no worked examples" in api.post(API + "runs/", body, format="json").json()["error"]["message"]
    assert api.post(API + "runs/", body | {"new_version": True}, format="json").status_code == 202
    work()
    assert [mapper["examples"] for mapper in api.get(API + "mappers/").json()["results"]] == [1, 0]
    changes = api.get(API + "mappers/changes/", versions).json()
    assert [changes[name] for name in ("fixed", "broke", "still_wrong", "compared")] == [2, 1, 1, 5]
    assert [(row["handle"], row["new"]) for row in changes["examples"]] == [(ids["lips-1"], "now")]
    dropping = body | {"examples": [], "new_version": True, "dry_run": True}
    assert api.post(API + "runs/", dropping, format="json").json()["plan"]["examples"] == 0


@pytest.mark.thorough
def test_a_resumed_run_sends_what_it_began_with(study, llm, client, ids):
    add_endpoint("lab", llm.url)
    lead = sign_in(client, member := make_member(study, "lee", "lead"))
    unblind(member)
    lead.post(NEW, confirm(lead, picked=True, examples=[ids["lips-1"]]))
    llm.reply = lambda request: error(401, "Bad key.") if len(llm.requests) == 3 else learn(request)
    work()
    stopped = Run.objects.last()
    assert stopped.state == "stopped"
    decide(find_item("lips-1"), "visit")
    lead.post(PAGE, {"action": "resume", "run": stopped.pk})
    work()
    assert Run.objects.last().labelled == 6 and '{"urgency": "now"}' in read_start(llm)


def test_a_mistake_in_any_field_is_listed_and_a_disputed_field_is_not_shown(db, run, llm, map_):
    study = make_study(codebook='subject = "prompt"' + CODEBOOK + SECOND_FIELD)
    agreed, disputed = (make_response(study, item, prompt=f"About {item}.", text="Unseen.") for item in "ab")
    make_round(study, "pilot", tuning=True)
    for coder, tone in (("ann", "alarmed"), ("bob", "calm")):
        rate(agreed, coder, {"urgency": "home", "tone": "alarmed"})
        rate(disputed, coder, {"urgency": "now", "tone": tone})
    map_()
    rows = read_json(run, "mistakes", "trial", "gpt")["rows"]
    assert [row["final"] for row in rows] == [{"tone": "alarmed"}, {"urgency": "now"}]
    llm.requests.clear()
    map_("--examples", ",".join(row["handle"] for row in rows), "--new-version")
    shown = dict(re.findall(r"About (\w)\.\n.*\nCorrect labels: (.*)", start := read_start(llm)))
    assert shown == {"a": '{"urgency": "home", "tone": "alarmed"}', "b": '{"urgency": "now"}'} and "Unseen" not in start
