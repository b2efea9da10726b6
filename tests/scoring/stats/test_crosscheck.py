"""Our figures against scikit-learn and krippendorff, on seeded random tables."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from scoring.stats import scores
from scoring.stats.agreement import Ratings, measure_agreement
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import check_agreement, check_score
from tests.scoring.stats.samples import (
    accept,
    against_gold,
    draw_noisy,
    draw_ratings,
    measure_scores,
    quadratic,
    score_labels,
)


def draw_design(seed, n):
    return Design(weights=np.random.default_rng(seed).choice([1, 2.7, 9.1], n) if seed % 3 == 0 else None, resamples=0)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("raters", [2, None])
def test_agreement_equals_the_libraries(raters):
    for seed in range(120):
        ratings, k = draw_ratings(seed, raters)
        design = draw_design(seed, len(ratings))
        ours = measure_agreement(ratings, k, design, distances=quadratic(k)).coefficients
        checks = {name: check_agreement(name, Ratings.of(ratings), k, design) for name in ours}
        assert all(check.confirms(ours[name].value) for name, check in checks.items() if check), seed
        assert design.weighted or {name for name in ours if not checks[name]} == {"fleiss_kappa", "ac1", "ac2"}


@pytest.mark.thorough
def test_scores_equal_scikit_learn():
    for seed in range(40):
        ratings, k = draw_ratings(seed, 2)
        scored = against_gold(accept(ratings[:, 0], k), ratings[:, 1], draw_design(seed, len(ratings)))
        metrics = {
            "accuracy": scores.accuracy(),
            "f1": scores.macro_f1(k),
            "rate": scores.rate("rate", "Rate", [([0, 1], [0, k])]),
        }
        metrics |= score_labels(k)
        for key, ours in measure_scores(scored, metrics).items():
            label = key[1] if isinstance(key, tuple) else None
            assert check_score(metrics[key], scored, k, label).confirms(ours.value), seed


def test_label_kappa_is_kappa_against_the_rest():
    _, ratings = draw_noisy(1)
    ours = [kappa.value for kappa in measure_agreement(ratings, 3).label_kappa]
    assert ours == pytest.approx([cohen_kappa_score(*(ratings == label).T) for label in range(4)])


@pytest.mark.parametrize("wrong", [0.123, None, float("nan")])
def test_a_wrong_coefficient_is_reported(wrong):
    _, ratings = draw_noisy(2)
    ours = measure_agreement(ratings, 4).coefficients
    check = check_agreement("alpha", Ratings.of(ratings), 4)
    assert (check.confirms(ours["alpha"].value), check.confirms(wrong), check.library) == (True, False, "krippendorff")


def test_a_value_for_an_undefined_rate_is_reported():
    scored = against_gold(accept([0, 0], 2), [0, 1])
    check = check_score(scores.rate("rate", "Rate", [([1], [0, 2])]), scored, 2)
    assert (check.confirms(0.0), check.confirms(None)) == (False, True)


def test_the_libraries_load_only_to_verify():
    code = (
        "import sys, scoring.stats.crosscheck, scoring.stats.agreement as a; a.measure_agreement([[0, 0], [1, 1]], 2);"
        "print({'django', 'krippendorff', 'pandas', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    root = Path(scores.__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"
