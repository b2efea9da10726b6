"""Where a study stands, and what its lead should do next."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from annotation.labels import FAILED, MISSING, Ledger
from annotation.labels.demand import find_team
from annotation.models import Round
from annotation.rounds.names import name_round
from annotation.rounds.practice import Practice, mark_coders
from annotation.rounds.progress import RoundProgress, find_disputed, measure_rounds
from annotation.text import count_of, join_words
from mapping.models import Run
from mapping.standing import name_state
from scoring.results.corrected import find_random_round
from scoring.results.usual_mapper import name_usual_mapper

_HALTED = (Run.State.PAUSED, Run.State.STOPPED, "interrupted")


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
    usable = [mapper.name for mapper in status.mappers if mapper.labelled]
    mapper = shlex.quote(usual if (usual := name_usual_mapper(ledger)) in usable else usable[-1]) if usable else ""
    if ledger.study.frozen_at:
        thaw = Step("To change anything, unfreeze the study.", "keeping", "Setup", f"adjudica freeze {study} --undo")
        return [
            *(_list_outputs(study) if status.final or mapper else []),
            *_choose_results(ledger, status, mapper),
            thaw,
        ]
    if not status.responses:
        wanted = "the prompts" if subject == "prompt" else "the systems’ responses"
        return [Step(f"Import {wanted}.", "import", "Import", f"adjudica import {study} FILE")]
    rounds = [progress for progress in status.rounds if progress.round.purpose != Round.Purpose.PRACTICE]
    steps = list(_follow_people(ledger))
    if status.disputes:
        steps.append(Step(f"Settle {count_of(status.disputes, 'open dispute')}.", "queue", "Adjudicate"))
    steps += _follow_mappers(ledger, status)
    if not find_random_round(ledger) and (not status.final or (rounds and status.final < status.responses)):
        by_mapper = f" --mapper {mapper}" if mapper else ""
        draw = f"adjudica sample {study} {name_round(ledger.rounds, 'audit')} --per-system 100{by_mapper}"
        steps.append(Step(f"Draw a {'random ' * bool(rounds)}round for people to code.", "rounds", "Rounds", draw))
    steps += (_follow_round(ledger, progress) for progress in rounds if progress.waiting)
    steps += _choose_results(ledger, status, mapper)
    finished = status.final and not status.disputes and not any(progress.waiting for progress in rounds)
    return steps + _list_outputs(study) if finished else steps


def _follow_people(ledger: Ledger) -> Iterator[Step]:
    members = ledger.study.members.filter(retired_at=None).order_by("user__username")
    names = dict(members.values_list("rater", "user__username"))
    for round in (round for round in ledger.rounds if round.pass_mark):
        if unanswered := round.picks.filter(answer={}).count():
            lack = f"{count_of(unanswered, 'practice answer')} in {round.name}"
            yield Step(f"Give {lack}: coders wait until you do.", "rounds", "Rounds")
        if failed := [names[m.coder_id] for m in mark_coders(round, list(names)) if m.state == Practice.FAILED]:
            yield Step(f"Talk to {join_words(failed)}: below the pass mark in {round.name}.", "rounds", "Rounds")


def _follow_round(ledger: Ledger, progress: RoundProgress) -> Step:
    waiting = f"{count_of(progress.waiting, ledger.codebook.subject)} of {progress.round.name}"
    coders = sum(not member.retired_at and not member.unblinded_at for member in find_team(ledger.study))
    if coders < progress.round.coders and progress.asked - progress.ratings > coders * progress.waiting:
        invite = f"adjudica invite {ledger.study.name} NAME --role coder"
        return Step(f"Invite more coders for {waiting}.", "people", "Invite", invite)
    return Step(f"Follow the coding: {waiting} still to go.", "rounds", "Rounds")


def _follow_mappers(ledger: Ledger, status: Status) -> Iterator[Step]:
    """For the newest version of each."""
    study, subject, scored = ledger.study.name, ledger.codebook.subject, ledger.codebook.scored
    if not status.mappers and status.final < status.responses:
        map_all = f"adjudica map {study} gpt --model MODEL"
        yield Step(f"Have a mapper label every {subject}.", "mappers", "Mappers", map_all)
    runs = Run.objects.filter(mapper__rater__study=ledger.study).select_related("mapper").order_by("id")
    latest = {run.mapper.rater_id: run for run in runs}
    unclaimed = (ledger.finals(scored).labels < 0) & (ledger.demand.coders == 0)
    for rater in {rater.name: rater for rater in sorted(ledger.mappers, key=lambda rater: rater.version)}.values():
        name, labels, run = ledger.title(rater), ledger.labels(rater, scored), latest.get(rater.pk)
        state = name_state(run) if run else Run.State.DONE
        if not (labels != MISSING).any() and rater.ratings.exists():
            text = f"Label afresh with {name}: its labels were made under another codebook, and no longer count."
            yield Step(text, "mappers", "Mappers")
        elif run and state != Run.State.DONE and (run.finished < run.total or not run.total):
            left = f", with {count_of(run.total - run.finished, subject)} to go" if run.total else ""
            verb = "Resume" if state in _HALTED else "Collect" if state == Run.State.BATCHED else "Follow"
            yield Step(f"{verb} {name}: it is {state}{left}.", "mappers", "Mappers")
        elif failed := int(((labels == FAILED) & unclaimed).sum()):
            send = f"adjudica sample {study} {name_round(ledger.rounds, 'failures')} --all --failures-of "
            again = "Run it again, or send" if run else "Send"
            text = f"{name} failed on {count_of(failed, subject)}. {again} the failures to people."
            yield Step(text, "mappers", "Mappers", send + shlex.quote(name))


def _choose_results(ledger: Ledger, status: Status, mapper: str) -> Iterator[Step]:
    study = ledger.study.name
    labels = "" if status.final else f" --labels {mapper}"
    if status.final and mapper:
        yield Step("See whether the mapper can be trusted.", "audit", "Audit", f"adjudica audit {study} {mapper}")
    if (status.final or mapper) and ledger.codebook.subject == "prompt":
        yield Step("See the mix of labels in each group.", "mix", "Label mix", f"adjudica mix {study}{labels}")
    elif status.final or mapper:
        score = f"adjudica score {study}{labels}"
        yield Step("See how the systems score, and how far raters agree.", "results", "Results", score)


def _list_outputs(study: str) -> list[Step]:
    export = f"adjudica export {study} --format wide --output {study}-labels.csv"
    return [
        Step("Write the report.", "report", "Report", f"adjudica report {study} --output {study}-report.html"),
        Step("Export the labels.", "export", "Export", export),
    ]
