import asyncio
import subprocess
import sys

import pandas as pd
import pytest

import adjudica
from adjudica.demo import load_demo
from tests.product import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")
MAPPER = "simulated_mapper"


def values(frame, statistic, columns=("value", "low", "high")):
    return frame[frame.statistic == statistic][list(columns)].to_numpy().ravel().tolist()


@pytest.mark.thorough
def test_frames_need_no_django():
    script = (
        "import sys, pandas, adjudica;"
        "frame = pandas.DataFrame({'gold': ['Ask', '1B'], 'm': ['0A', 'Ask']});"
        "rows = adjudica.score(frame, 'm', codebook='care-bench');"
        "print(rows.value[0], 'django' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT).stdout == "0.5 False\n"
    )


def test_a_studys_table_gives_the_studys_figures_even_from_an_event_loop(transactional_db):
    load_demo()

    async def cell():
        study = adjudica.open_study("demo")
        return study, study.wide()

    study, wide = asyncio.run(cell())
    assert len(wide) == len(study.responses()) == 3 * len(study.items())
    assert set(study.ratings().rater) == set(study.long().rater) - {"final"} and study.decisions().reason.all()
    assert values(adjudica.score(wide, MAPPER, codebook="care-bench"), "macro_f1") == values(
        study.score(MAPPER), "macro_f1"
    )
    raters = ["sim_coder_1", "sim_coder_2"]
    assert values(adjudica.agreement(wide, raters, codebook="care-bench"), "alpha") == values(
        study.agreement(raters), "alpha"
    )
    corrected = adjudica.corrected_score(
        wide.assign(right=wide.gold == wide[MAPPER]), MAPPER, codebook="care-bench", strata=["gold", "right"]
    )
    assert values(corrected, "accuracy") == pytest.approx(values(study.score(MAPPER, corrected=True), "accuracy"))
    with pytest.raises(adjudica.Refusal, match="no rater 'nobody'"):
        study.audit("nobody")


def test_off_list_labels_and_numbers():
    frame = pd.DataFrame({"a": [1, 0, 1, None], "b": ["1", "0", "sorry", "1"]})
    with pytest.raises(adjudica.Refusal, match="'b', 'sorry' is not a label"):
        adjudica.agreement(frame, ["a", "b"], codebook=[0, 1])
    with pytest.warns(adjudica.AdjudicaWarning, match="left out as failures: 1"):
        rows = adjudica.agreement(frame, ["a", "b"], codebook=[0, 1], mappers=["b"])
    assert values(rows, "agreement", ("value", "n")) == [1, 2]
    with pytest.raises(adjudica.Refusal, match="no column named 'gold'"):
        adjudica.score(frame, "a", codebook=[0, 1])
