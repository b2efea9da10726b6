import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from annotation import command
from annotation.codebook import Codebook, parse_codebook
from annotation.codebook.json_schema import read_notes
from annotation.codebook.parsing import replace_instructions
from annotation.errors import Refusal
from annotation.importing.findings import ImportSummary
from annotation.importing.options import ImportOptions, NamedFile, read_flags
from annotation.importing.uploads.proposals.codebooks import ProposedCodebook
from annotation.importing.uploads.proposals.kinds import KINDS, PAIR, PASS
from annotation.importing.uploads.starting import create_from_files, propose_study
from annotation.jobs.progress import show_progress
from annotation.labels import Ledger
from annotation.management.importing import add_import_flags, describe_import, name_paths
from annotation.protection import protecting
from annotation.storage.outputs import write_text
from annotation.studies import built_in_codebooks, create_study, load_codebook
from annotation.text import count_of, join_words

_KINDS = "; ".join(f"{name}: {kind.example}" for name, kind in KINDS.items())
_TO_CORRECT = (
    "To correct a column, add --mapper NAME=COL, --coder NAME=COL, --column ROLE=COL or --attribute COL. "
    "To edit the codebook, add --save-codebook FILE."
)


class Command(command.Command):
    help = "Start a study from files of judged answers, or from a codebook."
    example = """
adjudica create trivia --from answers.csv --kind pass
adjudica create triage --codebook care-bench
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add, built_in = parser.add_argument, ", ".join(built_in_codebooks())
        add("--from", dest="files", nargs="+", type=Path, metavar="FILE", help="import these; all or nothing")
        add("--kind", choices=KINDS, help=f"propose the codebook and the columns' roles. What is judged? {_KINDS}")
        add("--yes", action="store_true", help="confirm the proposal without being asked")
        add("--save-codebook", type=Path, metavar="FILE", help="write the proposed TOML to edit, and create nothing")
        add("--codebook", metavar="NAME_OR_FILE", help=f"a TOML file, a JSON schema, or one of: {built_in}")
        add("--instructions", type=Path, metavar="FILE", help="text to replace its instructions")
        add_import_flags(parser.add_argument_group("how the files are read, as for import"))
        self._misuse = parser.error

    def handle(self, *, study: str, files: list[Path] | None, kind: str | None, **given: Any) -> None:
        options = read_flags(given, "--{}")
        if not (given["codebook"] or (files and kind)):
            self._misuse(f"give --from FILE and --kind {'|'.join(KINDS)}, or --codebook")
        if not files and (kind or options != ImportOptions(attributes=[], strata=[])):
            self._misuse("--kind and the options for reading files need --from FILE")
        if given["save_codebook"] and not kind:
            self._misuse("--save-codebook writes what --kind proposes")
        source = load_codebook(given["codebook"]) if given["codebook"] else ""
        named, proposed = name_paths(files or []), None
        if kind:
            with show_progress(self.stderr, "Reading"):
                proposed, options = propose_study(study, kind, named, options, source)
            source = proposed.source
        if given["instructions"]:
            source = replace_instructions(source, given["instructions"])
        if path := given["save_codebook"]:
            with protecting(None, inputs=files or ()):
                write_text(path, source)
            self.say(f"Wrote {path}, and created nothing. Once it is edited, give --codebook {path} in its place.")
        elif named:
            self._create_from(study, source, named, options, proposed, is_confirmed=given["yes"])
        else:
            self._announce(study, create_study(study, source).codebook, source)
            self.say(f"Next: adjudica import {study} FILE")

    def _create_from(
        self,
        name: str,
        source: str,
        files: list[NamedFile],
        options: ImportOptions,
        proposed: ProposedCodebook | None,
        *,
        is_confirmed: bool,
    ) -> None:
        from scoring.status import measure_status  # which loads the analyses

        def approve(summary: ImportSummary) -> bool:
            assert proposed
            bar.close()
            self.say("\n".join([*_describe(proposed, parse_codebook(source)), "", *describe_import(summary)]))
            for note in proposed.notes:
                self.say(f"Note: {note}")
            return is_confirmed or self._ask(name)

        with ExitStack() as bar:
            progress = bar.enter_context(show_progress(self.stderr, "Reading"))
            ask = approve if proposed else None
            made = create_from_files(name, source, files, options, progress=progress, approve=ask)
        if not made:
            raise Refusal("Nothing was created.")
        study, summary = made
        for line in () if proposed else describe_import(summary):
            self.say(line)
        self._announce(name, study.codebook, source)
        # A round takes a mapper's failures too, so where one is due it comes first.
        for step in sorted(measure_status(Ledger(study)).steps, key=lambda step: step.page != "rounds")[:1]:
            self.say(f"Next: {step.text}\n    {step.command or f'adjudica serve, then {step.action.label}'}")

    def _ask(self, name: str) -> bool:
        self.say(f"\n{_TO_CORRECT}")
        if not (sys.stdin and sys.stdin.isatty()):
            raise Refusal("Nothing was created, since there is no terminal to ask at. To confirm this, add --yes.")
        try:
            return input(f"Create the study {name} like this? [y/N] ").strip().lower() in ("y", "yes")
        except EOFError:
            return False

    def _announce(self, name: str, book: Codebook, source: str) -> None:
        keys = [field.key for field in (book.non_criteria if book.rubric else book.fields)]
        coded = ", ".join(keys + ["each item's own criteria"] * bool(book.rubric))
        self.say(f"Created the study {name}, which codes: {coded}.")
        for note in read_notes(source):
            self.say(note)


def _describe(proposed: ProposedCodebook, book: Codebook) -> Iterator[str]:
    scored, counts = book.primary, dict(proposed.counts)
    yield f"Codebook: {f'the built-in {proposed.built_in}' if proposed.built_in else book.name}"
    yield f"  Instructions  {' '.join(book.instructions.split())}"
    if book.rubric:
        yield "  Question      Is each of the item's criteria met?"
    else:
        yield f"  Question      {'; '.join(field.title for field in book.fields)}"
        if proposed.automatic.kind in (PASS, PAIR) and counts:
            meant = {text: scored.title_of(scored.match(text) or "no verdict") for text in counts}
            labels = [f"{text} ({count:,}) as “{meant[text]}”" for text, count in counts.items()]
        else:
            labels = [f"{x.code} ({counts[x.code]:,})" if x.code in counts else x.code for x in scored.labels]
        order = ", lowest first" if scored.scale == "ordinal" else ""
        yield f"  Answers       {', '.join(labels) or scored.typed}{order}"
    if shown := proposed.uses.get("shown"):
        yield f"  Coders see    only {join_words([repr(name) for name in shown])}"
    if proposed.unread:
        yield f"  Unreadable    {count_of(proposed.unread, 'verdict')}, which will be the mappers' failures"
