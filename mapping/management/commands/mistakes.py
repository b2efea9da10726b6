import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from annotation import command
from annotation.labels import Ledger
from annotation.names import pick_mapper
from annotation.studies import find_study
from mapping.mappers.mistakes import Mistake, Mistakes


class Command(command.Command):
    help = "List what a mapper got wrong in tuning rounds, with the ids that `map --examples` takes."
    example = "adjudica mistakes triage gpt --round pilot"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("mapper", metavar="MAPPER", help="a mapper; NAME@2 picks a version")
        parser.add_argument("--round", default="", help="one tuning round (default: all of them)")
        parser.add_argument("--json", action="store_true", help="print the responses, with their whole text, as JSON")

    def handle(self, **options: Any) -> None:
        ledger = Ledger(find_study(options["study"]))
        mistakes = Mistakes(ledger, pick_mapper(ledger.raters, options["mapper"]), options["round"])
        rows = mistakes.read(mistakes.rows)
        if options["json"]:
            counts = {"compared": mistakes.compared, "wrong": mistakes.wrong}
            return self.stdout.write(json.dumps({"rows": list(map(asdict, rows)), **counts}))
        self.say(mistakes.summary)
        for row in rows:
            self._show(row, ledger.codebook.subject)
        if mistakes.wrong:
            self.say("\nTo teach it some, add `--examples ID,ID --new-version` to its map command, naming all to keep.")
        elif not mistakes.compared:
            self.say("Code the round, and run the mapper on it.")

    def _show(self, row: Mistake, subject: str) -> None:
        origin = () if subject == "prompt" else (row.system, row.condition, row.repeat)
        place = " · ".join(filter(None, (row.item, *origin)))
        self.say(f"\n{row.handle}  {place}{' (already an example)' * row.example}")
        for key, final in row.final.items():
            name = f"“{' '.join(row.criteria[key].split())}”" if key in row.criteria else key
            self.say(f"  {name}: {row.given.get(key, 'no label')} (final: {final})")
        texts = dict(zip(("A: ", "B: "), row.sides, strict=False)) or {"": row.response or row.prompt}
        for side, whole in texts.items():
            text = " ".join(whole[:1000].split())
            self.say(f"  {side}“{text[:200]}{'…' * (len(text) > 200)}”")
