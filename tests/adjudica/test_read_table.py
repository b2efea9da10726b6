import json
import subprocess
import sys

import pytest

import adjudica

pytestmark = pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return adjudica.read_table(str(path), **options).to_dict("list")

    return read


def test_cells_stay_text_and_a_likely_word_for_nothing_is_only_pointed_out(read):
    table = "Results\nid;response;ann\n007;NA;None\n7;Go.;\n"
    with pytest.warns(adjudica.AdjudicaWarning, match="missing NA") as caught:
        assert read(table) == {"id": ["007", "7"], "response": ["NA", "Go."], "ann": ["None", None]}
    assert caught[0].filename == __file__
    assert read(table, missing="NA")["response"] == [None, "Go."]


def test_an_encoding_is_named_as_for_the_command(read):
    content = "id,response\np1,すぐに医師に相談してください\n".encode("shift-jis")
    with pytest.raises(adjudica.Refusal, match="encoding"):
        read(content)
    assert read(content, encoding="shift-jis")["response"] == ["すぐに医師に相談してください"]


def test_named_roles_and_raters_get_columns(read):
    chat = str([{"role": "system", "content": "Arm B."}, {"role": "user", "content": "Cough?"}])
    rows = [{"n": 1, "prompt": chat, "out": {"text": "<think>Hm.</think>Rest."}, "votes": "['low', 'high']"}]
    document = json.dumps({"run": {"rows": rows, "notes": [{"id": 1}]}})
    options = {"column": {"item": "n", "response": "out.text"}, "coder": "w2=votes.1", "set": ["system=north"]}
    assert read(document, records="run.rows", reasoning_apart=True, **options) == {
        **{"n": ["1"], "prompt": ["Cough?"], "out": [rows[0]["out"]], "votes": [rows[0]["votes"]]},
        **{"item": ["1"], "response": ["Rest."], "system": ["north"], "reasoning": ["Hm."], "w2": ["high"]},
    }
    with pytest.raises(adjudica.Refusal, match=r"response=out\.text"):
        read(document, records="run.rows", column="response=out")
    with pytest.raises(adjudica.Refusal, match="no column 'output'"):
        read(document, records="run.rows", column="response=output")


def test_no_column_is_overwritten_by_a_rater(read):
    with pytest.raises(adjudica.Refusal, match="has a column 'gold' already"):
        read("id,gold,ann\n1,a,b\n", coder={"gold": "ann"})


@pytest.mark.parametrize("across", [{"system": ["north", "south"]}, "system=north,south", {"system": "*th"}])
def test_a_wide_table_is_made_long(read, across):
    long = {"system": ["north", "south"], "response": ["Rest.", None], "id": ["p1", "p1"]}
    assert read("id,north,south\np1,Rest.,\n", across=across) == long


@pytest.mark.thorough
def test_it_needs_no_django(tmp_path):
    (path := tmp_path / "table.csv").write_text("id\n1\n")
    code = "import adjudica, sys; print(len(adjudica.read_table(sys.argv[1])), 'django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stdout == "1 False\n"


def test_an_empty_list_is_not_dropped_in_silence(tmp_path):
    (path := tmp_path / "tags.csv").write_text("item,tags\n1,[]\n2,A;B\n")
    assert list(adjudica.read_table(path).tags) == ["[]", "A;B"]
    with pytest.warns(adjudica.AdjudicaWarning, match="none of these"):
        assert list(adjudica.read_table(path, final="tags").final) == [None, "A;B"]
