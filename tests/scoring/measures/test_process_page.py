from adjudica.demo import load_demo
from annotation.studies import find_study
from tests.builders import sign_in


def test_an_undefined_measure_and_each_pair_of_raters_appear_once(db, client):
    load_demo(["demo-verdicts"])
    page = sign_in(client, find_study("demo-verdicts").members.get()).get("/studies/demo-verdicts/results/process/")
    assert page.text.count("No criterion here is critical") == 1
    criteria = page.text.partition("Agreement over all criteria")[2]
    assert [criteria.count(raters) for raters in ("Coder against coder", "judge against final")] == [1, 1]
