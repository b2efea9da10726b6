from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from annotation.names import pick_mapper
from scoring.analyses.sources import list_readers, name_usual_among
from scoring.analyses.summary import Summary, summarise
from scoring.command import FiguresCommand
from scoring.display.terminal import Block, Styled, list_warnings
from scoring.figures.rows import list_some
from scoring.status import list_next_steps


class Command(FiguresCommand):
    help = "Say whether the mapper can be trusted, the ranking, what the correction changed, and what to do next."
    example = "adjudica results triage"
    verifiable = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--mapper", metavar="NAME", help="default: the one that the newest sample was drawn by")
        parser.add_argument("--field", metavar="KEY", help="one of the fields that have scores (default: the first)")
        parser.add_argument("--metric", metavar="KEY", help="the score to rank by (default: the first)")
        super().add_arguments(parser)

    def handle(self, *, mapper: str | None, field: str | None, metric: str | None, **options: Any) -> None:
        scope = self.open_scope(options, field=field)
        scope.require_responses()
        ledger, scope = scope.ledger, scope.list_scored()[0]
        heading = [scope.describe()]
        if not mapper and (titles := list(map(ledger.title, list_readers(ledger, scope.field)))):
            mapper = name_usual_among(ledger, titles, scope.field)
            if others := list_some(title for title in titles if title != mapper):
                heading.append(f"This is about the mapper {mapper}. --mapper chooses another: {others}.")
        summary = summarise(scope, pick_mapper(ledger.raters, mapper) if mapper else None, metric)
        self.show(summary.results, options, _list_summary(summary, heading), width=_fit_width(summary))
        if not options["json"]:
            steps = list_next_steps(scope, mapper, corrected=summary.settled)
            self.say("\n".join(["", "What should be done next?", *map(str, steps)] if steps else []))


def _fit_width(summary: Summary) -> int:
    """So that a system's name stays on one line."""
    columns = len(summary.table.columns) if summary.table else 0
    return min(max(80, 15 * columns + max((len(row.place.name) for row in summary.rows), default=0)), 140)


def _list_summary(summary: Summary, heading: list[str]) -> Iterator[Block]:
    yield from heading
    for answer in summary.answers:
        yield from ("", Styled(answer.question))
        yield from (answer.headline, *answer.details)
    if summary.table:
        blocks: list[Block] = ["", Styled(f"{summary.title}, with 95% intervals for new cases"), summary.table]
        yield from blocks
    yield from list_warnings(summary.cautions)
