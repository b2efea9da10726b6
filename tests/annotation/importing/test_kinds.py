"""Numbers, several labels, right or wrong, and the panels that raters see."""

import pytest

from annotation.errors import Refusal
from annotation.importing.undoing import undo_import
from annotation.models import Item, Study
from tests.annotation.importing.reading import count_rows, labels_of, responses, said
from tests.builders import rate

CODEBOOK = """
name = "Summaries"
panels = [{ attribute = "source", name = "Article" }]
fields = [
  { key = "quality", scale = "interval", labels = [1, 2, 3, 4, 5] },
  { key = "errors", multiple = true, labels = ["Entity", { code = "Out", name = "Out of article, or made up" }] },
]
"""


@pytest.fixture
def study(run, write):
    run("create", "kinds", "--codebook", write(CODEBOOK, "codebook.toml"))
    return Study.objects.get()


def test_numbers(study, load):
    text = "id,a.quality,b.quality,m,mean\n1,4.0,5,7,4.33\n2,2,,2,\n"
    summary = load(text, coders={"a": "a", "b": "b"}, mappers={"m": "m"})
    assert (labels_of(study, "final"), labels_of(study, "m")) == (["4.5", "2"], ["failed", "2"])
    assert "recorded as failures (1): '7'" in said(summary)
    load(text, final="mean")
    assert labels_of(study, "final") == ["4.33", "2"]


@pytest.mark.parametrize(
    ("cell", "options"), [("6", {"coders": {"a": "a"}}), ("4.5", {"coders": {"a": "a"}}), ("5.1", {"final": "a"})]
)
def test_a_persons_value_off_the_scale_is_refused(study, load, cell, options):
    with pytest.raises(Refusal, match=f"line 3, column 'a': '{cell}' is not on the scale of 'quality'"):
        load(f"id,a\n1,3\n2,{cell}\n", **options)
    assert not any(count_rows())


def test_the_mean_of_a_panel_of_mappers_comes_back_from_an_export(study, load, run, tmp_path):
    load("id,response\n1,Yes.\n")
    rate(study.responses.get(), "panel", "2.75", "mapper")
    run("export", "kinds", "--format", "wide", "--output", tmp_path / "wide.csv")
    run("import", "kinds", tmp_path / "wide.csv", "--mapper", "copy=panel")
    assert labels_of(study, "copy") == ["2.75"]


def test_a_decimal_comma_is_read_unless_it_may_mark_thousands(study, load):
    load("id;a;mean\n1;4,0;\n2;1;4,3333\n", coders={"a": "a"}, final="mean")
    assert labels_of(study, "final") == ["4", "4.3333"]
    with pytest.raises(Refusal, match="the comma in '3,125' may mark thousands or decimals"):
        load("id;mean\n1;3,125\n", final="mean")


def test_none_of_the_labels_differs_from_not_coded(study, load):
    cells = ["out; entity", ["Out of article, or made up"], "['Entity', 'Out']", "E;Out", [], "[]", "", None]
    rows = [{"id": number, "system": "s", "a.errors": cell, "b": {"errors": cell}} for number, cell in enumerate(cells)]
    load(rows, coders={"a": "a", "b": "b"}, spellings={"E": "Entity"})
    expected = ["Entity;Out", "Out", "Entity;Out", "Entity;Out", "[]", "[]", None, None]
    assert labels_of(study, "a", "errors") == labels_of(study, "b", "errors") == expected
    with pytest.raises(Refusal, match=r"line 1.*is not a label of 'errors'.*Put ; between labels"):
        load([{"id": 9, "a.errors": ["Entity", "Typo"]}], coders={"a": "a"})


def test_right_or_wrong_in_any_spelling(run, load):
    run("create", "qa", "--codebook", "correctness")
    right, wrong = (
        [True, "TRUE", "true", 1, 1.0, "Yes", "correct", "T"],
        [False, "FALSE", 0, "0.0", "no", "Incorrect", "F"],
    )
    rows = [{"id": number, "a": cell, "b": "True"} for number, cell in enumerate(right + wrong)]
    summary = load(rows, into=(study := Study.objects.get(name="qa")), coders={"a": "a"})
    assert labels_of(study, "a") == ["True"] * len(right) + ["False"] * len(wrong)
    assert "look like labels: 'b'" in said(summary) and "gold" not in said(summary)


def test_gold_is_refused_once_where_there_can_be_none(study, load):
    with pytest.raises(Refusal, match=r"^file\d.csv, line 2, column 'gold': gold is one label .* --attribute gold"):
        load("id,gold\n1,4\n2,5\n")
    assert load("id,gold\n1,4\n", attributes=["gold"]).changes


def test_a_panel_is_the_items_whichever_row_carries_it(study, load):
    summary = load("id,system,response,Source,tone\n1,a,Yes.,,dry\n1,b,No.,The news.,warm\n2,a,So.,,dry\n")
    assert [item.attributes for item in Item.objects.order_by("key")] == [{"source": "The news."}, {}]
    assert responses("attributes") == [{"tone": "dry"}, {"tone": "warm"}, {"tone": "dry"}]
    assert "no 'source', so raters will not see “Article”; if a column of another name" in said(summary)
    assert "give --column source=COL (1): '2'" in said(summary)
    assert "Article" not in said(load("id,system,response\n1,c,Well.\n"))


@pytest.mark.parametrize(
    ("options", "use"),
    [
        ({"columns": {"system": "source"}}, "the system"),
        ({"columns": {"response": "source"}}, "the response"),
        ({"coders": {"a": "source"}}, "labels"),
        ({"final": "source"}, "labels"),
        ({"across": {"system": "source,other"}}, "one system's column"),
    ],
)
def test_a_panel_cannot_show_what_is_hidden(study, load, options, use):
    with pytest.raises(Refusal, match=f"'source' is read as {use}, but the panel “Article” would show it"):
        load("id,source,other\n1,3,4\n", **options)
    assert not any(count_rows())


@pytest.mark.thorough
def test_another_column_can_fill_a_panel(run, load):
    run("create", "qa", "--codebook", "correctness")
    study, rows = (
        Study.objects.get(name="qa"),
        [{"id": 1, "model": "m", "gold": "Paris", "doc": {"a": "Rome", "b": "No."}}],
    )
    with pytest.raises(Refusal, match="If 'gold' holds its “Reference answer”, give --column reference=gold"):
        load(rows, into=study)
    for columns in ({"reference": "model"}, {"reference": "doc", "response": "doc.b"}):
        with pytest.raises(Refusal, match="would show it to raters"):
            load(rows, into=study, columns=columns)
    number = load(rows, into=study, columns={"reference": "gold"}).import_id
    assert list(Item.objects.values_list("gold", "attributes")) == [([], {"reference": "Paris"})]
    undo_import(study, number)
    load(rows, into=study, columns={"panel.reference": "doc.a", "response": "doc.b"}, attributes=["gold"])
    assert Item.objects.get().attributes == {"reference": "Rome"}


def test_an_item_has_one_text_for_a_panel(study, load):
    with pytest.raises(Refusal, match=r"line 3, column 'source'.* has one source here and another"):
        load("id,system,source\n1,a,One.\n1,b,Two.\n")
    load("id,source\n1,One.\n")
    with pytest.raises(Refusal, match="is stored with another source"):
        load("id,source\n1,Two.\n")


def test_a_panel_that_a_coder_has_seen_cannot_be_undone(study, load):
    load("id,response\n1,Yes.\n")
    number = load("id,source\n1,One.\n").import_id
    rate(study.responses.get(), "ann", {"quality": "3", "errors": "[]"})
    with pytest.raises(Refusal, match="1 rating"):
        undo_import(study, number)
