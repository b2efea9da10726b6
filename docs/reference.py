"""Writes docs/reference.md from the commands' own help: `python -m docs.reference`."""

import os
from argparse import SUPPRESS, Action
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import django
from django.core.management import get_commands, load_command_class

from adjudica.cli import COMMANDS, GROUPS

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Command reference

Generated from the commands' help by `python -m docs.reference`. Each also runs as `python manage.py COMMAND`, and so do
Django's own, such as `check`. The environment's settings are in [Hosting](hosting.md#settings).

The exit status is 0 when done, 2 for wrong usage, and 1 when refused or stopped. Standard error then names the cause
and the remedy.

## Shared options

These mean the same in each command that lists them.
"""
MIGRATE = "### migrate\n\nBring the database up to date. Only PostgreSQL needs it as a step of its own.\n"
SHARED_BY = 3
BORROWS = {"create": "import", "generate": "map"}


class Option(NamedTuple):
    name: str
    value: str
    meaning: str
    required: bool

    @classmethod
    def of(cls, action: Action) -> "Option":
        choices = "|".join(map(str, action.choices or ()))
        value = "" if action.nargs == 0 else choices or str(action.metavar or action.dest.upper())
        name = "".join(action.option_strings[:1])
        return cls(name, value, (action.help or "").replace("%%", "%"), bool(action.required and name))

    def __str__(self) -> str:
        spelling = f"`{f'{self.name} {self.value}'.strip()}`" + " (required)" * self.required
        return "- " + ": ".join(filter(None, [spelling, self.meaning]))


def list_options(name: str) -> list[Option]:
    actions = load_command_class(get_commands()[name], name).create_parser("adjudica", name)._actions
    return [Option.of(each) for each in actions if each.help != SUPPRESS and each.dest not in ("help", "study")]


def describe_command(name: str, options: list[Option], elsewhere: dict[str, list[Option]]) -> str:
    """Options that are described `elsewhere` are only named, after its link."""
    command = load_command_class(get_commands()[name], name)
    lines = [str(option) for option in options if not any(option in others for others in elsewhere.values())]
    for link, others in elsewhere.items():
        if also := ", ".join(f"`{option.name}`" for option in options if option in others):
            lines.append(f"- {link}: {also}")
    parts = [f"### {name}", command.help, f"```text\n{command.example.strip()}\n```", "\n".join(lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_reference() -> str:
    options = {name: list_options(name) for name in COMMANDS if name != "migrate"}
    counts = Counter(option for each in options.values() for option in each if option.name)
    shared = sorted(option for option, count in counts.items() if count >= SHARED_BY)
    parts = [INTRODUCTION, "".join(f"{option}\n" for option in shared)]
    for title, names in GROUPS.items():
        parts.append(f"## {title}\n")
        for name in names:
            elsewhere = {"[Shared](#shared-options)": shared}
            if source := BORROWS.get(name):
                elsewhere[f"As for [{source}](#{source})"] = options[source]
            parts.append(MIGRATE if name == "migrate" else describe_command(name, options[name], elsewhere))
    return "\n".join(parts)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "adjudica.settings"
    django.setup()
    PAGE.write_text(write_reference(), encoding="utf-8")
