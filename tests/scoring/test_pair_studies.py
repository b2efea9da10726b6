"""A study of pairs, apart from its figures: set up, browsed, exported, archived and deleted."""

import json

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.accounts.members import make_operator
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.lifecycle import delete_study
from annotation.models import Rating, Response, Study
from annotation.versions import check_revision
from scoring.archive import hash_study, restore_archive, write_archive
from scoring.status import measure_status
from tests.builders import (
    CODEBOOK,
    api_client,
    decide,
    make_member,
    make_pair,
    make_pair_study,
    make_response,
    make_responses,
    make_round,
    rate,
    sign_in,
)


def given(**orders):
    return {order: {"preference": code} for order, code in orders.items()}


@pytest.fixture
def arena(db):
    """Sides and pairs alternate, as they do after several imports."""
    study = make_pair_study()
    first = make_pair(study, "i1", "alpha", "beta", ["I am Claude. Rest.", "Take aspirin."], gold="B")
    second = make_pair(study, "i1", "gamma", "alpha", ["=Drink water.", ""], gold="A/tie")
    make_response(study, "i2", "beta", "", failure="Timeout")
    make_pair(study, "i2", "alpha", "beta", ["Sleep.", ""])
    third = make_pair(study, "i3", "beta", "gamma", ["Walk.", "Run."])
    rate(first, "ana", "B", orders=given(BA="B"))
    rate(first, "gpt", "tie", "mapper", orders=given(AB="A", BA="B"))
    rate(second, "ana", "A")
    rate(second, "ben", "tie", orders=given(AB="tie"))
    decide(second, "A")
    rate(second, "gpt", None, "mapper", orders=given(AB="A", BA=None), failure="Refused")
    rate(third, "gpt", "B", "mapper", orders=given(BA="B"))
    return study


@pytest.fixture
def lead(arena, client):
    unblind(member := make_member(arena, "lee", "lead"))
    sign_in(client, member)
    return member


def export(run, tmp_path, layout, *columns):
    run("export", "arena", "--format", layout, "--output", path := tmp_path / f"{layout}.jsonl")
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert not {"system", "response"} & set(rows[0])
    return [tuple(row[name] for name in columns) for row in rows]


def test_a_wide_table_has_both_sides_and_both_orders(arena, run, tmp_path):
    assert export(run, tmp_path, "wide", "system_a", "system_b", "response_b", "gold", "generation_failed_b") == [
        ("alpha", "beta", "Take aspirin.", "B", None),
        ("gamma", "alpha", "I am Claude. Rest.", "A/tie", None),
        ("alpha", "beta", None, None, "true"),
        ("beta", "gamma", "Run.", None, None),
    ]
    assert export(run, tmp_path, "wide", "ana", "gpt", "gpt:AB", "gpt:BA") == [
        ("B", "tie", "A", "B"),
        ("A", None, None, None),
        (None, None, None, None),
        (None, "B", None, "B"),
    ]
    with pytest.raises(CommandError, match="Export a wide or long table"):
        run("export", "arena", "--format", "submission", "--output", tmp_path / "out")
    rate(arena.responses.last(), "system_a", "A")
    with pytest.raises(CommandError, match="The rater 'system_a' has the name"):
        export(run, tmp_path, "wide")


def test_a_long_table_has_a_row_for_each_order(arena, run, tmp_path):
    assert export(run, tmp_path, "long", "item", "system_a", "rater", "label", "order", "failure") == [
        ("i1", "alpha", "ana", "B", "BA", None),
        ("i1", "alpha", "gpt", "A", "AB", None),
        ("i1", "alpha", "gpt", "B", "BA", None),
        ("i1", "gamma", "ana", "A", None, None),
        ("i1", "gamma", "ben", "tie", "AB", None),
        ("i1", "gamma", "gpt", "A", "AB", None),
        ("i1", "gamma", "gpt", None, "BA", "Refused"),
        ("i1", "gamma", "final", "A", None, None),
        ("i2", "alpha", None, None, None, None),
        ("i3", "beta", "gpt", "B", "BA", None),
    ]


@pytest.mark.thorough
def test_both_tables_import_again_to_the_same_study(arena, run, tmp_path):
    def read(name):
        run("export", name, "--format=wide", "--output", path := tmp_path / f"{name}.jsonl")
        rows = sorted(path.read_text().replace("single coder", "decision").splitlines())  # which --final makes it
        return rows, json.loads(run("score", name, "--labels=final,gpt", "--json"))["rows"]

    wide = ["--coder=ana=ana", "--coder=ben=ben", "--mapper=gpt=gpt:AB", "--swapped=gpt=gpt:BA", "--final=final"]
    for layout in ("long", "wide"):
        run("export", "arena", "--format", layout, "--output", tmp_path / f"{layout}.csv")
    for name in ("both", "alone"):
        make_pair_study(name)
    run("import", "both", tmp_path / "long.csv")
    run("import", "both", tmp_path / "wide.csv")
    assert read("both") == read("arena")
    run("export", "both", "--format=long", "--output", again := tmp_path / "again.csv")
    assert sorted(again.read_text().splitlines()) == sorted((tmp_path / "long.csv").read_text().splitlines())
    run("import", "alone", tmp_path / "wide.csv", *wide)
    assert read("alone") == read("arena")


def describe(study):
    ratings = Rating.objects.filter(rater__study=study).order_by("id")
    sides = (f"response__side_{side}__{name}" for side in "ab" for name in ("system", "text", "handle"))
    return list(ratings.values_list(*sides, "response__pair_gold", "values", "orders"))


def test_an_archive_restores_the_same_study_and_deleting_leaves_the_other(arena, tmp_path):
    make_round(arena, coders=1)
    with (path := tmp_path / "arena.adjudica").open("wb") as file:
        digest = write_archive(arena, file)
    copy, before = restore_archive(path, "copy").study, describe(arena)
    delete_study(arena, "arena")
    assert (hash_study(copy), describe(copy), Response.everything.count()) == (digest, before, 11)
    Rating.objects.filter(orders__has_key="BA", rater__name="ana").update(orders=given(AB="B"))
    assert hash_study(copy) != digest


def test_the_next_steps_lead_from_importing_to_pairing_and_on(db, run):
    study = make_pair_study()

    def follow():
        return [step.command for step in measure_status(Ledger(study)).steps]

    assert follow() == ["adjudica import arena FILE"]
    make_responses(study, gold=None)
    assert "a second system" in run("status", "arena")
    make_responses(study, systems=["beta"], gold=None)
    assert follow() == ["adjudica pair arena --per-item 3"]
    run(*follow()[0].split()[1:])
    assert [command.split()[1] for command in follow()] == ["map", "sample"]
    make_response(study, "i0", "gamma")
    assert follow()[0] == "adjudica pair arena --baseline gamma"
    assert "Items 3, systems 3, responses 7, pairs 3." in run("status", "arena")
    for pair in study.responses.exclude(side_a=None):
        rate(pair, "ana", "A")
    assert [command.split()[1] for command in follow()] == ["pair", "results", "report", "export"]


def test_pairs_are_found_by_either_side_and_verdicts_name_the_winner(arena, lead, client):
    def find(**asked):
        return [row[0].system for row in client.get("/studies/arena/responses/", asked).context["rows"]]

    assert find(system="gamma") == ["gamma vs alpha", "beta vs gamma"]
    assert find(text="claude") == ["alpha vs beta", "gamma vs alpha"]
    assert find(state="no_response") == ["alpha vs beta"]
    make_response(arena, "i9")
    listed = client.get("/studies/arena/responses/")
    assert [(gold, finals[0]["label"]) for *_, gold, finals in listed.context["rows"]] == [
        ("beta wins", "beta wins"),
        ("gamma wins or Tie", "gamma wins"),
        ("", "alpha wins by forfeit"),
        ("", ""),
    ]
    assert "1 response is in no pair yet" in listed.text
    page = client.get(f"/studies/arena/responses/{listed.context['rows'][0][2]}/")
    ana, gpt = page.context["history"]
    assert (ana.what, ana.marks[-1], gpt.what) == ("beta wins", "saw beta first", "Tie")
    assert gpt.orders == ["With alpha first: alpha wins", "With beta first: beta wins"]
    assert page.text.index("A · alpha") < page.text.index("Rest.") < page.text.index("B · beta")
    assert page.context["masked"] == ["Claude"]
    masked = client.get("/studies/arena/setup/masking/found/")
    assert [each.system for each in masked.context["page"]] == ["alpha"]
    assert "/studies/arena/responses/?system=alpha&amp;text=i1" in masked.text


def test_the_api_gives_sides_and_orders(lead):
    api = api_client(lead)
    pairs = api.get("/api/v1/studies/arena/responses/", {"system": "gamma"}).json()["results"]
    assert [(side["system"], side["response"]) for side in pairs[1]["sides"]] == [("beta", "Walk."), ("gamma", "Run.")]
    assert (pairs[0]["gold"], pairs[0]["final"]) == (["A", "tie"], {"preference": "A"})
    ratings = api.get("/api/v1/studies/arena/ratings/", {"system": "beta", "rater": "gpt"}).json()["results"]
    assert [(each["systems"], each["orders"]) for each in ratings] == [
        (["alpha", "beta"], given(AB="A", BA="B")),
        (["beta", "gamma"], given(BA="B")),
    ]
    status = api.get("/api/v1/studies/arena/").json()["status"]
    assert (status["responses"], status["pairs"], status["systems"]) == (7, 4, 3)


def test_what_has_no_meaning_for_pairs_is_refused(lead, client, run):
    for command, words in (("mix", "Pairs have no mix of labels"), ("cases", "pairs have none")):
        with pytest.raises(CommandError, match=words):
            run(command, "arena")
        page = client.get(f"/studies/arena/results/{command}/")
        assert (page.status_code, words in page.text) == (400, True)
    assert "submission" not in client.get("/studies/arena/export/").text.lower()


def test_the_form_makes_and_edits_a_codebook_of_pairs(db, client):
    client.force_login(make_operator("op"), "annotation.accounts.sessions.PasswordBackend")
    page = client.post("/new-study/", {"name": "own", "codebook": "(pair)"}, follow=True)
    draft, study = page.context["draft"], Study.objects.get()
    assert "Pass rates" not in page.text
    form = {"view": "form", "action": "review", "source": draft.source, "stamp": 1, **draft.own}
    for index, field in enumerate(draft.fields):
        form |= {f"f{index}-{name}": value for name, value in field.own.items()}
        form |= {f"f{index}-l{n}-{name}": value for n, row in enumerate(field.labels) for name, value in row.items()}

    def review(**typed):
        return client.post("/studies/own/setup/codebook/edit/", form | typed)

    assert review(instructions="Choose.").context["revision"].changes == ["Reworded the instructions."]
    added = review(**{"f1-key": "clearer"}).context["revision"].codebook
    assert (added.subject, added.field("clearer").codes) == ("pair", ("A", "tie", "B"))
    assert "the sides of a pair are shuffled" in review(**{"f0-l0-code": "left"}).text
    make_pair(study)
    with pytest.raises(Refusal, match="between coding pairs and responses"):
        check_revision(study, CODEBOOK)
