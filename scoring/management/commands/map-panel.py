from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from django.db import transaction

from annotation.command import comma_list, positive
from annotation.errors import Refusal
from annotation.labels import Ledger
from mapping.client.requests import UNENCRYPTED
from mapping.command import DRY_RUN, LocalCommand
from mapping.mappers.llm import LlmTask
from mapping.mappers.panel import map_panel
from mapping.mappers.repeats import RepeatPlan, check_key, freeze_repeats, plan_repeats
from mapping.mappers.results import start_run
from mapping.mappers.status import has_repeats
from mapping.mappers.versions import MapperRequest, pin
from mapping.runs.budget import format_dollars
from scoring.analyses.agreement import compare_raters, list_agreement
from scoring.analyses.scope import Scope
from scoring.display.terminal import render


class Command(LocalCommand):
    help = "Combine mappers, or repeats of one, by strict majority. Run it again to settle what had failed."
    example = """
adjudica map-panel triage panel --of gpt,claude,baseline
adjudica map-panel triage gpt3 --of gpt --repeats 3 --dry-run
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--of", type=comma_list, required=True, metavar="A,B,...", help="the members; NAME@2 picks a version")
        add("--repeats", type=positive, metavar="N", help="run one LLM mapper N times in all, with fresh calls")
        add("--dry-run", action="store_true", help="with --repeats, show the number of calls and send nothing")

    def handle(self, *, of: list[str], repeats: int | None, dry_run: bool, **options: Any) -> None:
        request = self.read_request(options)
        if repeats:
            if len(of) > 1:
                raise Refusal("--repeats repeats one mapper. Give --of one name.")
            planned = plan_repeats(request, of[0], repeats)
            if dry_run:
                return self._preview(request, planned)
            of = self._repeat(request, planned)
        elif dry_run:
            raise Refusal("--dry-run goes with --repeats. Without it, a panel makes no call.")
        self.report(run := map_panel(request, of))
        if has_repeats(run.mapper):
            results = compare_raters(Scope(Ledger(request.study)), of)
            self.say("\nThe mapper's agreement with itself, which shows how steady it is and not how right:")
            self.stdout.write(
                render(list_agreement(results, brief=True), styled=self.stdout.isatty() and not options["no_color"])
            )

    def _preview(self, request: MapperRequest, planned: RepeatPlan) -> None:
        with transaction.atomic():  # meets every refusal that a real run would
            freeze_repeats(request, planned)
            transaction.set_rollback(True)
        self.announce(_describe_repeats(planned))
        self.say(DRY_RUN)

    def _repeat(self, request: MapperRequest, planned: RepeatPlan) -> list[str]:
        check_key(planned)
        _, members = freeze_repeats(request, planned)
        self.announce(_describe_repeats(planned))
        for member, plan in zip(members, planned.plans, strict=True):
            if plan.calls:
                self.follow(LlmTask(start_run(member, plan.options)), self.sum_up_calls)
        return [pin(member.rater) for member in members]


def _describe_repeats(planned: RepeatPlan) -> Iterator[str]:
    if not planned.calls:
        yield "Every repeat has labelled everything, so there is no call."
        return
    yield planned.headline
    if planned.address.is_exposed:
        yield UNENCRYPTED
    if planned.dollars is not None:
        yield f"About {format_dollars(planned.dollars)} at the prices of its last run."
    if (budget := planned.plans[0].options.budget) is not None:
        yield f"Each repeat stops at that run's budget of {format_dollars(budget)}."
