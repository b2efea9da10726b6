"""Every pass over users' text is linear. Each input is so long that a quadratic pass would take far over the guard."""

import json
import random
import time
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.chat import read_turns
from annotation.codebook import parse_codebook
from annotation.errors import Refusal
from annotation.importing.prompts import spells_turns
from annotation.masking.finding import NameFilter
from annotation.reasoning import split_reasoning
from annotation.tables import fold_name, read_table
from annotation.tables.paths import ColumnIndex
from annotation.tables.reading import TableFile
from annotation.templatetags.pages import opening
from annotation.text import normalize
from annotation.workbooks.layout import make_id
from annotation.workbooks.write import split_cells
from benchmarks import linear
from benchmarks.linear import draw_fragments, repeat
from mapping.client.replies import read_completion, read_fault, scrub
from mapping.mappers.answers import BadAnswer, read_answer
from mapping.mappers.prompts import parse_template
from mapping.mappers.rules import StatedReader
from scoring.views.audit_cell import split_at_quote
from tests.builders import CODEBOOK

SIZE, GUARD_SECONDS = 300_000, 5
MARKS = "\u0301\u0316"
BOOK = parse_codebook(CODEBOOK.replace('scale = "ordinal"', 'stated = "## Answer:"'))
STATED = StatedReader(BOOK.primary)

# Each pass, with the prefixes and fragments that are hardest for it.
PASSES = {
    "rendering": (linear.PASSES["rendering"], [("|a|\n|-|\n" + "\n" * 20_000, " "), ("", "> # a\nb\n"), ("", "- ")]),
    "masking": (linear.PASSES["masking"], [("I am Claude. ", "Search on Google for it. "), ("", "I am Claude. ")]),
    "masking a trace": (linear.PASSES["masking a trace"], [("", "claude-")]),
    "the sieve": (lambda text: NameFilter(linear.NAMES).passes(text), [("", "a-")]),
    "an opening": (opening, [("", MARKS)]),
    "a column's name": (fold_name, [("a", MARKS), ("", "A")]),
    "a column's path": (lambda text: ColumnIndex(TableFile("t")).require(text), [("", "a.")]),
    "a label": (BOOK.primary.require, [("", "1"), ("1.", "0")]),
    "gold": (BOOK.primary.parse_gold, [("", "now/")]),
    "a codebook": (parse_codebook, [("", "a."), ("[", "a."), ("x = {", '"a".'), ("", '"\\"'), ("", "'''a")]),
    "a prompt": (lambda text: read_turns(f"[{text}]"), [("", "'a' "), ("", "["), ("", "1+")]),
    "chat messages": (
        lambda text: read_turns(f"[{{'role': 'system', {text}"),
        [("", "\\'"), ("", "role: "), ("", "{'a'} "), ("", "type = c("), ("", " ")],
    ),
    "a chat template": (read_turns, [("", "[INST]"), ("System:", "\nUser:"), ("", "["), ("<|", "<|im_start|>")]),
    "reasoning": (split_reasoning, [("", "<think></think>"), ("", "</think> "), ("", " ")]),
    "a template": (lambda text: parse_template(text, BOOK), [("{", " "), ("", "--- user --- ")]),
    "a mapper's reply": (lambda text: read_answer(BOOK, text), [("", "<think>"), ("", '{"a":')]),
    "a completion": (read_completion, [("", "[")]),
    "an endpoint's error": (lambda text: read_fault(400, {}, json.dumps({"code": text})), [("", "a_")]),
    "hiding a key": (lambda text: scrub(text, "sk-made-up-key"), [("", "sk-"), ("sk-", "*"), ("", "\\")]),
    "a quote": (lambda text: split_at_quote(text, text[: len(text) // 2] + "!"), [("", "a ")]),
    "a stated label": (
        lambda text: STATED.match(STATED.find_statement(text) or ""),
        [("## Answer: now", MARKS), ("## Answer: now.", " home"), ("## Answer: ", "- "), ("", "# Answer: now\n")],
    ),
    "a workbook's cells": (lambda text: split_cells(text, 80), [("", "a")]),
    "a workbook's id": (lambda text: make_id("k", 1, [text]), [("a", MARKS), ("a", "\uff9e" + MARKS)]),
}


def finish(work, *arguments):
    """Gives the result, or None for a refusal."""
    started, result = time.thread_time(), None
    with suppress(Refusal, BadAnswer):
        result = work(*arguments)
    assert time.thread_time() - started < GUARD_SECONDS, repr(arguments)[:100]
    return result


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", PASSES)
def test_repeated_fragments(name):
    work, hardest = PASSES[name]
    chance = random.Random(name)
    drawn = [(chance.choice(hardest)[0], fragment) for fragment in draw_fragments(2, chance.randrange(1000))]
    for prefix, fragment in hardest + drawn:
        finish(work, repeat(fragment, SIZE, prefix))


@pytest.mark.thorough
def test_many_distinct_names():
    names = [f"n{number}" for number in range(60_000)]
    assert finish(parse_template, "".join(f"${name} " for name in names), BOOK) is None
    assert finish(parse_codebook, "fields = [" + "{}," * 20_000 + "]") is None


def test_a_prompt_of_many_turns():
    turn = {"role": "user", "text": "😀" * 99}
    assert finish(spells_turns, [{"role": "user", "text": turn["text"] * 25_000}], [turn] * 25_000)


def test_wide_files(tmp_path):
    (tmp_path / "blank.csv").write_text("item" + "," * 20_000 + "\n1" + "," * 20_000 + "\n")
    assert finish(read_table, tmp_path / "blank.csv").columns == ["item"]
    keys = [f"k{number}" for number in range(16_000)]
    (tmp_path / "sparse.jsonl").write_text("".join(f'{{"{key}": 1}}\n' for key in keys))
    assert finish(read_table, tmp_path / "sparse.jsonl").columns == keys


def test_gold_with_thousands_of_parts_is_read():
    assert BOOK.primary.parse_gold("now/home/" * 2000 + "now") == ["home", "now"]


def test_only_a_key_is_refused_for_its_dots():
    dotted = "a." * 50 + "a"
    for quotes in ('"', "'", '"""', "'''"):
        source = CODEBOOK.replace('"Code the next step."', f"{quotes}{dotted}{quotes} # {dotted}")
        assert parse_codebook(source).instructions == dotted
    with pytest.raises(Refusal, match=r"more than 20 dots \(at line 2\)"):
        parse_codebook(f"name = '''a''''\n{dotted} = 1")


@given(st.text("ae ﬁ각ｶ\uff9e\u1100\u1161\u0f73😀" + MARKS, max_size=90), st.sampled_from(["NFC", "NFKC"]))
def test_normalizing_in_pieces_changes_no_ordinary_text(text, form):
    assert normalize(form, f"{text}é" * 5) == unicodedata.normalize(form, f"{text}é" * 5)
