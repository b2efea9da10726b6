import json

import pytest

from annotation.errors import Refusal
from annotation.tables import json_stream, read_table
from tests.annotation.tables.reading import EXPECTED, load, save

RECORDS = [{"item": "a\u2028b\x85😀", "label": ""}, {"gold": True, "item": 7, "label": "null"}]
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)


@pytest.mark.parametrize("chunk", [1, 4096])
@pytest.mark.parametrize(
    ("content", "where"),
    [
        (LINES, "line 2"),
        (LINES.replace("\n", "\r\n\r\n").encode("utf-16"), "line 3"),
        (LINES.replace("\n", ""), "line 1"),
        (LINES.replace("\n", "\n\n\ufeff").replace('"item": 7', '\n"item": 7'), "line 3"),
        (json.dumps(RECORDS, indent=2), "record 2"),
        (json.dumps({"model": "m", "results": RECORDS}), "record 2"),
    ],
    ids=["lines", "windows", "one line", "joined", "array", "wrapped"],
)
def test_every_layout_gives_the_same_rows(tmp_path, monkeypatch, content, where, chunk):
    monkeypatch.setattr(json_stream, "CHUNK", chunk)
    table = read_table(save(tmp_path, content), expected=EXPECTED)
    (_, first), (line, second) = table.rows()
    assert table.columns == ["item", "label", "gold"]
    assert (first, second) == (["a\u2028b\x85😀", None, None], ["7", "null", "true"])
    assert table.where(line) == f"x.csv, {where}"


def test_numbers_keep_their_spelling_and_nan_is_reported_as_missing(tmp_path):
    rows, notices = load(save(tmp_path, '{"a": 1.10, "b": 1e5, "c": NaN, "d": "NaN", "e": [7, false, ""]}'))
    assert rows[1] == ["1.10", "1e5", None, "NaN", ["7", "false", ""]]
    assert "NaN" in notices


def test_unstorable_characters_are_replaced_at_any_depth(tmp_path):
    rows, notices = load(save(tmp_path, r'{"a": "x\u0000", "b": {"k\u0000": ["\ud83d"]}}'))
    assert rows[1] == ["x\ufffd", {"k\ufffd": ["\ufffd"]}]
    assert "line 1 (and 2 more)" in notices


def test_one_record_with_chat_messages_is_not_a_list_of_records(tmp_path):
    rows, _ = load(save(tmp_path, '{"id": 1, "prompt": [{"role": "user"}]}'), expected=EXPECTED)
    assert rows == [["id", "prompt"], ["1", [{"role": "user"}]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "no rows"),
        ('{"a": 1}\n{"a": "cu', "line 2: .*cut off"),
        ('[{"a": 1},\n{"a": 2}', "line 2: .*cut off"),
        ('{"a": 1}\n{"a": oops}\n{"a": 3}\n', "line 2: not valid JSON"),
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2: the key 'a' is repeated"),
        ('{"ID": 1}\n{"id": 2}', "line 2: the column name 'id' is repeated"),
        ('{"a": 1}\n[2]', "line 2: this is not a JSON object"),
        ('{"item": ["a", "b"], "label": ["A"]}', "orient"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists"),
        ('{"b": 1, "a": ' + "[" * 100 + "]" * 100 + "}", "nested"),
        ("[" * 5000, "nested"),
    ],
    ids=range(11),
)
def test_faulty_json_is_refused(tmp_path, content, message):
    with pytest.raises(Refusal, match=message):
        load(save(tmp_path, content))
