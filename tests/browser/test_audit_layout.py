import pytest

from annotation.studies import find_study
from tests.builders import make_member


@pytest.mark.thorough
def test_the_audit_of_many_fields_fits_a_laptop(visit, site, run, tmp_path):
    rows = [f"{n},Why?,{('Other', 'Procedural guidance')[n % 2]}" for n in range(6)]
    (tmp_path / "labels.csv").write_text("\n".join(["item_id,query,task_category", *rows]))
    run("create", "caba", "--codebook", "rcq-map")
    for rater in ("mapper=gpt", "coder=ana", "coder=bo"):
        run("import", "caba", tmp_path / "labels.csv", "--set", rater)
    page = visit(make_member(find_study("caba"), "lee", "lead"))
    for address, section in (
        ("audit/", "#fields"),
        ("audit/", "#confusion"),
        ("mix/", "#shares"),
        ("scores/", "#mappers"),
    ):
        page.goto(f"{site}/studies/caba/results/{address}")
        boxes = page.locator(f"{section} .scroll")
        assert set(boxes.evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)")) == {0}, section
    assert "6 of 6 prompts" in page.inner_text("#coders")
    assert "No open disputes on task_category" in page.inner_text("#mappers")
    page.set_viewport_size({"width": 390, "height": 760})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
