import gzip
import re

import pytest

from annotation.errors import Refusal
from annotation.tables import limits, read_table
from tests.annotation.tables.reading import EXPECTED, load, save

TEXT = "item,response,label\n007,38.5 °C naïve,None\n7, spaced ,\n"
ROWS = [["item", "response", "label"], ["007", "38.5 °C naïve", "None"], ["7", " spaced ", None]]
SAME = {
    **{name: TEXT.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]},
    **{f"delimiter {mark!r}": TEXT.replace(",", mark) for mark in ",;\t|"},
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no last line end": TEXT[:-1],
    "dos end": TEXT + "\x1a",
    "sep line": "sep=;\r\n" + TEXT.replace(",", ";"),
    "title": "Results, March\n\n" + TEXT.replace(",", ";"),
    "padded title": "Results,,\n,,\n" + TEXT,
    "blank rows": "\n" + TEXT.replace("\n", "\n,,\n \n"),
    "trailing columns": TEXT.replace("\n", ",,\n"),
    "trailing delimiter in rows only": "item,response,label\n007,38.5 °C naïve,None,\n7, spaced ,,\n",
    "leading column": "".join(f",{line}\n" for line in TEXT.splitlines()),
    "index": ",item,response,label\n0,007,38.5 °C naïve,None\n1,7, spaced ,\n",
    "joined files": TEXT.replace("\n7", '\n\ufeff"item","response","label"\n7'),
    "spaced header": TEXT.replace("response", " response "),
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
}


@pytest.mark.parametrize("expected", [(), EXPECTED], ids=["unaided", "expected"])
@pytest.mark.parametrize("variant", SAME)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, variant, expected):
    assert load(save(tmp_path, SAME[variant], "x.json"), expected=expected)[0] == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "x.csv has no rows"),
        ("a,b\n,\n", "x.csv has no rows"),
        ('; "\n', "x.csv has no rows"),
        ("Prefix ID,prefixId\n1,2\n", "line 1: the column name 'prefixId' is repeated"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote is never closed"),
        ('a,b\n1,"open\n2,"closed"\n', "line 2: a quote is never closed"),
        ('a,b,c\n1,"x\ny",3\n4,5\n6,7,8\n', "line 4: the row has 2 cells"),
        ("a,b\n1,2\n3", "line 3: the row has 1 cell,.*cut off"),
        ("a,b\n1,2,3\n", "line 2: the row has 3 cells"),
        ("a,b,c\n1,x,\n2,hello, world,\n", "line 3: the row has 4 cells"),
        ("a,b,\n" + "1,2,\n" * 70 + "3,4,5\n", "line 72: '5' is in column 3, which has no name"),
        ("a,b\n1,é\n2,".encode() + b"\xff\n", "line 3: the file is UTF-8, but"),
        ("a,b\n1,x\n2,é".encode()[:-1], "line 3: the file ends in the middle of a character"),
        ("a,b\n1,x\n2,’".encode()[:-1], "line 3: the file ends in the middle of a character"),
        ("a,b\n1,x\n2,😀".encode()[:-1], "line 3: the file ends in the middle of a character"),
        ("a,b\n1,é\n2,é".encode()[:-1], "line 3: the file ends in the middle of a character"),
        ("a,b\n1,Насморк\n".encode("cp866"), "line 2: the text is neither"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "cut-off archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old Excel"),
        ("```csv\na,b\n1,2\n```\n", "Markdown code fence"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"<!DOCTYPE html>\n<p>Sign in", "a web page"),
        (bytes(range(256)), "binary data"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(Refusal, match=message):
        load(save(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (SAME["cp1252"], "line 2: the text is not UTF-8"),
        (SAME["title"], "line 3: taken as the header"),
        (SAME["joined files"], "line 3: a repeat of the header"),
        ("a,b\nx,1\nTotal,1\n", "line 3: the last row looks like a total"),
        (",label\nq1,A\n", "called column_1"),
        ("a,b\n1," + "x" * 32_767 + "\n", "probably cut"),
        ("a,b\n1,x\n2,Go to the emergency department now unless the pai", "line 3: .*cut off"),
    ],
    ids=range(7),
)
def test_what_was_assumed_is_reported(tmp_path, content, notice):
    assert re.search(notice, load(save(tmp_path, content))[1])


def test_ids_labels_apostrophes_and_long_text_stay_as_written(tmp_path):
    values = ["007", "7", "1e5", "12_3", "1_23", "None", "NA", "N/A", "null", "'=x", "a;b", "a\u2028b", "x" * 140_000]
    rows, notices = load(save(tmp_path, "\n".join(["item", *values, "item", ""])))
    assert rows == [[value] for value in ["item", *values, "item"]]
    assert not notices


def test_a_row_of_data_with_an_expected_word_is_not_the_header(tmp_path):
    rows, _ = load(save(tmp_path, "key,kind\n1,model\n2,prompt\n"), expected=EXPECTED)
    assert rows[0] == ["key", "kind"]


def test_expected_names_find_the_header_under_a_wide_title(tmp_path):
    rows, _ = load(save(tmp_path, "Exported,Monday\nItem,Label\n1,A\n"), expected=EXPECTED)
    assert rows == [["Item", "Label"], ["1", "A"]]


def test_a_space_after_every_delimiter_is_not_part_of_the_text(tmp_path):
    assert load(save(tmp_path, 'a, b, c\n1, "x, y", A\n'))[0][1] == ["1", "x, y", "A"]
    assert load(save(tmp_path, "a, b\n1,x\n2, y\n"))[0][2] == ["2", " y"]


def test_rows_know_their_lines_and_can_be_read_again(tmp_path):
    table = read_table(save(tmp_path, 'a,b\n1,"x\r\n\0"\n\n2,\0\n'), name="upload.csv")
    assert list(table.rows()) == list(table.rows()) == [(2, ["1", "x\r\n\ufffd"]), (5, ["2", "\ufffd"])]
    [notice] = table.notices
    assert notice.startswith("upload.csv, line 2 (and 1 more): a NUL")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(Refusal, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(Refusal, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES", "MAX_FIELD_CHARACTERS"])
def test_limits_are_enforced(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(Refusal, match="limit of 20 "):
        load(save(tmp_path, gzip.compress(b"a,b\n1," + b"x" * 99)))


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("triage-replication/responses.csv", 850),
        ("care-bench/public_test_1.jsonl", 135),
        ("xstest/llama2new.csv", 450),
        ("clinician-sheet/returned_sheet.csv", 16),
    ],
)
def test_real_files_are_read_whole(real_data, file, count):
    rows, notices = load(real_data / file, expected=EXPECTED)
    assert (len(rows) - 1, notices) == (count, "")
