import json

from adjudica.demo import load_demo
from adjudica.demo.triage import MAPPER
from annotation.coding.desk import measure_progress
from annotation.labels import Ledger, State
from annotation.models import Rating


def test_the_demo_leaves_work_and_its_mapper_flatters_one_system(run):
    member = load_demo().memberships.get()
    assert measure_progress(member)["left"] == 12
    assert Ledger(member.study).any_field(State.DISPUTED).sum() == 5

    def rank(labels):
        rows = json.loads(run("score", "demo", "--labels", labels, "--json"))["rows"]
        return [
            row["system"]
            for row in sorted((r for r in rows if r["statistic"] == "accuracy"), key=lambda r: -r["value"])
        ]

    assert rank(MAPPER)[0] == rank("final")[-1] == "cedar"
    audit = run("audit", "demo", MAPPER)
    assert audit.splitlines()[2] == f"Do not report scores from {MAPPER} without correcting them."
    before = Rating.objects.count()
    load_demo()
    assert Rating.objects.count() == before
