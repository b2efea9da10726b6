"""Where a study stands, and what its lead should do next."""

import shlex
from dataclasses import asdict, dataclass, replace
from typing import Any

from annotation.labels import FAILED, Ledger
from annotation.models import Round
from annotation.rounds.names import name_round
from annotation.rounds.practice import Practice, list_marks
from annotation.rounds.progress import RoundProgress, find_disputed, measure_rounds
from annotation.text import count_of, join_words
from scoring.results.corrected import find_random_round
from scoring.results.usual_mapper import name_usual_mapper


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
    action: str
    command: str = ""


@dataclass(frozen=True)
class Status:
    items: int
    responses: int
    systems: int
    final: int
    disputes: int
    rounds: list[RoundProgress]
    mappers: list[MapperProgress]
    steps: list[Step]


def measure_status(ledger: Ledger) -> Status:
    responses, scored = ledger.responses, ledger.codebook.scored
    answered = ~responses.failed
    mappers = []
    for mapper in ledger.mappers:
        labels = ledger.labels(mapper, scored)[answered]
        mappers.append(
            MapperProgress(ledger.title(mapper), int((labels >= 0).sum()), int((labels == FAILED).sum()), len(labels))
        )
    status = Status(
        items=ledger.study.items.count(),
        responses=len(responses),
        systems=len(responses.system.names),
        final=int((ledger.finals(scored).labels[answered] >= 0).sum()),
        disputes=int(find_disputed(ledger).sum()),
        rounds=measure_rounds(ledger),
        mappers=mappers,
        steps=[],
    )
    status.steps.extend(_choose_steps(ledger, status))
    return status


def describe_status(status: Status) -> dict[str, Any]:
    """As plain data, for scripts."""
    counts = ("responses", "ratings", "asked", "settled", "disputed", "waiting")
    rounds = [
        {name: getattr(each.round, name) for name in ("name", "purpose", "tuning")}
        | {name: getattr(each, name) for name in counts}
        for each in status.rounds
    ]
    return asdict(replace(status, rounds=[])) | {"rounds": rounds}


def _choose_steps(ledger: Ledger, status: Status) -> list[Step]:
    study, subject = ledger.study.name, ledger.codebook.subject
    if not status.responses:
        wanted = "the prompts" if subject == "prompt" else "the systems’ responses"
        return [Step(f"Import {wanted}.", "import", "Import", f"adjudica import {study} FILE")]
    steps, mapper = [], shlex.quote(name_usual_mapper(ledger)) if ledger.mappers else ""
    rounds = [progress for progress in status.rounds if progress.round.purpose != Round.Purpose.PRACTICE]
    if blocked := _find_blocked(ledger):
        steps.append(Step(f"Talk to {join_words(blocked)}: below the pass mark in practice.", "rounds", "Rounds"))
    if status.disputes:
        steps.append(Step(f"Settle {count_of(status.disputes, 'open dispute')}.", "queue", "Adjudicate"))
    if not status.mappers and status.final < status.responses:
        map_all = f"adjudica map {study} gpt --model MODEL"
        steps.append(Step(f"Have a mapper label every {subject}.", "mappers", "Mappers", map_all))
    if not find_random_round(ledger) and (not status.final or (rounds and status.final < status.responses)):
        by_mapper = f" --mapper {mapper}" if mapper else ""
        draw = f"adjudica sample {study} {name_round(ledger.rounds, 'audit')} --per-system 100{by_mapper}"
        steps.append(Step(f"Draw a {'random ' * bool(rounds)}round for people to code.", "rounds", "Rounds", draw))
    for progress in rounds:
        if not progress.waiting:
            continue
        waiting = f"{count_of(progress.waiting, subject)} of {progress.round.name}"
        members = ledger.study.members.filter(retired_at=None, unblinded_at=None).count()
        if members < progress.round.coders and progress.asked - progress.ratings > members * progress.waiting:
            invite = f"adjudica invite {study} NAME --role coder"
            steps.append(Step(f"Invite more coders for {waiting}.", "people", "Invite", invite))
        else:
            steps.append(Step(f"Follow the coding: {waiting} still to go.", "rounds", "Rounds"))
    return steps + _choose_results(ledger, status, mapper)


def _choose_results(ledger: Ledger, status: Status, mapper: str) -> list[Step]:
    study, steps = ledger.study.name, []
    labels = "" if status.final else f" --labels {mapper}"
    if status.final and mapper:
        audit = f"adjudica audit {study} {mapper}"
        steps.append(Step("See whether the mapper can be trusted.", "audit", "Audit", audit))
    if (status.final or mapper) and ledger.codebook.subject == "prompt":
        steps.append(Step("See the mix of labels in each group.", "mix", "Label mix", f"adjudica mix {study}{labels}"))
    elif status.final or mapper:
        score = f"adjudica score {study}{labels}"
        steps.append(Step("See how the systems score, and how far raters agree.", "results", "Results", score))
    return steps


def _find_blocked(ledger: Ledger) -> list[str]:
    members = ledger.study.members.filter(retired_at=None).select_related("user")
    return sorted(m.user.username for m in members if any(mark.state == Practice.FAILED for mark in list_marks(m)))
