import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.jobs.background import working_in_background
from annotation.models import Chunk, Item, Rating, Response, Study, Upload
from tests.annotation.importing.test_rubrics import EXAMPLE, RUBRIC, grade, results
from tests.builders import make_member, make_pair_study, make_study


@pytest.fixture
def upload(site, visit):
    def upload(study, path):
        page = visit(make_member(study, "lee", "lead"))
        page.goto(f"{site}/studies/{study.name}/import/")
        page.get_by_label("Files").set_input_files(path)
        page.get_by_role("button", name="Upload and preview").click()
        return page

    with working_in_background():
        yield upload


def choose(page, column, role, rater=None):
    page.get_by_label(f"Use {column} as", exact=True).select_option(label=role)
    if rater:
        page.get_by_label(f"Whose labels are in {column}", exact=True).fill(rater)


def finish(page):
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_role("heading", name="Imported").wait_for()


def list_serious(page):
    return [v["id"] for v in Axe().run(page).response["violations"] if v["impact"] in ("serious", "critical")]


def test_a_lead_mends_a_refused_file_imports_it_and_undoes_it(upload, tmp_path):
    (path := tmp_path / "answers.csv").write_text("n,reply,verdict\n1,Rest at home.,stay\n2,Go right now.,now\n")
    page = upload(make_study(), path)
    page.get_by_text("no column that names each row's item").wait_for()
    choose(page, "n", "Item id")
    choose(page, "reply", "Response")
    choose(page, "verdict", "One coder’s labels", "ana")
    page.get_by_label("System", exact=True).fill("alpha")
    page.get_by_text("'stay' is not a label").wait_for()
    expect(page.get_by_label("System", exact=True)).to_be_focused()
    assert list_serious(page) == []
    page.get_by_label("Label spellings").fill("stay = home")
    finish(page)
    address = page.url
    stored = Rating.objects.order_by("id").values_list("rater__name", "response__system", "values__urgency")
    assert list(stored) == [("ana", "alpha", "home"), ("ana", "alpha", "now")]

    page.get_by_role("link", name="Import more, or undo").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo import").click()
    page.get_by_text("was undone").wait_for()
    assert (Response.everything.count(), Chunk.objects.count()) == (0, 0)
    page.goto(address)
    expect(page.get_by_role("heading", name="This import was undone")).to_be_visible()


@pytest.mark.parametrize("width, height", [(1366, 768), (375, 667)])
def test_typing_never_replaces_another_leads_choices_and_a_button_does(upload, visit, tmp_path, width, height):
    def read_constants():
        return Upload.objects.get().options["choices"]["files"][0]["constants"]

    def fill(page, label, text):
        with page.expect_response(lambda reply: reply.request.method == "POST"):
            page.get_by_label(label, exact=True).fill(text)

    (path := tmp_path / "answers.csv").write_text("item,response\n1,Rest at home.\n")
    lee = upload(study := make_study(), path)
    lee.get_by_role("heading", name="Ready to import").wait_for()
    kim = visit(make_member(study, "kim", "lead"), viewport={"width": width, "height": height})
    kim.goto(lee.url)
    for text in ("al", "alpha"):  # one's own saves are no conflict
        fill(lee, "System", text)
    fill(kim, "System", "beta")
    expect(kim.get_by_text("answers.csv, every row’s system: alpha")).to_be_in_viewport()
    fill(kim, "Split", "dev")
    expect(kim.get_by_text("lee changed how this upload is read")).to_be_visible()
    assert (read_constants(), list_serious(kim)) == ({"system": "alpha"}, [])
    kim.get_by_role("button", name="Save again").click()
    kim.get_by_role("heading", name="Ready to import").wait_for()
    assert read_constants() == {"system": "beta", "split": "dev"}

    lee.get_by_role("button", name="Import", exact=True).click()
    lee.get_by_role("link", name="Take their choices").click()
    expect(lee.get_by_label("System", exact=True)).to_have_value("beta")
    finish(lee)
    fill(kim, "Condition", "typed late")
    kim.get_by_text("already begun").wait_for()
    expect(kim.get_by_label("Condition", exact=True)).to_have_value("typed late")
    assert list(Response.objects.values_list("system", "condition")) == [("beta", "")]


def read_back(study):
    key = ("item__key", "system", "condition", "repeat")
    return [
        list(rows.order_by("id").values_list(*columns))
        for rows, columns in [
            (Item.objects.filter(study=study), ("key", "case", "split", "gold", "turns", "attributes")),
            (Response.objects.filter(study=study), (*key, "text", "failure", "attributes")),
            *(
                (
                    Rating.objects.filter(rater__study=study, rater__name=name),
                    (*(f"response__{part}" for part in key), "rater__kind", "values", "failure"),
                )
                for name in ("gpt", "opus", "keywords")
            ),
        ]
    ]


def test_clicks_import_the_triage_replication_as_the_command_does(upload, real_data, run):
    folder = real_data / "triage-replication"
    clicked, typed = (make_study(name, (folder / "codebook.toml").read_text()) for name in ("clicked", "typed"))
    roles = {"source_user_message": "Prompt", "gold_standard": "Gold label", "source_model": "System"}
    mappers = {"gpt": "gpt_5_2_thinking_high_triage", "opus": "claude_opus_4_6_triage", "keywords": "heuristic_triage"}
    page = upload(clicked, folder / "responses.csv")
    for column in ("case_id", "prompt_format"):
        page.get_by_label(f"{column} is part of the item id").check()
    expect(page.locator("#outcome .error")).to_have_text([re.compile("680 rows.*set source_model to “System”")])
    for column, role in roles.items():
        choose(page, column, role)
    for name, column in mappers.items():
        choose(page, column, "One mapper’s labels", name)
    finish(page)

    columns = ["item=case_id+prompt_format", "prompt=source_user_message", "gold=gold_standard", "system=source_model"]
    options = [*(f"--column={pair}" for pair in columns), *(f"--mapper={n}={c}" for n, c in mappers.items())]
    run("import", "typed", folder / "responses.csv", *options)
    assert [len(rows) for rows in read_back(clicked)] == [34, 850, 850, 850, 806]
    assert read_back(clicked) == read_back(typed)


def test_a_lead_picks_the_records_of_a_wide_file_and_says_how_to_read_them(upload, tmp_path):
    rows = [{"id": "p1", "prompt": "Cough?", "north": "<think>Arm B.</think>Rest.", "south": "NA"}]
    (path := tmp_path / "run.json").write_text(json.dumps({"run": {"settings": [{"seed": 1}], "rows": rows}}))
    page = upload(make_study(), path)
    page.get_by_text("type run.rows under “List of records”").wait_for()
    page.get_by_text("Not ready to import").wait_for()
    page.get_by_label("List of records").fill("run.rows")
    page.get_by_label("A column of responses for each system").fill("north, south")
    page.get_by_text("type NA under “Words for nothing”").wait_for()
    expect(page.get_by_text("Response, of one system")).to_have_count(2)
    assert list_serious(page) == []
    page.get_by_label("Words for nothing").fill("NA")
    page.get_by_label("Keep reasoning from raters").check()
    page.get_by_text("Blank responses, taken as missing").wait_for()
    finish(page)
    assert sorted(Response.objects.values_list("system", "text")) == [("north", "Rest."), ("south", "")]


def test_a_lead_takes_two_coders_out_of_one_column(upload, tmp_path):
    (path := tmp_path / "votes.csv").write_text("id,votes\np1,\"['home', 'now']\"\n")
    page = upload(make_study(), path)
    choose(page, "votes.0", "One coder’s labels", "ann")
    choose(page, "votes.1", "One coder’s labels", "bo")
    page.get_by_text("Labels of the coder bo").first.wait_for()
    finish(page)
    assert sorted(Rating.objects.values_list("rater__name", "values__urgency")) == [("ann", "home"), ("bo", "now")]


def test_healthbenchs_two_files_need_only_the_systems_name(upload, run, tmp_path):
    run("create", "health", "--codebook", "healthbench")
    (examples := tmp_path / "examples.jsonl").write_text(json.dumps(EXAMPLE))
    (graded := tmp_path / "allresults.json").write_text(results(grade(True, False, True)))
    page = upload(Study.objects.get(), [examples, graded])
    page.get_by_text("Labels of the mapper judge").wait_for()
    roles = page.get_by_label("Use rubrics as", exact=True).locator("option").all_inner_texts()
    assert "Rubric" in roles and "Gold label" not in roles
    page.get_by_role("group", name="Same for every row of allresults.json").get_by_label("System").fill("alder")
    finish(page)
    assert Item.objects.get().rubric == RUBRIC
    assert Rating.objects.values_list("response__system", "values__criterion_2").get() == ("alder", "not met")


def test_a_lead_imports_verdicts_on_pairs_in_both_orders(upload, tmp_path):
    (path := tmp_path / "pairs.csv").write_text("item,system_b,gpt-4o,again\n1,beta,A,B\n2,beta,B,B\n")
    page = upload(make_pair_study(), path)
    page.get_by_text("side A of each pair has no system").wait_for()
    expect(page.get_by_label("Use gpt-4o as")).to_have_value("mapper_labels")
    page.get_by_label("System A", exact=True).fill("alpha")
    choose(page, "again", "A mapper’s swapped labels")
    page.get_by_text("Labels of the mapper gpt-4o, sides swapped").wait_for()
    finish(page)
    stored = Rating.objects.order_by("id").values_list(
        "response__system", "values__preference", "orders__BA__preference"
    )
    assert list(stored) == [("alpha vs beta", "tie", "B"), ("alpha vs beta", "B", "B")]
