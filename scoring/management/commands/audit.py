from argparse import ArgumentParser
from typing import Any

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.studies import find_study
from scoring.audit import audit_mapper, summarise_fields
from scoring.audit.terminal import render_audit
from scoring.command import FiguresCommand
from scoring.figures import Results
from scoring.results import Scope
from scoring.stats.panel import EPSILON


class Command(FiguresCommand):
    help = "Say whether a mapper can be trusted, from its labels and people's."
    example = "adjudica audit triage gpt\nadjudica audit triage gpt@2 --against gpt@1"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("mapper", metavar="MAPPER", help="NAME for its newest version, or NAME@2")
        parser.add_argument(
            "--epsilon",
            type=float,
            default=EPSILON,
            metavar="E",
            help="the alternative annotator test's allowance: 0.2 for experts (default), 0.15 skilled, 0.1 crowd",
        )
        parser.add_argument("--against", metavar="OTHER_MAPPER", help="compare the two on the same responses")
        parser.add_argument("--field", metavar="KEY", help="one field (default: all)")

    def handle(self, *, study: str, **options: Any) -> None:
        ledger = Ledger(find_study(study), version=options["codebook_version"])
        scope = Scope(ledger, split=options["split"], seed=options["seed"], verify=options["verify"])
        fields = [options["field"]] if options["field"] else [field.key for field in ledger.codebook.fields]
        mapper, results = options["mapper"], Results()
        for field in fields if options["json"] else [options["field"] or None]:
            audit = audit_mapper(scope, mapper, field=field, against=options["against"], epsilon=options["epsilon"])
            results.add(audit.results)
        if options["json"]:
            self.stdout.write(results.to_json())
        else:
            summary = summarise_fields(scope, mapper) if len(fields) > 1 else {}
            self.stdout.write(render_audit(audit, summary, styled=self.stdout.isatty() and not options["no_color"]))
        if any(row.verified is False for row in results.rows):
            raise Refusal("A figure differs from the library's: see the warnings. Do not publish it; report the fault.")
