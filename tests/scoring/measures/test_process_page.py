from adjudica.demo import load_demo
from annotation.studies import find_study
from tests.builders import sign_in


def test_a_measure_with_no_value_anywhere_is_explained_once(db, client):
    load_demo(["demo-verdicts"])
    page = sign_in(client, find_study("demo-verdicts").members.get()).get("/studies/demo-verdicts/results/process/")
    assert page.text.count("No criterion here is critical") == 1
