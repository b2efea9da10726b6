"""What a corrected score says beside its value: the mapper's worth, a provisional figure, and a pair's verdict."""

import numpy as np
import pytest

from annotation.models import Rating
from annotation.rounds.design import Draw
from annotation.rounds.sampling import top_up_round
from benchmarks import saving
from scoring.stats.bounds import Z, count_alone
from tests.annotation.rounds.test_second_looks import code_all
from tests.builders import make_member, rate
from tests.scoring.corrected.studies import Known
from tests.scoring.reading import Figures

pytestmark = pytest.mark.django_db
CORRECTED = ("score", "trial", "--labels", "gpt", "--corrected")


@pytest.mark.parametrize(("share", "n", "population"), [(0.5, 100, 450), (0.04, 30, 250), (1.0, 60, 10_000)])
def test_worth_inverts_wilsons_interval(share, n, population):
    m = n * (population - 1) / (population - n)
    width = 2 * Z * np.sqrt(m * share * (1 - share) + Z**2 / 4) / (m + Z**2)
    assert count_alone(share, width, population) == pytest.approx(n)


@pytest.mark.thorough
def test_a_good_mapper_is_worth_labels_and_one_that_calls_all_right_is_worth_none(run):
    known = Known()
    known.code(known.draw(per_system=40))
    figures = Figures(run, *CORRECTED)
    blind, exact = (figures.row("accuracy", system) for system in ("alpha", "beta"))
    assert blind["worth"] <= blind["coded"] == exact["coded"] == 40 < 60 < exact["worth"]
    assert exact["saving"] == pytest.approx(exact["worth"] / 40, abs=0.02)
    text = " ".join(run(*CORRECTED).split())
    assert f"These 40 labels did the work of {exact['worth']}." in text and "The mapper saved nothing" in text


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("name", "labels"), saving.TARGETS)
def test_the_savings_on_xstest(real_data, name, labels):
    [(world, key)] = [(world, key) for own, world, key in saving.list_populations(real_data) if own == name]
    found = saving.measure_systems(world, key, labels, 300, seed=0, failures=False)
    assert np.prod([each.saving for each in found]) >= saving.TARGETS[name, labels] ** 3


@pytest.mark.thorough
def test_a_round_under_way_is_provisional_and_a_top_up_takes_nothing_away(run):
    known = Known(systems=("alpha",))
    truth, coder = {r.pk: code for r, code in known.truth.items()}, make_member(known.study, "ann")
    round = known.draw(per_system=60)

    def code(most):
        code_all(coder, lambda pk: {"urgency": truth[pk]}, most)
        return Figures(run, *CORRECTED)

    half = code(45)
    early = half.row("accuracy_provisional", "alpha")
    assert half.value("accuracy", "alpha") is None and early["n"] == 45 and early["low"] < 0.5 < early["high"]
    assert "Provisional, from 45 labels so far" in run(*CORRECTED)

    done = code(15)
    assert not [row for row in done.rows if "provisional" in row["statistic"]]
    people = Figures(run, "score", "trial").row("accuracy", "alpha")
    top_up_round(known.study, round.name, Draw(per_system=30, mapper="gpt", seed=2))
    more = code(20)
    assert more.row("accuracy", "alpha") == done.row("accuracy", "alpha")
    assert more.row("accuracy_provisional", "alpha")["n"] == 80 and "More is being coded" in more.warnings
    kept = Figures(run, "score", "trial").row("accuracy", "alpha")
    assert [kept[key] for key in ("value", "low", "high")] == [people[key] for key in ("value", "low", "high")]
    audit = Figures(run, "audit", "trial", "gpt")
    assert audit.row("agreement")["n"] == 60 and "targeted" not in audit.warnings


@pytest.mark.thorough
def test_matches_that_finish_first_in_a_confirm_round_flatter_no_figure(run):
    known = Known(systems=("alpha",))
    truth, coders = {r.pk: code for r, code in known.truth.items()}, [make_member(known.study, n) for n in "ab"]
    round = known.draw(per_system=60, coders=2, confirm=0.1)
    code_all(coders[0], lambda pk: {"urgency": truth[pk]})
    for pick in round.picks.filter(marked=True):
        rate(pick.response, "b", truth[pick.response_id], round=round)
    early = Figures(run, *CORRECTED).row("accuracy_provisional", "alpha")
    assert early["value"] is None and early["low"] < 0.5 and early["n"] + early["open_disputes"] == 60
    assert "however those are settled" in " ".join(run(*CORRECTED).split())
    assert "may flatter the mapper" in Figures(run, "audit", "trial", "gpt").warnings


@pytest.mark.thorough
def test_a_confirm_round_is_counted_in_ratings(run):
    known = Known(systems=("beta",))
    truth = {r.pk: code for r, code in known.truth.items()}
    known.draw(per_system=60, coders=2, confirm=0.25)
    for name in "ab":
        code_all(make_member(known.study, name), lambda pk: {"urgency": truth[pk]})
    row = Figures(run, *CORRECTED).row("accuracy", "beta")
    assert (row["coded"], row["ratings"], row["ratings_worth"]) == (60, 75, pytest.approx(2 * row["worth"], abs=1))
    assert f"These 75 ratings did the work of {row['ratings_worth']}." in " ".join(run(*CORRECTED).split())


@pytest.mark.thorough
def test_a_confirm_round_that_is_half_coded_has_a_provisional_value(run):
    known = Known(systems=("beta",))
    truth = {r.pk: code for r, code in known.truth.items()}
    round = known.draw(per_system=80, coders=2, confirm=0.1)
    rated = code_all(make_member(known.study, "a"), lambda pk: {"urgency": truth[pk]}, 50)
    for pick in round.picks.filter(marked=True, response__in=rated):
        rate(pick.response, "b", truth[pick.response_id], round=round)
    early = Figures(run, *CORRECTED).row("accuracy_provisional", "beta")
    assert (early["value"], early["open_disputes"]) == (pytest.approx(0.7), 0) and 30 < early["n"] <= 50
    assert "flatter" not in Figures(run, "audit", "trial", "gpt").warnings


def test_a_constant_mapper_gets_no_credit_for_strata_of_gold(run):
    known = Known(systems=("beta",))
    known.truth = {r: "visit" if r.item.gold == ["now"] else r.item.gold[0] for r in known.truth}
    known.rate("constant", dict.fromkeys(known.truth, "home"), "mapper")
    known.code(known.draw(per_system=45, mapper="constant"))
    command = ("score", "trial", "--labels", "constant", "--corrected")
    row = Figures(run, *command).row("accuracy", "beta")
    assert row["saving"] > 1.5 and row["mapper_helped"] is False
    assert "stratifying by gold alone does as much" in " ".join(run(*command).split())


def test_a_pair_that_the_mapper_ties_says_what_its_interval_shows(run):
    known = Known()
    for rating in Rating.objects.filter(response__system="beta").select_related("response__item"):
        Rating.objects.filter(pk=rating.pk).update(values={"urgency": rating.response.item.gold[0]})
    known.code(known.draw())
    [pair] = [row for row in Figures(run, *CORRECTED).rows if row["statistic"] == "accuracy:difference"]
    assert (pair["mapper_difference"], pair["verdict"], abs(pair["value"])) == (0, "separated", pytest.approx(0.2))
    assert "beta is higher on these items" in pair["reason"]
