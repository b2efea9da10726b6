import re
import shlex

import pytest
from django.core.management import CommandError

from annotation.models import Response, Round
from tests.builders import decide
from tests.scoring.corrected.studies import CODES, Known
from tests.scoring.reading import Figures

pytestmark = pytest.mark.django_db
METRICS = ("accuracy", "macro_f1", "over_triage", "under_triage", "missed")


def correct(run, *options):
    return Figures(run, "score", "trial", "--corrected", "--labels", "gpt", *options)


def follow(run, reason):
    run(*shlex.split(re.search("`adjudica (.*?)`", reason)[1]))


def test_a_favoured_system_is_corrected_and_the_order_reversed(run):
    known = Known(300)
    known.code(known.draw(per_system=150))
    figures = correct(run)
    row = figures.row("accuracy", "alpha")
    assert figures.value("accuracy_mapper", "alpha") == 1
    assert row["new_cases_low"] < row["low"] < 0.5 < row["high"] < row["new_cases_high"] < 0.7
    assert (row["n"], row["total"], row["target"]) == (150, 300, "these_items")
    assert all(figures.value(key + end, "beta") is not None for key in METRICS for end in ("", "_mapper", "_people"))
    pair = figures.row("accuracy:difference", "alpha", group="versus beta")
    assert (pair["verdict"], pair["mapper_difference"]) == ("reversed", pytest.approx(0.3))
    assert figures.value("accuracy:average_correction") == pytest.approx((row["value"] - 1) / 2)
    assert "noisier" not in figures.warnings
    text = run("score", "trial", "--corrected", "--labels", "gpt")
    assert re.search(r"Accuracy +\d\d.\d% +100.0% +\d\d.\d%", text)
    assert re.search(
        r"alpha less beta: -\d+.\d points\n +new cases: .*, beta is higher\n +these items: .*, reversed", text
    )


def test_a_fully_coded_system_is_exact_whatever_the_origin_of_its_labels(run):
    golds = [["home"], ["visit", "now"], ["home", "now"], [], ["now"]]
    known = Known(60, gold=lambda number: golds[number % 5], failures=[("alpha", 0)])
    known.truth[next(iter(known.truth))] = "NO_ANSWER"
    known.rate("ann", {response: code for response, code in known.truth.items() if response.item.gold})
    figures, final = correct(run), Figures(run, "score", "trial")
    for key in METRICS:
        row = figures.row(key, "alpha")
        assert row["low"] == row["high"] == row["value"] == pytest.approx(final.value(key, "alpha"))
        assert figures.value(f"{key}_people", "alpha") == pytest.approx(row["value"])
        assert row["new_cases_low"] < row["new_cases_high"]
        assert row["total"] == 48


def test_labels_of_unknown_origin_give_no_correction_and_the_remedy_works(run):
    known = Known()
    known.rate("ann", dict(list(known.truth.items())[:40]))
    row = correct(run).row("accuracy", "alpha")
    assert row["value"] is row["low"] is None
    assert "unknown origin" in row["reason"]
    follow(run, row["reason"])
    for name in ("ann", "bob"):
        known.code(Round.objects.get(), name)
    assert correct(run).value("accuracy", "alpha") == pytest.approx(0.5, abs=0.05)


def test_targeted_labels_stand_only_for_themselves(run):
    known = Known(systems=["alpha"])
    known.rate("other", known.truth, "mapper")
    known.code(known.draw("errors", mapper="", disagreement_of=["gpt", "other"]))
    known.code(known.draw(per_system=40))
    assert correct(run).value("accuracy", "alpha") == pytest.approx(0.5)


def test_an_unfinished_round_blocks_only_its_system(run):
    known = Known()
    known.code(known.draw(per_system=40), skip=1)
    figures = correct(run)
    assert "still due on 1 response" in figures.row("accuracy", "alpha")["reason"]
    assert figures.value("accuracy", "alpha") is figures.value("accuracy_people", "alpha") is None
    assert figures.value("accuracy", "beta") == pytest.approx(0.7)
    assert figures.row("accuracy:difference", "alpha", group="versus beta")["verdict"] == "undecided"


def test_a_thin_stratum_names_a_top_up_that_mends_it(run):
    known = Known(systems=["beta"])
    known.code(round := known.draw(per_system=40, where={"split": "test"}))
    assert correct(run, "--split", "test").value("accuracy", "beta") == pytest.approx(known.accuracy("beta", "test"))
    reason = correct(run).row("accuracy", "beta")["reason"]
    assert "adjudica sample trial audit --top-up" in reason
    follow(run, reason)
    known.code(round)
    assert correct(run).value("accuracy", "beta") == pytest.approx(0.7)


def test_mapper_failures_must_go_to_people(run):
    known = Known(systems=["beta"], failures=[("beta", number) for number in range(0, 120, 5)])
    known.code(known.draw(per_system=50, mapper=""))
    figures = correct(run)
    assert figures.value("accuracy", "beta") is None
    assert figures.value("accuracy_people", "beta") == pytest.approx(0.7, abs=0.15)
    follow(run, figures.row("accuracy", "beta")["reason"])
    for name in ("ann", "bob"):
        known.code(Round.objects.get(name="failures"), name)
    assert correct(run).value("accuracy", "beta") == pytest.approx(0.7)


def test_failed_generations_count_as_wrong(run):
    known = Known(systems=["beta"])
    Response.objects.filter(item__key__in=["i0", "i1", "i2"]).update(failure="timeout")
    known.code(known.draw(per_system=40))
    row = correct(run).row("accuracy", "beta")
    assert (row["value"], row["n"], row["total"]) == (pytest.approx(81 / 120), 40, 120)


def test_a_split_keeps_the_weights_of_the_whole_sample(run):
    known = Known(systems=["alpha"])
    known.code(round := known.draw(per_system=60))
    wrong = sum(r.item.split == "dev" and known.truth[r] not in r.item.gold for r in known.picks(round))
    assert correct(run, "--split", "dev").value("accuracy", "alpha") == pytest.approx(1 - 2 * wrong / 30)


def test_open_disputes_give_bounds_that_hold_the_adjudicated_figure(run):
    known = Known(systems=["beta"])
    round = known.draw(per_system=40, coders=2)
    known.code(round)
    known.code(round, "bob", skip=4)
    disputed = known.picks(round)[:4]
    known.rate("bob", {r: CODES[(CODES.index(known.truth[r]) + 1) % 3] for r in disputed}, round=round)
    before = correct(run)
    assert "4 open disputes" in before.warnings
    for response in disputed:
        decide(response, known.truth[response])
    after = correct(run)
    for key in (*METRICS, "accuracy_people"):
        ends = ("worst", "best") if key.startswith(("accuracy", "macro")) else ("lowest", "highest")
        low, high = (before.value(f"{key}:{end}", "beta") for end in ends)
        assert before.value(key, "beta") is None
        assert low - 1e-9 <= after.value(key, "beta") <= high + 1e-9
    assert before.value("accuracy:best", "beta") - before.value("accuracy:worst", "beta") == pytest.approx(
        0.1, abs=0.01
    )


def test_few_labels_lead_with_the_average_correction(run):
    known = Known()
    known.code(known.draw(per_system=20))
    figures = correct(run)
    assert figures.rows[0]["statistic"] == "accuracy:average_correction"
    assert "alpha has 20" in figures.warnings
    text = run("score", "trial", "--corrected", "--labels", "gpt")
    assert text.index("average correction") < text.index("Mapper only")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "one mapper"),
        (["--labels", "final,gpt"], "one mapper"),
        (["--labels", "ann"], "is a coder"),
        (["--labels", "gpt", "--by", "half"], "does not go with --by. Correct one group at a time"),
        (["--labels", "gpt", "--differences"], "gives the paired differences already"),
    ],
)
def test_refusals(run, coded, options, message):
    with pytest.raises(CommandError, match=message):
        run("score", "trial", "--corrected", *options)
