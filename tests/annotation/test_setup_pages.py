"""Changing the codebook and the masking terms, through the pages and the API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.urls import reverse

from annotation.access import unblind
from annotation.errors import Conflict, Refusal
from annotation.masking.lists import set_terms
from annotation.models import Study
from annotation.storage.locks import try_lock
from annotation.versions import revise_codebook
from annotation.views.codebook_form import CodebookDraft
from tests.annotation.test_versions import ADDED, RECODED, fresh
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    api_client,
    code_next,
    decide,
    make_member,
    make_responses,
    make_round,
    make_study,
    rate,
    sign_in,
)

API = "/api/v1/studies/trial/"


def address(name, *more):
    return reverse(name, args=["trial", *more])


def read(reply):
    assert reply.status_code == 200
    return unescape(reply.content.decode())


def fill_in(source, **typed):
    """What a browser posts for the form."""
    draft = CodebookDraft.open(source)
    draft.add_spare_rows()
    inputs = {"view": "form", "source": source, "stamp": "1", "action": "review", **draft.own}
    for index, field in enumerate(draft.fields):
        inputs |= {f"f{index}-{name}": text for name, text in field.own.items()}
        inputs |= {f"f{index}-l{n}-{name}": text for n, row in enumerate(field.labels) for name, text in row.items()}
    return inputs | {name.replace("_", "-"): text for name, text in typed.items()}


@pytest.fixture
def ann(study):
    return make_member(study, "ann", "lead")


@pytest.fixture
def bob(study):
    return sign_in(Client(), make_member(study, "bob", "lead"))


@pytest.mark.thorough
def test_every_page_agrees_after_each_change(study, ann, client):
    responses = make_responses(study, 5)
    for response in responses:
        rate(response, "gpt", "home", "mapper")
    make_round(study, coders=1, size=2)
    coder = make_member(study, "cy")
    coded = [code_next(coder, "visit").response for _ in range(2)]
    decide(coded[0], "now")
    unblind(ann)
    sign_in(client, ann)
    api = api_client(ann)

    def check(in_use, kept=False):
        status, mapper = api.get(API).json()["status"], api.get(API + "mappers/").json()["results"][0]
        assert (status["final"], status["rounds"][0]["ratings"]) == (2 * in_use, 2 * in_use)
        assert status["mappers"][0]["labelled"] == mapper["labelled"] == 5 * in_use
        assert (mapper["set_aside"], mapper["pending"]) == (5 * (not in_use), 0)
        assert f"{5 * in_use} of 5" in read(client.get(address("overview")))
        assert f"Labelled, of 5</dt><dd>{5 * in_use}<" in read(client.get(address("mappers")))
        assert client.get(address("responses"), {"state": "final"}).context["page"].paginator.count == 2 * in_use
        history = client.get(address("response", f"{coded[0].handle:016x}")).context["history"]
        assert [moment.marks[1] for moment in history] == ["current" if in_use else "out of use"] * 3
        assert sum(row["current"] for row in api.get(API + "ratings/").json()["results"]) == 7 * in_use
        report = unescape(b"".join(api.get(API + "report/")).decode())
        warnings = " ".join(api.get(API + "results/score/?labels=gpt").json()["warnings"])
        assert f"It labelled {5 * in_use} of 5" in report
        for text in (report, warnings):
            assert ("2 ratings by people and 5 mapper labels" in text) != in_use
            assert ("were kept (2 ratings by people, 1 decision and 5 mapper labels)" in text) == kept
            assert ("gained “today”" in text and "were not offered it" in text) == kept

    for body, expected in (
        ({"source": ADDED}, (False,)),
        ({"restore": 1}, (True,)),
        ({"source": ADDED, "keep_labels": True}, (True, True)),
    ):
        assert api.post(API + "codebook/", body, format="json").status_code == 201
        check(*expected)


def test_the_api_reviews_and_holds_back(study, ann):
    rate(make_responses(study, 1)[0], "a", "home")
    api = api_client(make_member(study, "bob", "lead"))

    def post(**body):
        return api.post(API + "codebook/", body, format="json").json()

    review = post(source=ADDED, dry_run=True)
    assert review["changes"][0].startswith("Added the label “today”")
    assert review["consequences"][0] == "Goes out of use: 1 rating by 1 coder."
    assert "`keep_labels`" in review["consequences"][-1]
    revise_codebook(study, RECODED, by=ann.user)
    assert post(source=ADDED, base=1)["error"]["message"].startswith("ann changed the codebook")
    assert "does not exist" in post(source=ADDED, base=7)["error"]["message"]
    assert "Give either" in post(source=ADDED, restore=1)["error"]["message"]
    assert post(source=ADDED, base=2)["version"] == 3


@pytest.mark.parametrize("role", ["coder", "adjudicator"])
def test_a_rater_reads_the_labels_and_nothing_of_the_leads(db, role):
    source = "# secret\n" + CODEBOOK.replace('"missed"', '"secret"') + SECOND_FIELD + 'only = { secret = "secret" }\n'
    reply = api_client(make_member(make_study(codebook=source), "cy", role)).get(API + "codebook/")
    assert "secret" not in read(reply)
    assert reply.json()["fields"][0]["codes"] == ["home", "visit", "now"]
    label = reply.json()["fields"][0]["labels"][0]
    assert label == {"code": "home", "name": "Self-care", "definition": "No visit.", "off_scale": False}


@pytest.mark.parametrize("action", ["review", "save"])
@pytest.mark.parametrize("editor", ["form", "text"])
def test_a_codebook_conflict_keeps_the_draft_in_its_view(study, ann, bob, editor, action):
    mine = CODEBOOK.replace("next step", "very next step")
    if action == "save":
        posted = {"view": "review", "editor": editor, "source": mine}
    else:
        posted = fill_in(mine) if editor == "form" else {"view": "text", "source": mine}
    revise_codebook(study, ADDED, by=ann.user)
    page = read(bob.post(address("edit-codebook"), posted | {"stamp": 1, "action": action}))
    for words in (
        "ann changed the codebook",
        "Added the label “today” to “Urgency”",
        "very next step",
        "Review and save again",
    ):
        assert words in page
    assert f'name="view" value="{editor}"' in page and 'name="stamp" value="2"' in page
    assert fresh().version.number == 2
    bob.post(address("edit-codebook"), {"view": "review", "source": mine, "stamp": 2, "action": "save"})
    versions = read(bob.get(address("codebook")))
    assert fresh().version.source == mine and versions.index("by bob") < versions.index("by ann")


def test_a_restore_that_is_held_back_stays_a_restore(study, ann, bob):
    revise_codebook(study, ADDED)
    revise_codebook(study, RECODED, by=ann.user)
    page = read(bob.post(address("edit-codebook"), {"restore": 1, "stamp": 2, "action": "save"}))
    assert "ann changed the codebook" in page and "Restore version 1" in page and 'name="stamp" value="3"' in page


def test_masking_terms_are_held_back(study, ann, bob):
    assert 'name="stamp" value="1"' in read(bob.get(address("masks")))
    set_terms(study, ["CarePath"], by=ann.user)
    page = read(bob.post(address("masks"), {"terms": "MedBot", "stamp": 1}))
    for words in ("ann changed the masking terms", "Added: CarePath.", "MedBot</textarea>", 'name="stamp" value="2"'):
        assert words in page
    assert fresh().mask_list.terms == ["CarePath"]
    page = read(bob.post(address("masks"), {"terms": "MedBot\nCarePath", "stamp": 2}, follow=True))
    assert "by bob: CarePath, MedBot" in page and "by ann: CarePath" in page


@pytest.mark.parametrize(
    "save",
    [
        lambda study, n: set_terms(study, [f"term {n}"], stamp="1"),
        lambda study, n: revise_codebook(study, CODEBOOK.replace("next", f"next {n}"), stamp="1"),
    ],
    ids=["masks", "codebook"],
)
def test_of_leads_who_save_at_once_one_wins_and_the_rest_are_held_back(transactional_db, save):
    make_study()
    ready = threading.Barrier(4)

    def attempt(n):
        try:
            study = Study.objects.get()
            ready.wait()
            return save(study, n).number
        except Conflict as conflict:
            return conflict.stamp
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(repr, pool.map(attempt, range(4)))) == ["'2'", "'2'", "'2'", "2"]


def test_a_running_import_still_stops_a_save(study):
    with try_lock(f"import {study.pk}"), pytest.raises(Refusal, match="An import is running"):
        revise_codebook(study, ADDED)


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ({"f0_l3_definition": "Typed first."}, "Label 4 of field 1 has no code"),
        ({"f1_name": "Typed first."}, "this key is required"),
        ({"f0_l3_code": "home", "f0_l3_definition": "Typed first."}, "appears twice"),
        ({"f0_key": "", "f0_l0_definition": "Typed first."}, "too few entries"),
    ],
)
def test_an_error_in_the_form_loses_nothing(bob, typed, error):
    page = read(bob.post(address("edit-codebook"), fill_in(CODEBOOK, **typed)))
    assert error in page and "Typed first." in page and 'name="view" value="form"' in page


def test_toml_that_the_form_would_mangle_stays_toml(bob):
    source = CODEBOOK.replace("definition", "defintion")
    page = read(bob.post(address("edit-codebook"), {"view": "text", "source": source, "action": "form"}))
    assert "Did you mean 'definition'?" in page and source in page


def test_the_form_changes_only_what_was_typed(db, client):
    source = "# Credit.\n" + CODEBOOK.replace('step."', 'step.\\n"').replace('"Emergency"', '"E", aliases = ["a;b"]')
    sign_in(client, make_member(make_study(codebook=source), "ann", "lead"))
    reply = client.post(address("edit-codebook"), fill_in(source, name="Renamed"))
    assert reply.context["revision"].changes == ["Changed the codebook’s name."]
    assert reply.context["source"].startswith("# Credit.\n")


def test_a_codebook_too_large_to_post_as_a_form_opens_as_toml(db, client):
    source = f'[[fields]]\nkey = "code"\nlabels = {list(range(300))}\n'
    sign_in(client, make_member(make_study(codebook=source), "ann", "lead"))
    page = read(client.get(address("edit-codebook")))
    assert "too many labels for the form" in page and source in page
