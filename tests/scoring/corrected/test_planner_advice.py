from dataclasses import replace

import pytest

from annotation.labels import Ledger
from scoring.analyses.plan import plan_coding
from scoring.analyses.scope import Scope
from tests.scoring.corrected.studies import Known


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("confirm", "people", "words"),
    [
        (950, 2000, "confirming takes slightly fewer ratings and decisions (950 against 1,000), but a forecast"),
        (980, 920, "people alone takes slightly fewer ratings and decisions (920 against 1,000), but a forecast"),
        (1100, 2000, "confirming would save nothing."),
    ],
)
def test_advice_that_passes_over_a_cheaper_design_says_why(db, confirm, people, words):
    known = Known(300, systems=["alpha"])
    round = known.draw(coders=2, per_system=40)
    for coder in ("ann", "bob"):
        known.code(round, coder)
    ledger, work = Ledger(known.study), {"double": 1000, "overlap": 700, "confirm": confirm, "people": people}
    plan = plan_coding(Scope(ledger), ledger.mappers[0], "6")
    costings = [
        each._replace(whole=replace(each.whole, ratings=work[each.design.key], decisions=0), short=[])
        for each in plan.costings
    ]
    plan = replace(plan, costings=costings)
    assert plan.advised.design.key == "double" and words in plan.advice
