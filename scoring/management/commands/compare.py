import json
import shlex
from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.labels import Ledger
from annotation.studies import find_study
from scoring.analyses.audit.changes import TITLES, compare_named, report_changes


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
        changes = compare_named(ledger, options["old"], options["new"], options["round"], options["field"])
        found, (old, new) = report_changes(changes), changes.titles
        if options["json"]:
            return self.stdout.write(json.dumps(found))
        self.say(changes.headline)
        keys = ("item",) if ledger.codebook.subject == "prompt" else ("item", "system", "condition", "repeat")
        for kind in filter(found.get, TITLES):
            self._list(f"{TITLES[kind]}:", [row for row in found["rows"] if row["change"] == kind], keys)
        if changes.aside:
            self._list(changes.aside, found["examples"], keys)
        audit = shlex.join(["adjudica", "audit", ledger.study.name, new, "--against", old])
        self.say(f"\nThese counts are unweighted. For the difference and its interval, run `{audit}`.")
        for warning in found["warnings"]:
            self.warn(warning)

    def _list(self, heading: str, rows: list[dict[str, Any]], keys: tuple[str, ...]) -> None:
        self.say(f"\n{heading}")
        for row in rows:
            key = " · ".join(filter(None, (row[name] for name in keys)))
            key += f" · “{' '.join(row['criterion'].split())}”" if "criterion" in row else ""
            lack = "no label" if row["change"] == "example" else "failed"
            self.say(f"  {key}: {row['old'] or lack} → {row['new'] or lack} (final: {row['final']})")
