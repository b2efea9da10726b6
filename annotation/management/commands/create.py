from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.codebook.json_schema import read_notes
from annotation.codebook.parsing import replace_instructions
from annotation.studies import built_in_codebooks, create_study, load_codebook


class Command(command.Command):
    help = "Create a study from a built-in codebook, a TOML file or a JSON schema."
    example = "adjudica create triage --codebook care-bench"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        built_in = ", ".join(built_in_codebooks())
        parser.add_argument("--codebook", required=True, metavar="NAME_OR_FILE", help=f"a file, or one of: {built_in}")
        parser.add_argument("--instructions", type=Path, metavar="FILE", help="text to replace its instructions")

    def handle(self, *, study: str, codebook: str, instructions: Path | None, **options: Any) -> None:
        source = load_codebook(codebook)
        if instructions:
            source = replace_instructions(source, instructions)
        book = create_study(study, source).codebook
        keys = [field.key for field in (book.non_criteria if book.rubric else book.fields)]
        coded = ", ".join(keys + ["each item's own criteria"] * bool(book.rubric))
        self.say(f"Created the study {study}, which codes: {coded}.")
        for note in read_notes(source):
            self.say(note)
        self.say(f"Next: adjudica import {study} FILE")
