import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annotation.errors import Refusal
from annotation.tables import write_table
from annotation.tables.formats import list_extensions
from tests.annotation.tables.reading import EXPECTED, load, save

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
WIDE = ["item", "case", "system", "condition", "repeat", "gold", "-rater", "final_origin"]
AWKWARD = [*"'=+-@\t\r\n\",;| \x1b\x1a\x85\u2028\ufeff\uffff<&{[😀", "_x000D_", "_x0041", "x005F_", "007", "item"]
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.lists(st.sampled_from(AWKWARD)).map("".join)
PIECES = [*(bytes([byte]) for byte in b'a1,;\t"\r\n{}[]:\0\xff\xc3 '), b'{"a":', b"\xff\xfe", b"sep=", b"\x1f\x8b"]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("extension", list_extensions())
@seeded
@given(rows=st.lists(st.lists(texts, min_size=3, max_size=3), min_size=1, max_size=4))
def test_any_text_comes_back_from_an_export(tmp_path, extension, rows):
    rows = [[item, "c", "s", "", "1", gold, label, label] for item, gold, label in rows]
    write_table(tmp_path / f"x{extension}", WIDE, rows)
    back, _ = load(tmp_path / f"x{extension}", expected=EXPECTED)
    assert back == [WIDE, *([cell or None for cell in row] for row in rows)]


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("extension", "delimiter"), [(".csv", ","), (".tsv", "\t")])
@seeded
@given(cells=st.lists(st.tuples(texts, st.sampled_from(["", "%s word " * 20]), texts).map("".join), min_size=1))
def test_long_texts_are_quoted_as_the_csv_module_quotes_them(tmp_path, extension, delimiter, cells):
    rows = [*([cell, None, other] for cell, other in zip(cells, cells[::-1], strict=True)), *[["a", "b", "c"]] * 200]
    csv.writer(expected := io.StringIO(), delimiter=delimiter).writerows([WIDE[:3], *rows, *rows])
    write_table(path := tmp_path / f"x{extension}", WIDE[:3], [*rows, *rows], exact=True)
    assert path.read_bytes() == expected.getvalue().encode()


def check_read_or_refused(path):
    try:
        rows, _ = load(path, expected=EXPECTED)
    except Refusal as refusal:
        assert str(refusal).startswith(path.name)
    else:
        assert len(rows) > 1 and {len(row) for row in rows} == {len(rows[0])} != {0}
        assert all(b"\0" not in cell.encode() for row in rows for cell in row if isinstance(cell, str))


@pytest.mark.thorough
@settings(seeded, max_examples=300)
@given(content=st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join))
def test_any_bytes_are_read_or_refused(tmp_path, content):
    check_read_or_refused(save(tmp_path, content))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("extension", list_extensions())
@seeded
@given(place=st.floats(0, 1), damage=st.binary(max_size=4), cut=st.booleans())
def test_a_damaged_file_is_read_or_refused(tmp_path, extension, place, damage, cut):
    path = tmp_path / f"x{extension}"
    write_table(path, ["item", "label"], [["1", "é"], ["2", "a,b"]])
    whole = path.read_bytes()
    at = int(place * len(whole))
    path.write_bytes(whole[:at] + damage + (b"" if cut else whole[at + len(damage) :]))
    check_read_or_refused(path)
