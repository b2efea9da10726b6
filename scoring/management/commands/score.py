from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.messages import Message
from scoring.analyses.contrasts import Contrast
from scoring.analyses.corrected import correct_study
from scoring.analyses.measures import score_study
from scoring.analyses.pairs import list_corrected_standings
from scoring.analyses.ranking import list_scores
from scoring.analyses.scope import shows_scores
from scoring.command import FiguresCommand, add_labels
from scoring.display.terminal import Block
from scoring.figures.rows import Results

_INSTEAD = {
    "by": "Correct one group at a time, with --where KEY=VALUE.",
    "differences": "It gives the paired differences already, so leave that out.",
}


class Command(FiguresCommand):
    help = "Score each system, beside the reliability of its labels."
    example = "adjudica score triage\nadjudica score triage --labels final,gpt --split validation"
    example += "\nadjudica score triage --labels gpt --corrected --contrast condition=natural,forced"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_labels(parser)
        parser.add_argument("--by", metavar="ATTRIBUTE", help="also score for each value of this, or each `tag`")
        parser.add_argument("--field", metavar="KEY", help="one of the fields that have scores (default: all)")
        parser.add_argument(
            "--where", type=command.attribute_value, action="append", metavar="KEY=VALUE", help="only these responses"
        )
        parser.add_argument("--contrast", metavar="KEY=A,B", help="add A less B, paired, for each system and pooled")
        parser.add_argument("--by-label", action="store_true", help="add confusion matrices, precision, recall and F1")
        parser.add_argument(
            "--differences", action="store_true", help="add paired differences between systems and between conditions"
        )
        parser.add_argument("--detail", action="store_true", help="with a comparison, print every figure and metric")
        parser.add_argument("--corrected", action="store_true", help="correct one mapper's scores from people's sample")
        super().add_arguments(parser)

    def handle(self, *, labels: list[str], corrected: bool, **options: Any) -> None:
        details = {name: options[name] for name in ("by", "by_label", "differences")}
        if corrected and (unfit := next((name for name in (*details, "verify") if options[name]), None)):
            remedy = _INSTEAD.get(unfit, "Leave one of them out.")
            raise Refusal(f"--corrected does not go with --{unfit.replace('_', '-')}. {remedy}")
        scope = self.open_scope(options, where=options["where"], field=options["field"])
        asked = {"every_pair": options["json"], "contrast": None}
        if options["contrast"] is not None:
            asked["contrast"] = Contrast.parse(options["contrast"])
        if not options["json"] and not shows_scores(scope.ledger.study):
            step = scope.suggest_step("mix", "the Label mix page", "mix", "--labels", ",".join(labels))
            return self.say(Message("This study labels prompts, which have no gold to score against. See ", step, "."))
        if corrected:
            boards = correct_study(scope, labels, **asked)
            return self.show(Results.join(boards), options, _chain(map(list_corrected_standings, boards)), wrap=False)
        fields = score_study(scope, labels, **asked, **details)
        systems = not (options["differences"] or asked["contrast"]) or any(
            options[name] for name in ("detail", "by", "by_label")
        )
        blocks = (list_scores(each, systems=systems, differences=options["detail"]) for each in fields)
        self.show(Results.join(fields), options, _chain(blocks))


def _chain(fields: Iterable[Iterable[Block]]) -> Iterator[Block]:
    for index, blocks in enumerate(fields):
        yield from (*[""] * bool(index), *blocks)
