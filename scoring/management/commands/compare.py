import json
import shlex
from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.names import pick_mapper
from annotation.studies import find_study
from annotation.text import count_of
from scoring.analyses.audit.changes import find_changes, list_changes, remind_of_tuning

_TITLES = {"fixed": "Fixed", "broke": "Broke", "newly_failed": "Newly failed", "no_longer_failed": "No longer failed"}


class Command(command.Command):
    help = "List the responses that a new version of a mapper fixed and broke, against final labels."
    example = "adjudica compare triage gpt@1 gpt@2 --round pilot"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("old", metavar="OLD", help="a mapper, such as gpt@1")
        parser.add_argument("new", metavar="NEW", help="another, such as gpt@2")
        parser.add_argument("--round", help="only this round's responses")
        parser.add_argument("--field", metavar="KEY", help="the field (default: the scored one)")
        parser.add_argument("--json", action="store_true", help="print the responses, counts and warnings as JSON")

    def handle(self, **options: Any) -> None:
        ledger = Ledger(find_study(options["study"]))
        old, new = (pick_mapper(ledger.raters, options[side]) for side in ("old", "new"))
        round = ledger.round(options["round"]) if options["round"] else None
        field = ledger.codebook.field(options["field"] or ledger.codebook.primary.key)
        changes, scope = find_changes(ledger, field, old, new, round), f" in the round {round.name}" if round else ""
        rows, compared = list_changes(changes), int(changes.compared.sum())
        if not compared and not rows:
            raise Refusal(f"No response{scope} has a final label and one from each mapper. Code some, and run both.")
        counts = {kind: int(chosen.sum()) for kind, chosen in changes.kinds.items()}
        warnings = remind_of_tuning(changes, round)
        if options["json"]:
            return self.stdout.write(json.dumps({"rows": rows, "compared": compared, **counts, "warnings": warnings}))
        self.say(
            f"Against final labels of {field.key}, {ledger.title(new)} fixed {counts['fixed']:,} and broke "
            f"{counts['broke']:,} of the {count_of(compared, 'response')}{scope} "
            f"that it and {ledger.title(old)} labelled."
        )
        for kind in filter(counts.get, counts):
            self.say(f"\n{_TITLES[kind]}:")
            for row in (row for row in rows if row["change"] == kind):
                key = " · ".join(filter(None, (row[name] for name in ("item", "system", "condition", "repeat"))))
                self.say(f"  {key}: {row['old'] or 'failed'} → {row['new'] or 'failed'} (final: {row['final']})")
        audit = shlex.join(["adjudica", "audit", ledger.study.name, ledger.title(new), "--against", ledger.title(old)])
        self.say(f"\nThese counts are unweighted. For the difference and its interval, run `{audit}`.")
        for warning in warnings:
            self.warn(warning)
