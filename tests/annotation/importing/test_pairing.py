from collections import Counter
from itertools import combinations

import pytest
from django.core.management import CommandError

from annotation.errors import Frozen, Refusal
from annotation.importing import pairing
from annotation.importing.pairing import Pairing, pair_responses
from annotation.labels import Ledger
from annotation.lifecycle import set_frozen
from annotation.models import Import, Response
from annotation.models.data import select_subjects
from annotation.studies import excluding_imports
from tests.builders import (
    api_client,
    make_member,
    make_pair,
    make_pair_study,
    make_response,
    make_responses,
    rate,
    sign_in,
)

SYSTEMS = ("alpha", "beta", "gamma", "delta")


@pytest.fixture
def arena(db):
    study = make_pair_study()
    make_responses(study, 3, SYSTEMS, gold=None)
    return study


def list_pairs(study):
    return list(select_subjects(study).order_by("id").values_list("item__key", "side_a__system", "side_b__system"))


def count_meetings(pairs):
    return Counter(frozenset(pair[1:]) for pair in pairs)


def test_each_way_adds_only_what_is_missing_and_can_be_undone(arena, run):
    make_pair(arena, "i0", "beta", "alpha")
    assert "This would make 8 pairs" in run("pair", "arena", "--baseline", "alpha", "--dry-run")
    assert not Import.objects.exists()
    assert "Made 8 pairs, with the seed 4. The study now has 9 in all." in run(
        "pair", "arena", "--baseline=alpha", "--seed=4"
    )
    assert count_meetings(list_pairs(arena)) == {frozenset(("alpha", other)): 3 for other in SYSTEMS[1:]}
    assert "no pair to add" in run("pair", "arena", "--per-item", 3)
    assert "Made 3 pairs" in run("pair", "arena", "--per-item", 4)
    assert "Made 6 pairs" in run("pair", "arena", "--all")
    assert count_meetings(list_pairs(arena)) == dict.fromkeys(map(frozenset, combinations(SYSTEMS, 2)), 3)
    assert all(p.system == f"{p.side_a.system} vs {p.side_b.system}" for p in select_subjects(arena))
    assert "pairs against alpha (seed 4)\n    Pairs: 8 new" in run("undo-import", "arena")
    assert arena.events.filter(action="paired").earliest("id").detail == "pairs against alpha (seed 4): 8 new"
    first, _, last = arena.imports.order_by("id")
    run("undo-import", "arena", last.pk)
    assert (len(list_pairs(arena)), arena.responses.filter(side_a=None).count()) == (12, 12)
    rate(Response.objects.filter(source=first).first(), "ann", "A")
    with pytest.raises(CommandError, match="later work rests on it: 1 rating"):
        run("undo-import", "arena", first.pk)


@pytest.mark.thorough
def test_a_few_an_item_are_balanced_and_follow_the_seed_alone(db):
    keys = [(f"i{item}", f"s{system}") for item in range(21) for system in range(7)]
    made = []
    for name, order, seed in (("one", keys, 1), ("two", keys[::-1], 1), ("three", keys, 2)):
        study = make_pair_study(name)
        for key in order:
            make_response(study, *key)
        pair_responses(study, Pairing(per_item=2, seed=seed))
        made.append(list_pairs(study))
    assert made[0] == made[1] != made[2]
    assert list(count_meetings(made[0]).values()) == [2] * 21
    assert 12 < sum(a < b for _, a, b in made[0]) < 30
    pair_responses(study, Pairing(per_item=5, seed=3))
    assert set(Counter(item for item, *_ in list_pairs(study)).values()) == {5}
    assert set(count_meetings(list_pairs(study)).values()) <= {4, 5, 6}


def test_fewer_pairs_than_matchups_still_give_every_system_its_share(db):
    study = make_pair_study()
    make_responses(study, 5, [f"s{number}" for number in range(10)], gold=None)
    pair_responses(study, Pairing(per_item=2, seed=1))
    assert list(Counter(system for _, *both in list_pairs(study) for system in both).values()) == [2] * 10


def test_sides_share_their_condition_and_repeat(db):
    study = make_pair_study()
    for condition in ("long", "short"):
        for repeat in "12":
            for system in SYSTEMS[:3]:
                attributes = {"topic": "law", "tokens": system}
                make_response(study, system=system, condition=condition, repeat=repeat, attributes=attributes)
    assert pair_responses(study, Pairing(per_item=3, seed=1)).new == 6
    assert list(count_meetings(list_pairs(study)).values()) == [2] * 3
    assert pair_responses(study, Pairing(all=True)).new == 6
    for pair in select_subjects(study):
        assert len({(row.condition, row.repeat) for row in (pair, pair.side_a, pair.side_b)}) == 1
        assert pair.attributes == {"topic": "law"}


def test_it_says_what_it_could_not_pair_and_what_no_one_can_judge(arena):
    make_response(arena, "alone", "beta")
    make_response(arena, "late", "beta")
    make_response(arena, "late", "gamma")
    arena.responses.filter(item__key="i0", system="alpha").update(failure="timeout", text="")
    arena.responses.filter(item__key="i1", system="beta").update(text="")
    notices = pair_responses(arena, Pairing(baseline="alpha")).notices
    assert notices[:2] == [
        "1 response cannot be paired, as no other system answered the item: alone.",
        "2 responses cannot be paired, as alpha did not answer the item: late.",
    ]
    assert notices[2].startswith("In 3 pairs a generation failed.")
    assert notices[3].startswith("In 1 pair a response has no text.")
    assert Ledger(arena).responses.failed.sum() == 3
    notices = pair_responses(arena, Pairing(per_item=2), discreet=True).notices
    assert "alone" not in notices[0]
    assert notices[1].startswith("1 item cannot reach 2 pairs")


def test_refusals_store_nothing(arena, study, monkeypatch):
    lonely = make_pair_study("lonely")

    def refuse(study, words, **options):
        with pytest.raises(Refusal, match=words):
            pair_responses(study, Pairing(**options))

    refuse(study, "codes single responses", all=True)
    refuse(lonely, "no responses yet", all=True)
    make_response(lonely)
    refuse(lonely, "only the responses of alpha", all=True)
    make_response(lonely, "other", "beta")
    refuse(lonely, "No two systems answered the same item", all=True)
    for system in ("beta", "alpha vs beta", "beta vs alpha"):
        make_response(lonely, system=system)
    refuse(lonely, "reads as a pair of others", all=True)
    refuse(arena, "Did you mean 'alpha'", baseline="alpah")
    refuse(arena, "in one way", baseline="alpha", all=True)
    refuse(arena, "A seed is", all=True, seed=-1)
    with excluding_imports(arena):
        refuse(arena, "Another import", all=True)
    monkeypatch.setattr(pairing, "MOST_PAIRS", 17)
    refuse(arena, "would make 18 pairs", all=True)
    refuse(arena, "would make 18 pairs", per_item=10)
    set_frozen(arena, True)
    with pytest.raises(Frozen):
        pair_responses(arena, Pairing(per_item=1))
    assert not Import.objects.exists()


def test_pairs_are_hidden_until_all_are_written_and_an_interruption_leaves_none(arena, monkeypatch):
    def interrupt(*_):
        assert Response.everything.exclude(side_a=None).count() == 18
        raise KeyboardInterrupt

    def watch(*arguments, insert=pairing.insert_rows):
        insert(*arguments)
        assert not list_pairs(arena)

    monkeypatch.setattr(pairing, "insert_rows", watch)
    monkeypatch.setattr(pairing, "log_event", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pair_responses(arena, Pairing(all=True))
    assert (Response.everything.count(), Import.objects.count()) == (12, 0)


def test_the_form_and_the_route(arena, study, client):
    lead, page = make_member(arena, "lee", "lead"), "/studies/arena/import/pairs/"
    sign_in(client, lead)
    assert "Choose the baseline." in client.post(page, {"way": "baseline"}).text
    preview = client.post(page, {"way": "baseline", "baseline": "beta", "per_item": 3, "preview": "on"})
    seed = preview.context["preview"].seed
    assert f"This would make 9 pairs, with the seed {seed}." in preview.text
    assert f'name="seed" value="{seed}"' in preview.text
    assert "Made 6 pairs" in client.post(page, {"way": "per_item", "per_item": 2}, follow=True).text
    api, route = api_client(lead), "/api/v1/studies/arena/pairs/"
    reply = api.post(route, {"all": True, "seed": 7}, format="json")
    made = {"import_id": arena.imports.latest("id").pk, "new": 12, "existing": 6, "seed": 7, "notices": []}
    assert (reply.status_code, reply.json()) == (201, made)
    assert api.post(route, {"all": True}, format="json").status_code == 200
    assert api.post(route, {}, format="json").status_code == 400
    make_member(study, "lee", "lead")
    assert "codes single responses" in client.get("/studies/trial/import/pairs/").text
