import json
import sys
import time

import pytest
from openpyxl import load_workbook

from annotation.errors import Refusal
from annotation.tables import write_table
from annotation.tables.formats import list_extensions
from tests.annotation.tables.reading import load


def test_csv_escapes_text_but_not_numbers(tmp_path):
    path, row = tmp_path / "x.csv", ["=1+1", "-3", -3, 0.5, None, "é"]
    [notice] = write_table(path, list("abcdef"), [row])
    assert path.read_bytes() == "a,b,c,d,e,f\r\n'=1+1,'-3,-3,0.5,,é\r\n".encode()
    assert "apostrophe" in notice
    assert write_table(path, list("abcdef"), [row], exact=True) == []
    assert path.read_bytes().endswith("\n=1+1,-3,-3,0.5,,é\r\n".encode())


def test_a_workbook_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    write_table(tmp_path / "x.xlsx", list("abcd"), [["=1+1", "007", -3, "\x1b"]])
    cells = load_workbook(tmp_path / "x.xlsx").active[2]
    assert [(c.value, c.data_type) for c in cells] == [("=1+1", "s"), ("007", "s"), (-3, "n"), ("_x001B_", "s")]


def test_a_cell_too_long_for_excel_is_refused_and_the_old_file_kept(tmp_path):
    path = tmp_path / "x.xlsx"
    path.write_text("old")
    with pytest.raises(Refusal, match=r"row 3, column 'response'.*\.jsonl"):
        write_table(path, ["response"], [["short"], ["😀" * 16_384]])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_json_lines_loses_nothing(tmp_path):
    record = {"a": "\0\ud83d\u2028\x85=", "b": None, "c": 1.5, "d": {"k": [1, True]}, "e": ""}
    write_table(tmp_path / "x.jsonl", list(record), [list(record.values())])
    assert list(map(json.loads, (tmp_path / "x.jsonl").read_text("utf-8").splitlines())) == [record]


@pytest.mark.parametrize("extension", list_extensions())
def test_writing_again_later_gives_the_same_bytes(tmp_path, monkeypatch, extension):
    first, second = tmp_path / f"a{extension}", tmp_path / f"b{extension}"
    rows = [["x", 1, float("nan"), True], [2, 2.5, None, False]]
    write_table(first, list("abcd"), iter(rows))
    monkeypatch.setattr(time, "time", lambda: 2e9)
    write_table(second, list("abcd"), iter(rows))
    assert first.read_bytes() == second.read_bytes()
    assert load(first)[0][1:] == [["x", "1", None, "true"], ["2", "2.5", None, "false"]]


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    (tmp_path / "folder.csv").mkdir()
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for name, message in [("x.xls", "not known"), ("folder.csv", "cannot be written"), ("x.parquet", "needs pyarrow")]:
        with pytest.raises(Refusal, match=message):
            write_table(tmp_path / name, ["a"], [["1"]])
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]


def test_equal_values_of_different_types_keep_their_spelling_and_notices_name_the_row(tmp_path):
    rows = [[value, "x", "y"] for value in (1, True, 1.0, "1") * 150]
    rows[298][1:], rows[500][2] = ["=a", "=b"], "=b"
    [notice] = write_table(tmp_path / "x.csv", list("abc"), rows)
    lines = (tmp_path / "x.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == ["1", "true", "1.0", "1"] * 150
    assert notice.startswith("x.csv, row 300 (and 1 more)")


@pytest.mark.parametrize("text", ["_x0041_x0042_", "_x0041\r", "<r>&</r>", "https://example.org", "{=1}", " a\n"])
def test_text_that_a_workbook_could_mistake_comes_back(tmp_path, text):
    write_table(tmp_path / "x.xlsx", ["a"], [[text]])
    assert load(tmp_path / "x.xlsx")[0] == [["a"], [text]]
