"""Runs every `adjudica` command and Python example of the manual, in order, in an empty folder.

Models are the fake server on loopback, whatever address a page names. Between commands, simulated coders do their part.
"""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from django.core.management import get_commands as list_commands
from django.core.management import load_command_class

from adjudica.cli import COMMANDS
from adjudica.demo.triage import build_study
from annotation.models import Import, Round
from docs.reference import PAGE, write_reference
from tests.builders import rate
from tests.fake_llm import FakeLLM, completion

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `([^`]+)`[^\n]*\n\s*)?^```(\w*)\n(.*?)^```", re.M | re.S)
# What a page that starts in the middle of a study takes for granted, on top of the demo's data as `triage`.
GIVEN = {
    **{page: ["map triage gpt --model MODEL"] for page in ("audit.md", "coding.md", "correction.md", "results.md")},
    "planning.md": ["map triage gpt --model MODEL"],
    "offline.md": ["invite triage coder1 --role coder"],
    "other-mappers.md": [
        "map triage gpt --model MODEL",
        "map triage claude --model CONTRARY",
        "sample triage pilot --size 9",
    ],
}
# Their `map` commands are alternatives, not steps.
ALTERNATIVES = {"endpoints.md", "mappers.md"}
# These run until stopped, or replace the database. Tests with real processes cover them, and here they are only parsed.
ONLY_PARSED = {"serve", "demo", "worker", "restore", "migrate", "check"}


def parse(arguments):
    load_command_class(list_commands()[arguments[0]], arguments[0]).create_parser("adjudica", arguments[0]).parse_args(
        arguments[1:]
    )


def answer(request):
    if request.body.get("model") == "CONTRARY":  # so that a panel has ties
        return completion('{"action": "Escalate"}')
    asks_in_words = "Reply with one JSON object" in json.dumps(request.body) and not request.schema
    return completion('{"action": "Ask"}') if asks_in_words else None


class Reader:
    def __init__(self, run, llm, monkeypatch, page):
        self.run, self.llm, self.monkeypatch, self.page, self.count = run, llm, monkeypatch, page, 0

    def type(self, line):
        words = shlex.split(line, comments=True)
        if words[:1] == ["export"] and not words[1].startswith("ADJUDICA_"):
            self.monkeypatch.setenv(words[1].partition("=")[0], "a-test-key")
        elif words[:1] == ["adjudica"]:
            self.count += 1
            self.command(words[1:])

    def command(self, words):
        if words[0] in ONLY_PARSED:
            return parse(words)
        if words[0] == "undo-import" and words[-1].isdecimal():  # numbers go on from earlier tests
            words[-1] = str(Import.objects.latest("id").pk)
        if "--base-url" in words:
            words[words.index("--base-url") + 1] = self.llm.url
        elif "--model" in words:
            words += ["--base-url", self.llm.url]
        if words[0] == "map" and self.page.name in ALTERNATIVES and "--round" not in words:
            words[2] += str(self.count)
        target = words[words.index(">") + 1] if ">" in words else os.devnull
        Path(target).write_text(self.run(*words[: words.index(">") if ">" in words else None]))
        if words[0] == "sample":
            self.code(Round.objects.latest("id"))

    def code(self, round):
        for pick in round.picks.all():
            fields = round.study.codebook.fields
            values = {field.key: field.codes[0] for field in fields} | dict(
                zip([fields[0].key], pick.response.item.gold, strict=False)
            )
            for number in range(round.coders):
                rate(pick.response, f"simulated{number}", values, round=round)


@pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text())], ids=lambda page: page.name
)
@pytest.mark.thorough
def test_the_examples_run(page, transactional_db, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    if page.name == "README.md":
        text = (
            "".join(block[0] + "\n" for block in BLOCK.finditer((ROOT / "docs/first-study.md").read_text()) if block[1])
            + text
        )
    elif not re.search("^adjudica create triage", text, re.M) and "triage" in text:
        build_study("triage").items.update(split="validation")
    names, ran = {}, 0
    with FakeLLM(reply=answer) as llm:
        reader = Reader(run, llm, monkeypatch, page)
        for line in GIVEN.get(page.name, []):
            reader.type(f"adjudica {line}")
        for name, language, body in BLOCK.findall(text):
            if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(body)
            elif language == "python":
                exec(body, names)
                ran += 1
            elif language == "sh":
                for line in body.replace("\\\n", " ").splitlines():
                    reader.type(line)
    assert ran + reader.count or not re.search("^adjudica ", text, re.M)


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"migrate"}))
def test_each_command_has_an_example_that_parses(name):
    example = load_command_class(list_commands()[name], name).example.replace("\\\n", " ")
    commands = [shlex.split(line.partition(" > ")[0], comments=True) for line in example.splitlines()]
    own = [words[1:] for words in commands if words[:2] == ["adjudica", name]]
    assert own
    for words in own:
        parse(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_no_command_hides_in_a_block_that_is_not_run():
    blocks = [(page.name, *block[1:]) for page in PAGES if page != PAGE for block in BLOCK.findall(page.read_text())]
    assert [name for name, language, body in blocks if language != "sh" and re.search("^adjudica ", body, re.M)] == []


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == write_reference(), "run: python -m docs.reference"
