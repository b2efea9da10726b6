"""Runs every `adjudica` command and Python example of the manual, in order, in an empty folder.

Models are the fake server on loopback, whatever address a page names. Between commands, simulated coders do their part.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from django.core.management import get_commands as list_commands
from django.core.management import load_command_class

from adjudica.cli import COMMANDS
from adjudica.demo.triage import build_study
from annotation.models import Import, Round
from docs.reference import PAGE, write_reference
from tests.builders import rate
from tests.fake_llm import FakeLLM

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `([^`]+)`[^\n]*\n\s*)?^```(\w*)\n(.*?)^```", re.M | re.S)
RELEASE_1_WORDS = 26_657
# What a page that starts in the middle of a study takes for granted, on top of the demo's data as `triage`.
MAP = "map triage gpt --model MODEL"
GIVEN = {"coding.md": [MAP, "invite triage coder1 --role coder"], "results.md": [MAP], "scripts.md": [MAP]}
# Invented files in the layouts of published benchmarks, which their readers have already: a folder for each page.
FILES = ROOT / "tests" / "manual"
# These run until stopped, or replace the database. Tests with real processes cover them, and here they are only parsed.
ONLY_PARSED = {"serve", "demo", "worker", "restore", "migrate", "check"}


def parse(arguments):
    load_command_class(list_commands()[arguments[0]], arguments[0]).create_parser("adjudica", arguments[0]).parse_args(
        arguments[1:]
    )


class Reader:
    def __init__(self, run, llm):
        self.run, self.llm, self.count = run, llm, 0

    def type(self, line):
        words = shlex.split(line, comments=True)
        if words[:1] == ["adjudica"]:
            self.count += 1
            self.command(words[1:])

    def command(self, words):
        if words[0] in ONLY_PARSED:
            return parse(words)
        if words[0] == "undo-import" and words[-1].isdecimal():  # numbers go on from earlier tests
            words[-1] = str(Import.objects.latest("id").pk)
        if "--from" in words and "--yes" not in words:  # a reader is asked, and agrees
            words.append("--yes")
        if "--base-url" in words:
            words[words.index("--base-url") + 1] = self.llm.url
        elif "--model" in words:
            words += ["--base-url", self.llm.url]
        self.run(*words)
        if words[0] == "sample":
            self.code(Round.objects.latest("id"))

    def code(self, round):
        """They give gold where there is any, and otherwise what the file's judge gave."""
        for pick in round.picks.all():
            if gold := pick.response.item.gold:
                values = {round.study.codebook.fields[0].key: gold[0]}
            else:
                values = pick.response.ratings.earliest("id").values
            for number in range(round.coders):
                rate(pick.response, f"simulated{number}", values, round=round)


@pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text())], ids=lambda page: page.name
)
@pytest.mark.thorough
def test_the_examples_run(page, transactional_db, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if (FILES / page.stem).is_dir():
        shutil.copytree(FILES / page.stem, tmp_path, dirs_exist_ok=True)
    text = page.read_text()
    if "create triage" not in text and re.search(r"^adjudica \S+ triage|open_study", text, re.M):
        build_study("triage").items.update(split="validation")
    names, ran = {}, 0
    with FakeLLM() as llm:
        reader = Reader(run, llm)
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
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not exists(page.parent / link[0] if link[0] else page, link[1])] == []


def exists(path, anchor):
    if not anchor or not path.exists():
        return path.exists()
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", path.read_text()), re.M)
    return anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manual_is_shorter_than_release_1s():
    assert sum(len(page.read_text().split()) for page in PAGES[1:]) < RELEASE_1_WORDS


def test_no_command_hides_in_a_block_that_is_not_run():
    blocks = [(page.name, *block[1:]) for page in PAGES if page != PAGE for block in BLOCK.findall(page.read_text())]
    assert [name for name, language, body in blocks if language != "sh" and re.search("^adjudica ", body, re.M)] == []


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == write_reference(), "run: python -m docs.reference"
