import json
from functools import partial
from xml.etree.ElementTree import parse

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from scoring.stats.bootstrap import Design
from scoring.stats.correction import CodedSample, Options, estimate_corrected
from scoring.stats.estimation import Observations, estimate
from scoring.stats.mix import compare_medians, label_share, measure_overlap
from tests.builders import make_member, make_response, make_round, rate, sign_in

REFERENCE = '{"urgency": {"home": 0.5, "visit": 0.25, "Emergency": 0.25}}'
PAGE = "/studies/trial/results/mix/?by=site"


@pytest.fixture
def mix(run, study, tmp_path):
    """The mapper says `home` for all 8 items of one site, and for 2 of the other's 4."""
    for n, code in enumerate(["home"] * 10 + ["now"] * 2):
        attributes = {"site": "a<b>", "big": "yes"} if n < 8 else {"site": "z", "big": "no"}
        rate(make_response(study, f"i{n}", attributes=attributes | {"odd": str(n % 2)}), "gpt", code, "mapper")

    def mix(*options, labels="gpt", reference=REFERENCE):
        (tmp_path / "r.json").write_text(reference)
        output = run(
            "mix", "trial", "--labels", labels, "--by", "site", "--reference", tmp_path / "r.json", "--json", *options
        )
        results = json.loads(output)
        rows = {(row["statistic"], row["group"]): row for row in results["rows"]}
        assert len(rows) == len(results["rows"])
        return rows, " ".join(results["warnings"])

    return mix


def code_round(round, codes):
    for pick, code in zip(round.picks.order_by("response_id"), codes, strict=False):
        rate(pick.response, "ana", code, round=round)


def test_shares_overlaps_and_sets(mix, tmp_path):
    rows, warnings = mix("--compare", "big", "--plot", tmp_path / "p.svg")
    assert [rows["overlap", group]["value"] for group in ("a<b>", "z", None)] == pytest.approx([0.5, 0.75, 2 / 3])
    assert [rows[f"overlap_{part}", None]["value"] for part in ("q1", "median", "q3")] == [0.5625, 0.625, 0.6875]
    assert (rows["overlap_difference", "big"]["value"], rows["overlap_difference", "big"]["low"]) == (-0.25, None)
    assert rows["share:home", "a<b>"]["low"] == pytest.approx(0.025 ** (1 / 8))
    assert "not corrected" in warnings
    assert "a<b>" in list(parse(tmp_path / "p.svg").getroot().itertext())


def test_a_finished_round_corrects_the_groups_that_it_reached(mix, study):
    round = make_round(study, coders=1, size=4, where={"site": "a<b>"}, seed=1)
    assert "still due on 4 responses" in mix()[1]
    code_round(round, ["home", "home", "home", "visit"])
    rows, warnings = mix()
    # One error in 4 sampled stands for 2 of the 8.
    assert [rows[name, "a<b>"]["value"] for name in ("share:visit", "overlap", "overlap_mapper")] == [0.25, 0.75, 0.5]
    assert (rows["overlap", "z"]["value"], rows["overlap_mapper", "z"]["value"]) == (None, 0.75)
    assert "Top up" in rows["overlap", "z"]["reason"]
    assert "Not corrected: all responses, z" in warnings
    assert (rows["overlap_median", None]["value"], rows["overlap_median_mapper", None]["value"]) == (None, 0.625)


def test_peoples_sample_is_weighted(mix, study):
    code_round(make_round(study, "one", coders=1, size=2, where={"site": "a<b>"}), ["home"] * 2)
    code_round(make_round(study, "two", coders=1, size=2, where={"site": "z"}), ["now"] * 2)
    assert mix(labels="final")[0]["share:now", None]["value"] == pytest.approx(4 / 12)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("reference", "options", "cause"),
    [
        ("[]", [], "not a reference mix"),
        ('{"home": 0.5, "home": 0.5}', [], "appears twice"),
        ('{"home": 0.5, "Self-care": 0.5}', [], "gives 'home' twice"),
        ('{"urgency": {"hom": 1}}', [], "not a label"),
        ('{"urgency": {"home": 0.9}}', [], "add up to 0.9"),
        ('{"urgency": {"home": NaN}}', [], "from 0 to 1"),
        ('{"tone": {"calm": 1}}', [], "no shares for 'urgency'"),
        (REFERENCE, ["--compare", "odd"], "whole groups"),
        (REFERENCE, ["--compare", "site"], "not a yes-or-no"),
        (REFERENCE, ["--labels", "final"], "no labels of urgency from final.*gpt"),
    ],
)
def test_refusals(mix, reference, options, cause):
    with pytest.raises(CommandError, match=cause):
        mix(*options, reference=reference)


@pytest.mark.thorough
def test_the_page_takes_a_reference(mix, study, client):
    assert sign_in(client, make_member(study, "ana")).get(PAGE).status_code in (403, 404)
    sign_in(client, make_member(study, "lea", "lead"))
    assert "cannot be read" in client.post(PAGE, {"reference": SimpleUploadedFile("r.json", b"{")}, follow=True).text
    page = client.post(PAGE, {"reference": SimpleUploadedFile("r.json", REFERENCE.encode())}, follow=True).text
    assert "62.5%" in page
    assert "a<b>" not in page
    assert "r.json" not in client.post(PAGE, {"remove": ""}, follow=True).text


def test_groups_in_both_sets_are_resampled_together():
    first = np.ones(40, bool)
    difference = compare_medians(np.linspace(0, 1, 40), first, np.arange(40) > 0, Design())
    assert -0.1 < difference.low < difference.value < difference.high < 0.1


@pytest.mark.thorough
@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize("truth", [[0.4, 0.2, 0.2, 0.1, 0.1], [0.1, 0.6, 0.2, 0.05, 0.05], [0.91, 0, 0, 0, 0.09]])
def test_overlap_intervals_cover(truth, corrected):
    reference, rng, covered = np.array([0.4, 0.2, 0.2, 0.1, 0.1, 0]), np.random.default_rng(0), 0
    for _ in range(100):
        final = rng.choice(5, 200, p=truth)
        if corrected:
            mapper, sampled = np.where(rng.random(200) < 0.15, 1, final), np.where(np.arange(200) < 60, final, -1)
            sample = CodedSample(Options.of_labels(5), 0, mapper, sampled, 0, np.arange(200))
            estimator = partial(estimate_corrected, sample=sample)
        else:
            estimator = partial(estimate, observations=Observations(final, design=Design(resamples=400)))
        overlap = measure_overlap(estimator([label_share([label]) for label in range(6)]), estimator, reference)
        covered += overlap.low <= np.minimum(truth, reference[:5]).sum() <= overlap.high + 1e-9
    assert covered >= 92
