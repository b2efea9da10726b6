import sys

import pytest

from annotation.errors import Refusal
from annotation.models import Response
from annotation.tables import formats, write_table
from tests.annotation.tables.reading import load

STANZAS = r"""
from annotation.tables.formats import Format
from annotation.tables.reading import RecordFile


class StanzaFile(RecordFile):
    def __init__(self, source, hints):
        self.text = source.text
        super().__init__(source.name, "stanza")

    def read_records(self, remarks):
        with self.text.open() as stream:
            for number, stanza in enumerate(stream.read().split("%%\n")[1:], 1):
                yield number, dict(line.split(": ", 1) for line in stanza.splitlines())


def write(stream, table):
    for row in table.flat_rows():
        stream.write("".join(["%%\n", *map("{}: {}\n".format, table.columns, row)]).encode())


FORMAT = Format((".rec",), StanzaFile, write, opening="%%")
"""


@pytest.fixture
def stanzas(tmp_path, monkeypatch):
    (tmp_path / "stanzas.py").write_text(STANZAS)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    yield
    del sys.modules[f"{formats.__name__}.stanzas"]


def test_a_new_format_is_one_module(stanzas, study, run, tmp_path):
    write_table(path := tmp_path / "x.rec", ["item", "response"], [["007", "Rést."], [7, "Go, now."]])
    assert load(path)[0] == [["item", "response"], ["007", "Rést."], ["7", "Go, now."]]
    run("import", study.name, path)
    assert set(Response.objects.values_list("item__key", "text")) == {("007", "Rést."), ("7", "Go, now.")}
    with pytest.raises(Refusal, match=r"\.csv, \.tsv, \.jsonl, \.json, \.xlsx, \.parquet, \.rec\."):
        write_table(tmp_path / "x.xls", ["item"], [])
