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
from scoring.command import read_seed
from scoring.report import ReportOptions, build_report, render_report, write_assets


class Command(command.Command):
    help = (
        "Write a draft results section, with its methods, as one HTML file. It holds no patient text or coder's name."
    )
    example = "adjudica report triage --output report.html --assets paper"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("--output", required=True, type=Path, metavar="FILE.html")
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

    def handle(self, *, study: str, output: Path, assets: Path | None, **options: Any) -> None:
        if output.suffix.lower() not in (".html", ".htm"):
            raise Refusal(
                f"A report is HTML, so name it {output.stem or 'report'}.html. For a PDF, print it from a browser."
            )
        chosen = ReportOptions(**{f.name: options[f.name] for f in fields(ReportOptions)})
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
        for step in report.remaining:
            self.say(f"Still to do: {step}")
