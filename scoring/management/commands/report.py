from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.jobs.progress import show_progress
from annotation.protection import protecting
from annotation.storage.outputs import write_text
from annotation.studies import find_study, log_event
from annotation.text import join_words
from scoring.command import read_seed
from scoring.report import ReportOptions, build_report, preview_report, render_report, write_assets


class Command(command.Command):
    help = (
        "Print the methods paragraph, or write a draft results section with full methods as one HTML file. "
        "Neither holds a response or a coder's name."
    )
    example = "adjudica report triage\nadjudica report triage --output report.html --assets paper"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("--output", type=Path, metavar="FILE.html", help="write the whole report")
        add(
            "--assets",
            type=Path,
            metavar="FOLDER",
            help="also write tables as CSV and LaTeX, charts as SVG, and figures as JSON",
        )
        add(
            "--mappers",
            type=command.comma_list,
            metavar="A,B",
            help="default: the one that the audit sample was drawn for",
        )
        add("--split", help="only the items of this split")
        add("--where", type=command.attribute_value, action="append", metavar="KEY=VALUE", help="only these responses")
        add("--contrast", metavar="KEY=A,B", help="add A less B, paired, for each system and pooled")
        add("--names", action="store_true", help="show coders' names")
        add("--examples", action="store_true", help="quote some responses that a mapper got wrong, with their prompts")
        add("--all-pairs", action="store_true", help="above 30 systems, compare every pair, not just neighbours")
        add("--seed", type=read_seed, default=0, metavar="N", help="of the intervals (default: 0)")

    def handle(self, *, study: str, output: Path | None, assets: Path | None, **options: Any) -> None:
        chosen = ReportOptions(**{f.name: options[f.name] for f in fields(ReportOptions)})
        if output:
            return self._write(study, chosen, output, assets)
        if assets:
            raise Refusal("The tables and charts come with the whole report. Add --output report.html.")
        preview = preview_report(find_study(study), chosen)
        self.say(preview.paragraph)
        self.warn("\nFor the tables, the findings and the methods in full, add --output report.html.")
        self._name_others(chosen, preview.others)
        for step in preview.remaining:
            self.warn(f"Still to do: {step}")

    def _name_others(self, chosen: ReportOptions, others: list[str]) -> None:
        if others and not chosen.mappers:
            self.warn(f"This leaves out {join_words(others)}. Choose the mappers with --mappers A,B.")

    def _write(self, study: str, chosen: ReportOptions, output: Path, assets: Path | None) -> None:
        if output.suffix.lower() not in (".html", ".htm"):
            raise Refusal(
                f"A report is HTML, so name it {output.stem or 'report'}.html. For a PDF, print it from a browser."
            )
        found = find_study(study)
        with protecting(found) as outputs:
            outputs.check(output)
            with show_progress(self.stderr, "Computing figures"):
                report = build_report(found, chosen)
            write_text(output, render_report(report))
            written = write_assets(report, assets) if assets else []
        log_event(found, None, "exported", "report")
        self.say(f"Wrote {output}.")
        if assets:
            self.say(f"Wrote {len(written)} files to {assets}.")
        self._name_others(chosen, report.others)
        for step in report.remaining:
            self.say(f"Still to do: {step}")
