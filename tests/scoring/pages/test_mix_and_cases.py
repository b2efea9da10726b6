import json

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.models import Item
from tests.builders import make_member, make_response, make_study, rate, sign_in
from tests.scoring.pages.studies import Judged

pytestmark = pytest.mark.django_db
DEFERRING = """[[fields]]
key = "urgency"
scale = "ordinal"
labels = ["home", "now", { code = "deferred", off_scale = true }]
"""


def test_the_mix_of_several_labels_has_a_corrected_share_for_each(run, client):
    judged = Judged("several").code()
    rows = json.loads(run("mix", "trial", "--labels", "judge", "--by", "system", "--json"))["rows"]
    alpha = {row["statistic"]: row["value"] for row in rows if row["group"] == "alpha"}
    corrected = {"share:dose": 0.5, "share:tone": 0, "share:fact": 0.5}
    assert alpha == corrected | {f"share_mapper:{code}": 0 for code in ("dose", "tone", "fact")}
    page = judged.open(client)("results/mix/")
    assert "need not add up to 100%" in page and "All responses: fact" in page and "Reference mix" not in page


@pytest.mark.sampled(1)
@pytest.mark.parametrize("kind", ["rating", "rubric"])
def test_numbers_have_no_mix_and_no_cases(kind, run, client):
    read = Judged(kind).code().open(client)
    Item.objects.update(case="one")
    assert not {"Cases", "mix"} & set(read("results/report/").split("Report")[0].split())
    assert "has no mix of labels" in read("results/mix/", 400)
    assert "judged against gold" in read("results/cases/", 400)
    assert "no gold labels to read" in read("results/cases/case/", 404, case="one")
    for command, words in (("mix", "has no mix of labels"), ("cases", "judged against gold")):
        with pytest.raises(CommandError, match=words):
            run(command, "trial")


def test_a_label_off_the_scale_is_neither_an_escalation_nor_too_high(run, client):
    study = make_study(codebook=DEFERRING)
    for turn, (gold, label) in enumerate((("home", "deferred"), ("now", "now")), 1):
        rate(make_response(study, f"i{turn}", gold=gold, case="c", attributes={"turn": turn}), "ann", label)
    rows = {row["statistic"]: row["value"] for row in json.loads(run("cases", "trial", "--json"))["rows"]}
    assert (rows["escalation_early"], rows["escalation_on_time"]) == (0, 1)
    lead = make_member(study, "lee", "lead")
    unblind(lead)
    page = sign_in(client, lead).get("/studies/trial/results/cases/case/?case=c").text
    assert ">wrong<" in page and "too high" not in page
