"""Where a study stands, and what its lead should do next."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, cast

import numpy as np
from django.urls import reverse_lazy

from annotation.importing.pairing import list_systems
from annotation.labels import FAILED, MISSING, Labels, Ledger, State
from annotation.labels.columns import Mask, natural_order
from annotation.labels.demand import find_team
from annotation.messages import Action
from annotation.models import Rater, Round
from annotation.names import name_round
from annotation.rounds.practice import Practice, mark_coders
from annotation.rounds.progress import RoundProgress, measure_rounds
from annotation.rounds.suggestion import suggest_round
from annotation.text import count_of, join_words
from mapping.mappers.status import name_state
from mapping.models import Run
from scoring.analyses.corrected import find_random_round
from scoring.analyses.scope import Scope
from scoring.analyses.sources import find_fields
from scoring.figures.rows import list_some

_HALTED = (Run.State.PAUSED, Run.State.STOPPED, "interrupted")
_LABELS = {
    "keeping": "Unfreeze",
    "queue": "Adjudicate",
    "people": "Invite",
    "pair": "Make pairs",
    "desk": "Code",
    "summary": "Results",
}
"""Of the links to pages whose name is not their label."""


@dataclass(frozen=True)
class MapperProgress:
    name: str
    labelled: int
    failed: int
    total: int


@dataclass(frozen=True)
class Step:
    text: str
    page: str
    action: Action

    @property
    def command(self) -> str:
        """Empty where only a page can do it."""
        return self.action.line if self.action.command else ""

    def __str__(self) -> str:
        way = self.command or f"adjudica serve, then the {self.action.label} page"
        return f"- {self.text}\n    {way}"


@dataclass(frozen=True)
class Status:
    items: int
    responses: int
    pairs: int
    systems: int
    final: int
    disputes: int
    rounds: list[RoundProgress]
    mappers: list[MapperProgress]
    steps: list[Step]

    @property
    def subjects(self) -> int:
        return self.pairs or self.responses


def measure_status(ledger: Ledger) -> Status:
    responses, primary = ledger.responses, ledger.codebook.primary
    answered = ~responses.failed
    mappers = []
    for mapper in ledger.mappers:
        asked, labels = _read_progress(ledger, mapper)
        counts = (int(mask[asked & answered].sum()) for mask in (labels >= 0, labels == FAILED, asked))
        mappers.append(MapperProgress(ledger.title(mapper), *counts))
    systems = list_systems(ledger.study) if responses.sides else responses.system.names
    status = Status(
        items=ledger.study.items.count(),
        responses=ledger.study.responses.filter(side_a=None).count() if responses.sides else len(responses),
        pairs=len(responses) if responses.sides else 0,
        systems=len(systems),
        final=int((ledger.finals(primary).labels[answered] >= 0).sum()),
        disputes=int(ledger.any_field(State.DISPUTED).sum()),
        rounds=measure_rounds(ledger),
        mappers=mappers,
        steps=[],
    )
    status.steps.extend(_choose_steps(ledger, status, systems))
    return status


def _read_progress(ledger: Ledger, mapper: Rater) -> tuple[Mask, Labels]:
    """Where its fields apply, and its labels of the scored one. A mapper of other fields fails where any fails."""
    responses, fields = ledger.responses, find_fields(ledger, mapper)
    if fields[0] is ledger.codebook.primary:
        return responses.applies(fields[0]), ledger.labels(mapper, fields[0])
    asked, labels, given = (
        np.zeros(len(responses), bool),
        np.full(len(responses), MISSING),
        ledger.sparse_labels(fields, [mapper]),
    )
    asked[np.concatenate([responses.select(field.only) for field in fields])] = True
    labels[given.rows] = 0
    labels[given.rows[given.values == FAILED]] = FAILED
    return asked, labels


def describe_status(status: Status) -> dict[str, Any]:
    """As plain data, for scripts."""
    counts = ("responses", "ratings", "asked", "settled", "disputed", "waiting")
    rounds = [
        {name: getattr(each.round, name) for name in ("name", "purpose", "tuning")}
        | {name: getattr(each, name) for name in counts}
        for each in status.rounds
    ]
    steps = [
        {"text": step.text, "page": step.page, "action": step.action.label, "command": step.command}
        for step in status.steps
    ]
    return vars(status) | {"rounds": rounds, "mappers": list(map(asdict, status.mappers)), "steps": steps}


def list_next_steps(scope: Scope, mapper: str | None, *, corrected: bool) -> list[Step]:
    """For a reader of the results, who may report a corrected figure while more is being coded."""
    ledger, status = scope.ledger, measure_status(scope.ledger)
    steps = [step for step in status.steps if step.page != "summary"]
    if not corrected:
        return steps
    steps = [step for step in steps if step.page not in ("report", "export")]
    if mapper and not steps and status.final < status.subjects:
        plan = scope.suggest_step("plan", "Planner", "plan", mapper, "--margin", "N", mapper=mapper)
        return [*_list_outputs(ledger), Step("For narrower intervals, plan more coding.", "plan", plan)]
    return [*steps, *_list_outputs(ledger)]


def _step(ledger: Ledger, text: str, page: str, command: str = "", *arguments: str) -> Step:
    study = ledger.study.name
    url = cast(str, reverse_lazy(page, args=[study]))  # a terminal never reads it, and need not load every view
    words = (command, study, *arguments) if command else ()
    return Step(text, page, Action(words, _LABELS.get(page, page.capitalize()), url))


def _choose_steps(ledger: Ledger, status: Status, systems: list[str]) -> Iterator[Step]:
    mapped = any(mapper.labelled for mapper in status.mappers)
    if ledger.study.frozen_at:
        if status.final or mapped:
            yield from (_see_results(ledger), *_list_outputs(ledger))
        yield _step(ledger, "To change anything, unfreeze the study.", "keeping", "freeze", "--undo")
        return
    if not status.responses:
        wanted = "the prompts" if ledger.codebook.subject == "prompt" else "the systems’ responses"
        yield _step(
            ledger, f"Import {wanted}{', or pairs of them' * ledger.codebook.on_pairs}.", "import", "import", "FILE"
        )
        return
    if sides := ledger.responses.sides:
        yield from _follow_pairing(ledger, systems, sides.names)
        if not status.pairs:
            return
    if ledger.codebook.primary.derived and not ledger.criteria.used:
        yield _step(ledger, "Import the items’ rubrics: there are no criteria to grade.", "import", "import", "FILE")
        return
    rounds = [progress for progress in status.rounds if progress.round.purpose != Round.Purpose.PRACTICE]
    yield from _follow_practice(ledger)
    if status.disputes:
        yield _step(ledger, f"Settle {count_of(status.disputes, 'open dispute')}.", "queue")
    finals = ledger.finals(ledger.codebook.primary)
    uncoded = ((finals.labels < 0) & ~finals.disputed & ledger.responses.applies(ledger.codebook.primary)).any()
    unsampled = not find_random_round(ledger) and (not status.final or bool((rounds or mapped) and uncoded))
    yield from _follow_mappers(ledger, status, unsampled)
    if unsampled:
        text = f"Draw a {'random ' * bool(rounds or status.final)}round for people to code."
        yield _step(ledger, text, "rounds", "sample", *suggest_round(ledger).arguments)
    yield from (_follow_round(ledger, progress) for progress in rounds if progress.waiting)
    if status.final or mapped:
        yield _see_results(ledger)
    if status.final and not status.disputes and not any(progress.waiting for progress in rounds):
        yield from _list_outputs(ledger)


def _follow_pairing(ledger: Ledger, systems: list[str], paired: list[str]) -> Iterator[Step]:
    if len(systems) < 2:
        yield _step(ledger, "Import a second system’s responses: a pair needs two.", "import", "import", "FILE")
    elif not paired:
        yield _step(ledger, "Make pairs of the responses.", "pair", "pair", "--per-item", "3")
    elif lacking := sorted(set(systems) - set(paired), key=natural_order):
        text = f"Pair the responses of {list_some(lacking)}: none is in a pair yet."
        yield _step(ledger, text, "pair", "pair", "--baseline", lacking[0])


def _follow_practice(ledger: Ledger) -> Iterator[Step]:
    members = ledger.study.members.filter(retired_at=None).order_by("user__username")
    names = dict(members.values_list("rater", "user__username"))
    for round in (round for round in ledger.rounds if round.pass_mark):
        if unanswered := round.picks.filter(answer={}).count():
            lack = f"{count_of(unanswered, 'practice answer')} in {round.name}"
            yield _step(ledger, f"Give {lack}: coders wait until you do.", "rounds")
        if failed := [names[m.coder_id] for m in mark_coders(round, list(names)) if m.state == Practice.FAILED]:
            yield _step(ledger, f"Talk to {join_words(failed)}: below the pass mark in {round.name}.", "rounds")


def _follow_round(ledger: Ledger, progress: RoundProgress) -> Step:
    waiting = f"{count_of(progress.waiting, ledger.codebook.subject)} of {progress.round.name}"
    team = [member for member in find_team(ledger.study) if not member.retired_at and not member.unblinded_at]

    def is_short(coders: int) -> bool:
        return coders < progress.round.coders and progress.asked - progress.ratings > coders * progress.waiting

    invite = ("invite", "NAME", "--role", "coder")
    if is_short(len(team)):
        idle = ledger.study.members.filter(retired_at=None, unblinded_at=None).count() > len(team)
        if idle and not is_short(len(team) + 1):
            return _step(ledger, f"Code {waiting} yourself, or invite a coder.", "desk", *invite)
        return _step(ledger, f"Invite more coders for {waiting}.", "people", *invite)
    if len(team) == 1 and team[0].leads:
        return _step(ledger, f"Go on coding: {waiting} still to go.", "desk")
    return _step(ledger, f"Follow the coding: {waiting} still to go.", "rounds")


def _follow_mappers(ledger: Ledger, status: Status, unsampled: bool) -> Iterator[Step]:
    """For the newest version of each. A first round takes an imported mapper's failures with it."""
    subject, primary = ledger.codebook.subject, ledger.codebook.primary
    if not status.mappers and status.final < status.subjects:
        yield _step(ledger, f"Have a mapper label every {subject}.", "mappers", "map", "gpt", "--model", "MODEL")
    runs = Run.objects.filter(mapper__rater__study=ledger.study).select_related("mapper").order_by("id")
    latest = {run.mapper.rater_id: run for run in runs}
    unclaimed = (ledger.finals(primary).labels < 0) & (ledger.demand.coders == 0)
    for rater in {rater.name: rater for rater in sorted(ledger.mappers, key=lambda rater: rater.version)}.values():
        name, labels, run = ledger.title(rater), _read_progress(ledger, rater)[1], latest.get(rater.pk)
        state = name_state(run) if run else Run.State.DONE
        if not (labels != MISSING).any() and rater.ratings.exists():
            text = f"Label afresh with {name}: its labels were made under another codebook, and no longer count."
            yield _step(ledger, text, "mappers")
        elif run and state != Run.State.DONE and (run.finished < run.total or not run.total):
            left = f", with {count_of(run.total - run.finished, subject)} to go" if run.total else ""
            verb = "Resume" if state in _HALTED else "Collect" if state == Run.State.BATCHED else "Follow"
            yield _step(ledger, f"{verb} {name}: it is {state}{left}.", "mappers")
        elif (failed := int(((labels == FAILED) & unclaimed).sum())) and (run or not unsampled):
            again = "Run it again, or send" if run else "Send"
            text = f"{name} failed on {count_of(failed, subject)}. {again} the failures to people."
            round = name_round(ledger.rounds, "failures")
            yield _step(ledger, text, "mappers", "sample", round, "--all", "--failures-of", name)


def _see_results(ledger: Ledger) -> Step:
    trust = ", and whether the mapper can be trusted" * bool(ledger.mappers)
    return _step(ledger, f"See the results{trust}.", "summary", "results")


def _list_outputs(ledger: Ledger) -> Iterator[Step]:
    study = ledger.study.name
    yield _step(
        ledger, "Write the report, with its methods paragraph.", "report", "report", "--output", f"{study}-report.html"
    )
    yield _step(ledger, "Export the labels.", "export", "export", "--format", "wide", "--output", f"{study}-labels.csv")
