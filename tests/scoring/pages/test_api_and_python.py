"""The command, the REST API, a stored study and a data frame give the same figures."""

import json

import pandas as pd
import pytest

import adjudica
from annotation.access import unblind
from tests.builders import api_client, make_member
from tests.scoring.pages.studies import RUBRIC, Judged

pytestmark = pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")
CONDITIONS = ("full", "terse")
RESULTS = "/api/v1/studies/trial/results/"
KINDS = {
    "pass": ("correctness", "pass_rate", 0.75, 0.25),
    "rating": ({"scale": "interval", "labels": [1, 2, 3, 4, 5]}, "mean", 4.25, 0.75),
    "rubric": ("healthbench", "healthbench_score", 0.8125, 0.1875),
    "several": ({"multiple": True, "labels": ["dose", "tone", "fact"]}, "share:dose", 0.25, -0.25),
}
"""The codebook, the statistic, beta's true score under `full`, and how far that is above `terse`."""


def read(rows, statistic, columns=("value", "low", "high")):
    rows = rows[rows.statistic == statistic].astype(object).fillna("")
    return {(row["system"], row["condition"], name): row[name] for _, row in rows.iterrows() for name in columns}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_every_way_in_gives_the_same_scores_and_contrasts(kind, transactional_db, run):
    codebook, statistic, truth, gap = KINDS[kind]
    judged = Judged(kind, CONDITIONS).code(per_system=24)
    unblind(lead := make_member(judged.study, "lee", "lead"))
    field, study = judged.study.codebook.primary.key, adjudica.open_study("trial")
    items = study.items().assign(topic=lambda items: items.attributes.str["topic"])
    frame = study.wide().merge(items[["item", "topic"]], on="item").drop(columns="gold")
    chosen = {"where": {"topic": "a"}, "contrast": ("condition", *CONDITIONS)}
    query = {"field": field, "where": "topic=a", "contrast": "condition=full,terse"}
    words = [f"--{name}={value}" for name, value in query.items()]

    for corrected in (False, True):
        printed = json.loads(run("score", "trial", "--labels=judge", "--json", *words, *["--corrected"] * corrected))
        path, source = ("corrected/", "mapper") if corrected else ("score/", "labels")
        assert api_client(lead).get(RESULTS + path, query | {source: "judge"}).json() == printed
        stored = study.score("judge", corrected=corrected, field=field, **chosen)
        if corrected:
            rows = adjudica.corrected_score(frame, "judge", codebook=codebook, strata=[], **chosen)
        else:
            rows = adjudica.score(frame, "judge", codebook=codebook, **chosen)
        for key in (statistic, f"contrast:{statistic}"):
            assert read(stored, key) == read(pd.DataFrame(printed["rows"]), key)
            assert read(rows, key) == pytest.approx(read(stored, key))
        # The judge is right about beta, so the correction leaves it as it is.
        assert read(rows, statistic)["beta", "full", "value"] == pytest.approx(truth)
        assert read(rows, f"contrast:{statistic}")["beta", "", "value"] == pytest.approx(gap)


def test_a_filter_or_a_contrast_by_an_attribute_needs_unblinding(db):
    client = api_client(make_member(Judged("rubric", CONDITIONS).code().study, "lee", "lead"))
    for path in ("score/?", "corrected/?mapper=judge&"):
        for query in ("where=item=i7", "where=condition=full&where=lone=yes", "contrast=lone=yes,no"):
            assert client.get(RESULTS + path + query).json()["error"]["code"] == "unblinding_required"
        for query, status in (("where=system=beta&contrast=condition=full,terse", 200), ("where=beta", 400)):
            assert client.get(RESULTS + path + query).status_code == status
    assert client.get(f"{RESULTS}score/?by=tag").status_code == 409
    rows = client.get(f"{RESULTS}score/?by=tag&where=condition=full&unblind=true").json()["rows"]
    scores = {r["group"]: r["value"] for r in rows if (r["statistic"], r["system"]) == ("healthbench_score", "beta")}
    assert scores == pytest.approx({None: 0.8125, "axis:context": 1, "axis:safety": 0.75})


def test_a_frame_takes_lists_of_labels_and_of_grades():
    frame = pd.DataFrame({"faults": [["dose", "tone"], [], None, ["odd"]]})
    rows = adjudica.score(frame, "faults", codebook=KINDS["several"][0]).set_index("statistic")
    assert (rows.value["share:dose"], rows.n["share:dose"]) == (0.5, 2)

    grades = [[True, False, True], "[true, true, false]", [False, False, True], [1]]
    frame = pd.DataFrame({"rubric": [RUBRIC] * 4, "judge": grades})
    rows = adjudica.score(frame, "judge", codebook="healthbench").set_index("statistic")
    assert (rows.value["healthbench_score"], rows.n["healthbench_score"]) == (pytest.approx(0.25), 3)
    with pytest.raises(adjudica.Refusal, match="at index 3, '1' is neither a score"):
        adjudica.corrected_score(frame, "judge", "judge", codebook="healthbench", strata=[])


@pytest.mark.parametrize(
    "options, words",
    [
        ({"final": "odd"}, "'6' is not on the scale"),
        ({"field": "depth"}, "No field 'depth' has scores"),
        ({"where": {"arm": "c"}}, "No row has arm = 'c'"),
        ({"where": "arm=a"}, "Give `where` a dictionary"),
        ({"contrast": "arm=a,b"}, "a name and two of its values"),
        ({"contrast": ("arm", "a", "a")}, "two different values"),
        ({"codebook": {"scale": "interval"}}, "either `labels` that are numbers"),
    ],
)
def test_what_a_frame_cannot_give_is_refused(options, words):
    frame = pd.DataFrame({"judge": [1, 2], "final": [1.5, 2], "odd": [6, 1], "arm": ["a", "b"]})
    with pytest.raises(adjudica.Refusal, match=words):
        adjudica.corrected_score(frame, "judge", strata=[], **{"codebook": KINDS["rating"][0]} | options)
