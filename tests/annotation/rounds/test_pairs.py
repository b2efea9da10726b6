"""Rounds of pairs, where all systems share one sample."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from django.core.management import CommandError

from annotation.codebook.pairs import name_pair
from annotation.labels import Ledger
from annotation.models import Import, Item, Rater, Rating, Response
from annotation.rounds.design import Draw
from annotation.rounds.mapper_strata import name_pair_strata, stratify_pairs
from annotation.rounds.sampling import record_external_sample, top_up_round
from annotation.rounds.weights import read_sample
from tests.builders import api_client, make_member, make_pair_study, make_round, rate, sign_in

EVERY = list(combinations("abcd", 2))
BASELINE = [("a", other) for other in "bcd"]


def add_pairs(study, matchups=EVERY, items=48, backwards=False, condition=""):
    """Sides alternate by item, and the judge gives each match-up every verdict on either side."""
    numbers = range(items)[:: -1 if backwards else 1]
    Item.objects.bulk_create(
        (Item(study=study, key=f"i{n}", turns=[{"role": "user", "text": "?"}], gold=[]) for n in numbers),
        ignore_conflicts=True,
    )
    rows, shared = {int(item.key[1:]): item for item in study.items.all()}, {"study": study, "condition": condition}
    systems = sorted({system for couple in matchups for system in couple}, reverse=backwards)
    Response.objects.bulk_create(
        (Response(item=rows[n], system=system, text="Yes.", **shared) for n in numbers for system in systems),
        ignore_conflicts=True,
    )
    sides = {(each.item_id, each.system): each for each in Response.objects.filter(**shared)}
    keys = [(n, *couple[:: 1 if n % 2 else -1]) for n in numbers for couple in matchups[:: -1 if backwards else 1]]
    pairs = Response.objects.bulk_create(
        Response(
            item=rows[n],
            system=name_pair(a, b),
            side_a=sides[rows[n].pk, a],
            side_b=sides[rows[n].pk, b],
            pair_gold=["AB"[n % 5 % 2]],
            **shared,
        )
        for n, a, b in keys
    )
    judge, version = Rater.objects.get_or_create(study=study, name="judge", kind="mapper")[0], study.version
    Rating.objects.bulk_create(
        Rating(response=pair, rater=judge, version=version, values={"preference": ("A", "tie", "B")[n % 3]})
        for pair, (n, *_) in zip(pairs, keys, strict=True)
    )
    return study


@pytest.fixture
def study(db):
    return add_pairs(make_pair_study())


def list_strata(round):
    return {each.name: (each.drawn, each.size) for each in round.strata.filter(draw=len(round.draws))}


def read_design(study):
    ledger = Ledger(study)
    return read_sample(ledger, ledger.codebook.primary, every_wave=True)


def count_systems(round):
    return Counter(
        system
        for each in round.picks.values_list("response__side_a__system", "response__side_b__system")
        for system in each
    )


def test_a_match_up_s_verdict_is_in_terms_of_its_systems():
    systems, verdicts = np.array([[0, 1], [1, 0], [1, 0], [0, 1], [2, 0]]), np.array([0, 2, 0, 3, 0])
    strata = stratify_pairs(systems, verdicts)
    numbers, names = name_pair_strata(strata.choose(10), systems, "xyz")
    said = ["x vs y · mapper says x wins"] * 2 + ["x vs y · mapper says y wins", "x vs y · mapper says tie"]
    assert [names[number] for number in numbers] == [*said, "x vs z · mapper says z wins"]
    assert strata.choose(9).tolist() == [0, 2, 0, 1, 0]


def test_match_ups_are_strata_once_their_minimums_take_half_the_sample_and_gold_never_is(study):
    small = make_round(study, "small", size=71, mapper="judge", tuning=True)
    assert list_strata(small) == {
        "mapper says side A wins": (24, 96),
        "mapper says side B wins": (24, 96),
        "mapper says tie": (23, 96),
    }
    large = list_strata(make_round(study, "large", size=72, mapper="judge", tuning=True))
    assert (len(large), set(large.values())) == (18, {(4, 16)})
    assert "b vs d · mapper says d wins" in large


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("first", "then", "strata"),
    [
        ({"size": 72, "mapper": "judge"}, 1, 18),
        ({"size": 6, "mapper": "judge"}, 1, 3),
        ({"size": 6, "mapper": "judge"}, 100, 3),
        ({"size": 6, "mapper": "judge"}, 140, 30),
        ({"size": 30}, 60, 18),
        ({"size": 12, "by": ["system"]}, 30, 18),
        ({"size": 36, "mapper": "judge", "where": {"system": "a"}}, 6, 12),
    ],
)
def test_a_top_up_leaves_no_thin_stratum_whichever_way_the_first_draw_went(study, first, then, strata):
    make_round(study, seed=1, **first)
    round = top_up_round(study, "main", Draw(size=then, mapper="judge", seed=2))
    sample = read_design(study)
    assert round.picks.count() == first["size"] + then
    assert not sample.thin.any()
    assert len(set(sample.strata.codes)) == strata
    assert sample.weights.sum() == pytest.approx(288)


def test_a_second_round_does_not_cross_the_first_thinly(study):
    make_round(study, "first", size=72, mapper="judge", seed=1)
    make_round(study, "second", size=10, mapper="judge", seed=2)
    sample = read_design(study)
    assert (sample.drawn.sum(), sample.thin.sum(), len(set(sample.strata.codes))) == (82, 0, 18)


@pytest.mark.parametrize(("matchups", "size"), [(EVERY, 72), (BASELINE, 108)])
def test_per_system_puts_each_system_in_about_that_many_pairs(db, run, matchups, size):
    study = add_pairs(make_pair_study(), matchups)
    output = run("sample", "arena", "main", "--per-system", 36, "--mapper", "judge", "--seed", 1)
    assert f"Drew {size} pairs" in output
    assert count_systems(study.rounds.get()) == {"a": 36 if size == 72 else 108, "b": 36, "c": 36, "d": 36}
    assert ("is in 36 of the pairs" if size == 72 else "is in 36 (b) to 108 (a) of the pairs") in output


def test_per_system_is_for_each_condition_and_where_system_is_either_side(study):
    add_pairs(study, BASELINE, condition="terse")
    assert list_strata(make_round(study, per_system=9)) == {"all responses": (18, 288), "terse": (27, 144)}
    own = make_round(study, "own", per_system=20, where={"system": "a", "condition": "terse"})
    assert count_systems(own)["a"] == own.picks.count() == 20
    assert list_strata(make_round(study, "by", size=6, by=["system"], where={"system": "d", "condition": ""})) == {
        f"{other} vs d": (2, 48) for other in "abc"
    }


@pytest.mark.thorough
def test_a_seed_gives_one_sample_whatever_the_import_order(study):
    other = add_pairs(make_pair_study("other"), backwards=True)
    for name, size in (("small", 20), ("large", 150)):
        rounds = [make_round(each, name, size=size, mapper="judge", confirm=0.25, seed=3) for each in (study, other)]
        first, second = (set(r.picks.values_list("response__item__key", "response__system", "marked")) for r in rounds)
        assert first == second
        assert len(first) == size


def test_failures_targets_practice_and_declared_samples_are_of_pairs(study):
    pairs = list(study.responses.exclude(side_a=None).order_by("id"))
    rate(pairs[0], "judge", None, "mapper")
    Response.objects.filter(pk=pairs[-1].side_a_id).update(failure="timeout")
    source = Import.objects.create(study=study)
    record_external_sample(source, "declared", [pair.pk for pair in pairs[6:30]], ["system"])
    source.published_at = source.created_at
    source.save()
    declared = list_strata(study.rounds.get())
    assert (declared["a vs b"], len(declared)) == ((4, 48), 6)
    assert [pick.response for pick in make_round(study, "failures", failures_of=["judge"]).picks.all()] == pairs[:1]
    assert not make_round(study, "practice", size=5, practice=True).picks.filter(response__side_a=None).exists()
    assert make_round(study, "all", overlap=0.5).picks.count() == 288 - 3


def test_refusals_speak_of_pairs(db, run):
    study = make_pair_study()
    with pytest.raises(CommandError, match=r"no pairs yet.*`adjudica pair "):
        run("sample", "arena", "main", "--all")
    add_pairs(study, items=6)
    with pytest.raises(CommandError, match="asked for 37 pairs and only 36 fit"):
        run("sample", "arena", "main", "--size", 37)
    with pytest.raises(CommandError, match="need at least 6 pairs"):
        run("sample", "arena", "main", "--size", 5, "--mapper", "judge")


@pytest.mark.thorough
def test_the_page_and_the_api_draw_pairs(study, client):
    lead = make_member(study, "lee", "lead")
    assert (
        '<option value="size" selected>This number of pairs' in sign_in(client, lead).get("/studies/arena/rounds/").text
    )
    form = {"name": "main", "use": "coding", "amount": "per_system", "number": 36, "coders": 2, "rule": "unanimity"}
    page = client.post("/studies/arena/rounds/", form | {"mapper": "judge", "preview": "yes"}).text
    assert "would draw 72 pairs and ask for 144 more ratings. Each system is in 36 of the pairs" in page
    page = client.post("/studies/arena/rounds/", form | {"mapper": "judge"}, follow=True).text
    assert "The round is drawn. Each system is in 36" in page
    reply = api_client(lead).post("/api/v1/studies/arena/rounds/", {"name": "more", "size": 9}, format="json")
    assert (reply.status_code, reply.json()["responses"]) == (201, 9)
