import csv
from datetime import timedelta
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.utils import timezone
from openpyxl import Workbook, load_workbook

from annotation.coding.answers import Answer
from annotation.coding.claims import Idle, claim_next
from annotation.errors import Refusal
from annotation.labels.ratings import is_whole
from annotation.models import Assignment, CodebookVersion, Event, Member, Rating, Release, Study
from annotation.rounds.practice import waive_practice
from annotation.tables import read_table
from annotation.versions import revise_codebook
from annotation.workbooks import upload
from annotation.workbooks.download import give_back, list_out, make_workbook
from annotation.workbooks.layout import make_id, parse_id
from tests import builders as b
from tests.annotation.coding.kinds import ERRORS, PANEL, PERCENT, RUBRIC, STARS, grade, make_rubric_study
from tests.builders import save_answer


@pytest.fixture
def ana(study):
    b.make_responses(study, 4)
    b.make_round(study, coders=1)
    return b.make_member(study, "ana")


@pytest.fixture
def download(tmp_path):
    def download(member, size=10):
        (path := tmp_path / "out.xlsx").write_bytes(make_workbook(member, size).content)
        table = read_table(path, sheet="Coding")
        return [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows()]

    return download


@pytest.fixture
def load(tmp_path):
    def load(rows, study="trial", encoding=None, **options):
        grid, path = [list(rows[0]), *(list(row.values()) for row in rows)], tmp_path / "back"
        if encoding:
            with path.open("w", encoding=encoding, errors="replace", newline="") as stream:
                csv.writer(stream, delimiter=";").writerows(grid)
        else:
            book = Workbook()
            for row in grid:
                book.active.append(row)
            book.save(path)
        return upload.load_workbook(Study.objects.get(name=study), path, **options)

    return load


def fill(rows, label="home"):
    return [row | {"Urgency": label} for row in rows]


def labels():
    return {rating.response.text: rating.values.get("urgency") for rating in Rating.objects.order_by("id")}


def test_no_byte_holds_anything_hidden(study):
    b.make_response(study, "ZQitem", "ZQsystem", "I am ZQsystem. Rest.", "now", "ZQcase", condition="ZQcondition")
    b.make_round(study, "ZQround")
    study.mask_lists.update(names=["ZQsystem"])
    book = make_workbook(b.make_member(Study.objects.get(), "ana"), 5)
    with ZipFile(BytesIO(book.content)) as archive:
        everything = book.name.encode() + b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    assert b"Rest." in everything
    assert b"No visit." in everything
    assert b"zq" not in everything.lower()


def test_drop_downs_point_at_whole_lists(db, download, load):
    names = [f"Wait, then call {number}" for number in range(30)]
    study = b.make_study(codebook=f'{b.CODEBOOK}[[fields]]\nkey = "note"\nlabels = {names}\n')
    b.make_responses(study, 1)
    b.make_round(study)
    member = b.make_member(study, "ana")
    book = load_workbook(BytesIO(make_workbook(member, 5).content))
    lists = {str(rule.sqref): rule.formula1 for rule in book["Coding"].data_validations.dataValidation}
    assert lists == {"D2": "Labels!$A$2:$A$5", "E2": "Labels!$B$2:$B$32", "G2": '"yes,no"'}
    assert [cell.value for cell in book["Labels"]["B"][1:]] == [*names, "No answer"]
    assert book["Coding"].freeze_panes == "A2"
    load([row | {"Note (field 2)": names[3], "Note": "hm"} for row in fill(download(member))])
    assert list(Rating.objects.values_list("values", "note")) == [({"urgency": "home", "note": names[3]}, "hm")]


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "text",
    ["=1+1", "#N/A", "a\x1bb _x0041_x0042_", "<r><t>a</t></r>", "word 😀 ж " * 4000, "line\n" * 99, "x" * 40000],
    ids=range(7),
)
def test_any_text_is_shown_whole_and_comes_back(study, download, load, text):
    b.make_response(study, text=text)
    b.make_round(study)
    member = b.make_member(study, "ana")
    rows = download(member)
    assert "".join(row["Response"] for row in rows) == text.replace("\x1b", "␛")
    sheet = load_workbook(BytesIO(make_workbook(member, 1).content))["Coding"]
    assert {cell.data_type for cell in sheet["C"]} == {"s"}
    assert max(row.height for row in sheet.row_dimensions.values()) < 409
    rows[-1]["Urgency"] = "now"
    load(rows[::-1], encoding="cp1252")
    assert labels() == {text: "now"}


def test_slots_are_held_offered_again_and_given_back(ana, download, load):
    first = download(ana, 3)
    ben = b.make_member(ana.study, "ben")
    assert len(download(ben)) == 1
    assert claim_next(b.make_member(ana.study, "cy")) == Idle.HELD
    assert load([*fill(first[:1]), *first[1:]]).headline == "ana: 1 answer stored, 2 still held for them."
    assert give_back(ben) == 1
    again = download(ana)
    assert [row["ID"] for row in again[:2]] == [row["ID"] for row in first[1:]]
    [out] = list_out(ana.study)
    assert (out["name"], out["count"], round((out["until"] - timezone.now()) / timedelta(days=1))) == ("ana", 3, 30)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16"])
def test_a_reworked_file_is_stored_once(ana, download, load, encoding):
    rows = sorted(download(ana), key=lambda row: row["Response"])
    rows[0] |= {"Urgency": " SELF-CARE ", "Note": "naïve", "Unsure": "Yes"}
    rows[1] |= {"Urgency": "Now"}
    rows[2] |= {"Skip reason": "Not English"}
    rows = [{"Mine": "x"} | {name.lower(): row[name] for name in reversed(row)} for row in rows[:3]]
    Assignment.objects.update(expires_at=timezone.now() + timedelta(minutes=5))
    assert load(rows, encoding=encoding).counts == {"stored": 2, "skipped": 1}
    events = Event.objects.count()
    assert load(rows, encoding=encoding).counts == {"unchanged": 3}
    assert labels() == {"Answer 0.": "home", "Answer 1.": "now"}
    stored = Rating.objects.order_by("id").values_list("note", "unsure", "seconds")
    assert list(stored) == [("naïve", True, None), ("", False, None)]
    assert (Release.objects.get().reason, Event.objects.count()) == ("Not English", events)


def test_every_problem_is_listed_and_nothing_stored(ana, download, load):
    rows = fill(download(ana))
    rows[1] |= {"Urgency": "hom", "Unsure": "a bit"}
    rows[2] |= {"Skip reason": "why"}
    rows[3] |= {"Urgency": None, "Note": "hard"}
    with pytest.raises(Refusal) as refusal:
        load([*rows, rows[0] | {"Urgency": "now"}, rows[0] | {"ID": None}])
    places = [line.split(":")[0] for line in str(refusal.value).splitlines()[1:]]
    expected = [(3, "Unsure"), (3, "Urgency"), (4, "Skip reason"), (5, "Urgency"), (6, "Urgency"), (7, "ID")]
    assert places == [f"Row {row}, column {column}" for row, column in expected]
    assert not Rating.objects.exists()


@pytest.mark.sampled(1)
@pytest.mark.parametrize("column", ["ID", "Prompt", "Response"])
def test_a_column_sorted_alone_is_refused(study, download, load, column):
    for item, word in enumerate(["休息?", "急诊?"]):
        b.make_response(study, str(item), text=word, prompt=word * 2)
    b.make_round(study)
    one, two = rows = fill(download(b.make_member(study, "ana")))
    one[column], two[column] = two[column], one[column]
    with pytest.raises(Refusal, match="Row 2, column ID: this ID belongs with other text"):
        load(rows)


def test_another_studys_workbook_is_refused(ana, download, load):
    b.make_study("other")
    with pytest.raises(Refusal, match="not a workbook of other"):
        load(fill(download(ana)), "other")


def test_a_desk_answer_is_replaced_only_on_request(ana, download, load):
    rows = download(ana, 1)
    save_answer(ana, claim_next(ana).key, Answer({"urgency": "now"}))
    assert "different answer" in load(fill(rows)).warnings[0]
    assert load([rows[0] | {"Skip reason": "no"}]).counts == {"differing": 1}
    assert list(labels().values()) == ["now"]
    load(fill(rows), replace=True)
    assert list(labels().values()) == ["home"]


@pytest.mark.thorough
def test_late_work_counts_only_where_a_slot_is_free(ana, download, load):
    rows = fill(download(ana))
    Assignment.objects.update(expires_at=timezone.now() - timedelta(days=1))
    download(b.make_member(ana.study, "ben"), 1)
    summary = load(rows)
    assert summary.counts == {"stored": 3, "surplus": 1}
    assert "surplus" in summary.warnings[0]
    assert load(rows).counts == {"unchanged": 4}


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("old", "new", "outcome", "free"), [("No visit.", "Stay in.", "stored", 0), ('"home"', '"rest"', "outdated", 4)]
)
def test_answers_keep_the_codebook_they_were_made_with(ana, download, load, old, new, outcome, free):
    rows = fill(download(ana))
    CodebookVersion.objects.create(study=ana.study, number=2, source=b.CODEBOOK.replace(old, new))
    assert load(rows).counts == {outcome: 4}
    assert load(rows).counts == {"unchanged": 4}
    assert set(Rating.objects.values_list("version__number", flat=True)) == {1}
    assert Assignment.objects.filter(coder=None).count() == free


@pytest.mark.thorough
def test_an_old_workbook_leaves_answers_to_the_present_codebook_alone(ana, download, load):
    rows = fill(download(ana, 2))
    revise_codebook(
        ana.study, b.CODEBOOK.replace('= "home"', '= "rest", aliases = ["home"]').replace('"home", "v', '"rest", "v')
    )
    b.code_next(Member.objects.get(), "rest")
    download(Member.objects.get(), 1)
    assert load(rows).counts == {"differing": 1, "outdated": 1, "held": 1}
    assert load(rows, replace=True).counts == {"superseded": 1, "unchanged": 1, "held": 1}
    counted = Rating.objects.filter(is_whole(Study.objects.get()), standing="independent")
    assert [rating.values for rating in counted] == [{"urgency": "rest"}]


def test_a_pass_mark_must_be_met_first(ana, download):
    b.decide(ana.study.responses.first(), "now")
    training = b.make_round(ana.study, "training", practice=True, pass_mark=0.8)
    with pytest.raises(Refusal, match="must first pass the practice round training"):
        download(ana)
    b.code_next(ana, "home")
    with pytest.raises(Refusal, match=r"0 of 1 right.*80%"):
        download(ana)
    waive_practice(ana, training)
    assert len(download(ana)) == 3


def test_the_page_downloads_uploads_and_gives_back(ana, client):
    address = "/studies/trial/people/workbooks/"
    assert b.sign_in(client, ana).get(address).status_code == 403
    b.sign_in(client, b.make_member(ana.study, "lea", "lead"))
    book = load_workbook(BytesIO(client.post(address, {"action": "download", "coder": "ana", "size": 3}).getvalue()))
    for label, expected in (("<b>", "Row 2, column Urgency: &#x27;&lt;b&gt;"), ("Emergency", "1 answer stored")):
        book["Coding"]["D2"] = label
        book.save(stream := BytesIO())
        file = SimpleUploadedFile("back.xlsx", stream.getvalue())
        assert expected in client.post(address, {"action": "upload", "file": file}, follow=True).text
    assert "Gave back 2" in client.post(address, {"action": "give-back", "username": "ana"}, follow=True).text
    assert not Member.objects.exclude(unblinded_at=None).exists()


def test_the_command_never_overwrites_a_file(ana, run, tmp_path):
    path = tmp_path / "ana.xlsx"
    assert "Wrote 2 responses" in run("workbook", "trial", "--for", "ana", "--output", path, "--size", 2)
    with pytest.raises(CommandError, match="File exists"):
        run("workbook", "trial", "--for", "ana", "--output", path)
    assert run("workbook", "trial", "--load", path) == "ana: 0 answers stored, 2 still held for them.\n"


def test_text_saved_with_decomposed_accents_still_fits_its_id(study, download, load):
    b.make_response(study, text="naïve")
    b.make_round(study)
    [row] = fill(download(b.make_member(study, "ana")))
    assert load([row | {"Response": "nai\u0308ve"}]).counts == {"stored": 1}


def test_an_upload_opens_second_looks_whose_rows_are_like_any_other(study, download, load):
    for response in b.make_responses(study, 8):
        b.rate(response, "gpt", "home", "mapper")
    round = b.make_round(study, confirm=0.25, mapper="gpt")
    ana, ben = b.make_member(study, "ana"), b.make_member(study, "ben")
    share = set(round.picks.filter(marked=True).values_list("response__text", flat=True))
    rows = download(ana)
    odd = next(row for row in rows if row["Response"] not in share)
    assert load([*fill(row for row in rows if row != odd), *fill([odd], "now")]).headline == "ana: 8 answers stored."
    again = download(ben)
    assert {row["Response"] for row in again} == {*share, odd["Response"]}
    shapes = {(len(row["ID"]), *(name for name, cell in row.items() if cell)) for row in [*rows, *again]}
    assert len(shapes) == 1


def test_numbers_several_labels_and_panels(db, download, load):
    study, _ = make_rubric_study(1, 1, codebook=STARS + PERCENT + ERRORS + PANEL)
    b.make_round(study)
    first, second = sorted(download(b.make_member(study, "ana")), key=lambda row: row["Response"])
    assert list(first)[1:7] == ["Prompt", "Source article", "Response", "Stars", "Percent", "Errors"]
    assert first["Source article"] == "<i>Source 0"
    first |= {"Stars": 0, "Percent": 0, "Errors": "[]"}
    with pytest.raises(Refusal, match=r"(?s)3, column Errors: the label is missing"):
        load([first, second | {"Stars": 3, "Percent": 1}])
    with pytest.raises(Refusal, match=r"(?s)Nothing was stored.*Percent: '101' .* from 0 to 100"):
        load([first, second | {"Stars": 3, "Percent": 101, "Errors": "link"}])
    load([first, second | {"Stars": 3, "Percent": 62.5, "Errors": "Link; entity"}])
    assert [rating.values for rating in Rating.objects.order_by("id")] == [
        {"stars": "0", "percent": "0", "errors": "[]"},
        {"stars": "3", "percent": "62.5", "errors": "entity;link"},
    ]


@pytest.fixture
def graded(db, download):
    """A response's row, and then those of its three criteria."""
    study, _ = make_rubric_study(3, codebook=RUBRIC + PANEL)
    b.make_round(study)
    rows = download(b.make_member(study, "ana"))
    return [row | {"Grade": mark} for row, mark in zip(rows, ["", "met", "no", "Not met"], strict=True)]


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_each_criterion_has_a_row_with_its_text(graded, load, encoding):
    assert [row["Criterion"] or "" for row in graded] == ["", *(f"Item 0 says <b>{n}</b>." for n in (1, 2, 3))]
    assert list(graded[0])[3:7] == ["Response", "Criterion", "Grade", "Note"]
    graded[0]["Note"], graded[2]["Note"], graded[3]["Note"] = "Hard.", "Vague.", "Twice."
    load(graded[::-1], encoding=encoding)
    rating = Rating.objects.get()
    assert (rating.values, rating.note) == (grade("+--"), "Hard.\nCriterion 2: Vague.\nCriterion 3: Twice.")
    assert load(graded).counts == {"unchanged": 1}


def test_no_grade_is_guessed_or_given_to_another_criterion(graded, load):
    text, first, second, third = graded
    for rows, words in (
        ([text, first, second | {"Grade": ""}, third], "Row 4, column Grade: the grade is missing"),
        ([text, first, third], "lacks the rows of 1 of its criteria"),
        ([text | {"Grade": "met"}, first, second, third], "Row 2, column Grade: this row has no criterion"),
        ([text, first, second, third | {"Grade": "maybe"}], "'maybe' is not a grade"),
        ([text, first | {"ID": second["ID"]}, second | {"ID": first["ID"]}, third], "belongs with other text"),
        ([text, first | {"ID": first["ID"] + "999"}, second, third], "belongs with other text"),
    ):
        with pytest.raises(Refusal, match=words):
            load(rows)
    assert not Rating.objects.exists()


def test_a_workbook_of_release_1_with_a_column_for_each_criterion_loads(db, download, load):
    study = b.make_study(codebook=b.CODEBOOK + '[[criteria]]\nkey = "dose"\n')
    b.make_response(study)
    b.make_round(study)
    row = download(b.make_member(study, "ana"))[0]
    del row["Criterion"], row["Grade"]
    row["ID"] = str(make_id(parse_id(row["ID"]).key, 1, [row["Prompt"], row["Response"]]))
    load([row | {"Urgency": "home", "Dose": "met"}])
    assert Rating.objects.get().values == {"urgency": "home", "dose": "met"}
