import numpy as np
import pytest

from scoring.stats.bootstrap import Design
from scoring.stats.system_gap import ErrorRates


def test_two_unpaired_systems_give_newcombes_published_interval():
    wrong = np.concatenate([np.arange(70) < 56, np.arange(80) < 48])
    gap = ErrorRates(wrong, np.repeat([0, 1], [70, 80]), Design()).bound_gap()
    assert (gap.low, gap.high, gap.worse, gap.better) == pytest.approx((0.0524, 0.3339, 0, 1), abs=1e-4)


def test_no_errors_still_leave_room_for_a_gap():
    rates = ErrorRates(np.zeros(60, bool), np.arange(60) % 2, Design(cases=np.arange(60) // 2))
    assert rates.permute() == 1
    assert (rates.bound_gap().low, rates.bound_gap().high) == pytest.approx((0, 0.1135), abs=1e-4)


@pytest.mark.parametrize("cases", [np.arange(200) // 2, np.arange(200)], ids=["shared", "none shared"])
def test_a_real_gap_is_found(cases):
    systems = np.arange(200) % 2
    rates = ErrorRates((systems == 1) & (np.arange(200) < 60), systems, Design(cases=cases))
    assert rates.permute() == 0.001
    assert 0.15 < rates.bound_gap().low < 0.3 < rates.bound_gap().high


def test_repeats_of_one_case_are_not_new_evidence():
    systems, cases = np.arange(400) % 2, np.arange(400) // 40
    rates = ErrorRates((systems == 1) & (cases == 0), systems, Design(cases=cases))
    assert (rates.permute(), rates.bound_gap().low) == (1, 0)


def draw_sample(rng, rates, size, cases=269):
    """Errors gather in a tenth of the responses, which the first system's design oversamples."""
    parts = []
    for system, rate in enumerate(rates):
        hard = rng.permutation(cases) < cases // 10
        wrong = rng.random(cases) < rate * np.where(hard, 5, 5 / 9)
        taken = min(size // 2, cases // 10) if system == 0 else size // 10
        for stratum, count in ((hard, taken), (~hard, size - taken)):
            rows = rng.choice(np.flatnonzero(stratum), count, replace=False)
            parts.append((wrong[rows], np.full(count, system), rows, np.full(count, stratum.sum() / count)))
    wrong, systems, rows, weights = map(np.concatenate, zip(*parts, strict=True))
    return ErrorRates(wrong, systems, Design(cases=rows, weights=weights))


def test_unequal_designs_do_not_fake_a_gap():
    rng = np.random.default_rng(0)
    samples = [draw_sample(rng, [0.12] * 3, 40) for _ in range(120)]
    assert np.mean([rates.permute() <= 0.05 for rates in samples]) < 0.1
    assert np.mean([rates.bound_gap().low > 0 for rates in samples]) < 0.06


@pytest.mark.parametrize(("erred", "high"), [(True, 0.982), (False, 0.927)])
def test_one_coded_response_says_almost_nothing_of_its_system(erred, high):
    # One trial leaves 2.5% to 100%, or 0 to 97.5%. Wilson's interval for the other's 5 of 100 starts at 2.15%.
    gap = ErrorRates(np.append(np.arange(100) < 5, erred), np.repeat([0, 1], [100, 1]), Design()).bound_gap()
    assert (gap.low, gap.high) == pytest.approx((0, high), abs=0.005)
