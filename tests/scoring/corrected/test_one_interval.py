"""A figure that two pages give has one value and one interval."""

import pytest

from tests.scoring.corrected.studies import Known
from tests.scoring.reading import Figures

pytestmark = pytest.mark.django_db


def read(run, suffix):
    plain, corrected = Figures(run, "score", "trial"), Figures(run, "score", "trial", "--labels", "gpt", "--corrected")
    for system in ("alpha", "beta"):
        for name in ("accuracy", "macro_f1", "under_triage"):
            own, other = plain.row(name, system), corrected.row(name + suffix, system)
            yield (
                [own[key] for key in ("value", "low", "high")],
                [other[k] for k in ("value", "new_cases_low", "new_cases_high")],
            )


@pytest.mark.sampled(1)
@pytest.mark.parametrize("stratified_by", ["gpt", ""])
def test_people_only_is_the_score_from_final_labels(run, stratified_by):
    known = Known(failures={("beta", number) for number in range(0, 120, 7)})
    known.code(known.draw(per_system=40, mapper=stratified_by))
    known.code(known.draw("failed", failures_of=["gpt"], mapper=""), "bob")
    for plain, people in read(run, "_people"):
        assert people == pytest.approx(plain)


def test_so_is_the_corrected_score_once_all_is_coded(run):
    known = Known()
    known.code(known.draw())
    for plain, corrected in read(run, ""):
        assert corrected == pytest.approx(plain)


def test_a_mapper_beside_another_has_its_own_raw_agreement(run):
    known = Known()
    known.rate("other", known.truth, "mapper")
    known.code(known.draw(per_system=40))
    audit = Figures(run, "audit", "trial", "gpt", "--against", "other")
    for prefix in ("", "weighted:"):
        alone, beside = audit.row(f"{prefix}agreement"), audit.row(f"{prefix}against:mapper")
        assert (beside["low"], beside["high"]) == pytest.approx((alone["low"], alone["high"]))
