from argparse import ArgumentParser
from typing import Any

from scoring.analyses.audit import audit_fields, audit_mapper
from scoring.analyses.audit.terminal import list_audit
from scoring.command import FiguresCommand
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
        parser.add_argument(
            "--field",
            metavar="KEY",
            help="one field, a rubric's score, `criteria` for all pooled, or FIELD:CODE (default: all)",
        )

    def handle(self, *, mapper: str, field: str | None, **options: Any) -> None:
        scope, details = self.open_scope(options), {name: options[name] for name in ("against", "epsilon")}
        if options["json"]:
            return self.show(audit_fields(scope, mapper, field, **details), options)
        audit = audit_mapper(scope, mapper, field=field or None, **details)
        self.show(audit.results, options, list_audit(audit, every_field=not field))
