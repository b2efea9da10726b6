"""Draws a round and records exactly what was drawn, from what, and why."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import cast

import numpy as np
from django.urls import reverse_lazy

from annotation.blinding import describe_promptless, select_promptless
from annotation.errors import Conflict, NotFound, Refusal
from annotation.labels import Ledger
from annotation.labels.columns import Mask, Positions, group_rows, load_columns
from annotation.labels.responses import Responses
from annotation.messages import Action
from annotation.models import Import, Pick, Rating, Round, Stratum, Study, User
from annotation.names import pick_mapper
from annotation.rounds.design import Draw, PlannedStratum, find_eligible, plan_strata, read_by, read_systems
from annotation.rounds.drawing import begin_drawing, count_lacking, lock_rounds, write_picks, write_slots
from annotation.rounds.frames import make_stratum
from annotation.rounds.practice import find_answers, find_practice_pool, warn_of_overlap
from annotation.rounds.shares import check_shares, list_marked_picks, mark_share, pin_confirmed
from annotation.rounds.slots import stage_slots
from annotation.rounds.weights import read_sample
from annotation.storage.bulk import insert_rows
from annotation.studies import changing, check_name, log_event, name_last_actor, require_open
from annotation.text import count_of

MAX_CODERS = 50


@dataclass(frozen=True)
class RoundOptions:
    """How a new round is to be coded."""

    coders: int = 2
    rule: str = Round.Rule.UNANIMITY
    practice: bool = False
    pass_mark: float | None = None
    tuning: bool = False
    overlap: float | None = None
    """One coder each, and `coders` on this random share."""
    confirm: float | None = None
    """The same, and `coders` too wherever the first differs from the draw's mapper."""


@dataclass(frozen=True)
class DrawOutcome:
    """A draw's outcome, before any of it is stored."""

    ledger: Ledger
    round: Round
    draw: Draw
    strata: list[PlannedStratum]
    rows: Positions
    marked: Mask
    """Which of `rows` are in the round's random share."""

    @property
    def ids(self) -> Positions:
        return self.ledger.responses.ids[self.rows]

    def count_ratings(self) -> int:
        """A confirm round asks for more, wherever a coder differs from the mapper."""
        lacking, reserve = count_lacking(self.ledger.study, self.round, self.ids, self.marked)
        return int(lacking.sum() + reserve[self.marked].sum())

    def describe_spread(self) -> str:
        return _describe_spread(self.ledger.responses, self.rows, self.draw.per_system, self.draw.where)

    def list_warnings(self) -> list[str]:
        study, mask_of = self.ledger.study, self.ledger.responses.mask_of
        count = mask_of(select_promptless(study, study.responses.all()).values_list("id", flat=True))[self.rows].sum()
        lacking: list[str] = [describe_promptless(int(count), noun=study.codebook.unit)] if count else []
        return lacking + warn_of_overlap(self.ledger, self.round, mask_of(self.ids))


def preview_round(study: Study, name: str, draw: Draw, options: RoundOptions) -> DrawOutcome:
    """Writes nothing."""
    check_name("round", name)
    if not 1 <= options.coders <= MAX_CODERS:
        raise Refusal(f"A round takes 1 to {MAX_CODERS} coders a {study.codebook.unit}, not {options.coders}.")
    if options.pass_mark is not None and not (options.practice and 0 < options.pass_mark <= 1):
        raise Refusal("A pass mark belongs to a practice round, and is a share above 0 and at most 1.")
    _check_unused(study, name)
    purpose = Round.Purpose.TARGETED if draw.targeted else Round.Purpose.RANDOM
    round = Round(
        study=study,
        name=name,
        purpose=Round.Purpose.PRACTICE if options.practice else purpose,
        coders=options.coders,
        rule=options.rule,
        pass_mark=options.pass_mark,
        tuning=options.tuning,
        overlap=options.overlap,
        confirm=options.confirm,
    )
    check_shares(round, draw)
    return _draw(Ledger(study), round, draw)


def draw_round(study: Study, name: str, draw: Draw, options: RoundOptions, *, by: User | None = None) -> Round:
    with lock_rounds(study):
        return _store(preview_round(study, name, draw, options), by)


def top_up_round(study: Study, name: str, draw: Draw, *, by: User | None = None, stamp: str | None = None) -> Round:
    """Draws more responses into a round, among those that it does not hold yet. `stamp` is its count of draws."""
    with lock_rounds(study):
        ledger = Ledger(study)
        round = ledger.round(name)
        if stamp not in (None, now := str(len(round.draws))):
            size = f"It was topped up, and now has {count_of(int(ledger.picked(round).sum()), study.codebook.unit)}."
            raise Conflict(
                name_last_actor(study, "drew"), f"the round {name}", [size], now, "To add yours too, draw again."
            )
        if round.purpose != Round.Purpose.PRACTICE and draw.targeted != (round.purpose == Round.Purpose.TARGETED):
            raise Refusal(f"{name} is a {round.purpose} round, and random and targeted draws cannot share one.")
        return _store(_draw(ledger, round, pin_confirmed(ledger, round, draw)), by)


def remove_round(round: Round, *, by: User | None = None) -> None:
    """For a round drawn by mistake, in which no one has coded. It is hidden in one step, then swept away."""
    study = round.study
    with lock_rounds(study):
        _check_removable(round)
        drawing = begin_drawing(study)
        for other in study.rounds.exclude(pk=round.pk).exclude(draws=[]).filter(source=None):
            write_slots(drawing, other, load_columns(other.picks.all(), ("response_id",))[0][0], without=round)
        with changing(study, alone=True):
            _check_removable(round)
            drawing.delete()
            round.assignments.filter(coder__isnull=False).delete()
            round.releases.all().delete()
            Round.objects.filter(pk=round.pk).update(drawing=begin_drawing(study).pk)
            stage_slots(study)
            log_event(study, by, "removed a round", round.name)


def _check_removable(round: Round) -> None:
    if not Round.objects.filter(pk=round.pk).exists():
        raise NotFound(f"The round {round.name} has been removed already.")
    if Rating.everything.filter(round=round).exists() or round.source_id:
        raise Refusal(f"{round.name} holds labels, and labels are never removed.")
    if example := round.examples.first():
        raise Refusal(f"{round.name} holds worked examples of {example.mapper.title}, so it must stay on record.")


def mark_tuning(round: Round, *, by: User | None = None) -> None:
    """There is no way back: a mapper cannot unsee the labels that it was improved on."""
    with changing(round.study):
        round.tuning = True
        round.save(update_fields=["tuning"])
        log_event(round.study, by, "marked for tuning", round.name)


def _check_unused(study: Study, name: str) -> None:
    if other := Round.everything.filter(study=study, name__iexact=name).first():
        raise Refusal(f"There is already a round named {other.name!r}. Choose another name, or top that round up.")


def _draw(ledger: Ledger, round: Round, draw: Draw) -> DrawOutcome:
    require_open(ledger.study)
    responses, practice = ledger.responses, round.purpose == Round.Purpose.PRACTICE
    unit = ledger.codebook.unit
    if not len(responses):
        if ledger.codebook.on_pairs:
            pair = Action(("pair", "--help"), "Make pairs", cast(str, reverse_lazy("pair", args=[ledger.study.name])))
            raise Refusal("The study has no pairs yet. Import some, or make them of its responses: see ", pair, ".")
        raise Refusal("The study has no responses yet. Import some first.")
    eligible = find_eligible(ledger, draw) & (find_practice_pool(ledger) if practice else True)
    taken = ledger.picked(round) if round.pk else np.zeros(len(responses), bool)
    earlier = None
    sized = draw.size or draw.per_system or draw.quotas
    if round.purpose == Round.Purpose.RANDOM and not round.tuning and (round.pk or sized):
        merged = read_sample(ledger, ledger.codebook.primary, every_wave=True)
        # Weights leave out what stands only for itself, so drawing it would leave a stratum short.
        eligible = eligible & ~merged.certain
        if round.pk or draw.quotas or _should_top_up(ledger, round, draw, eligible, merged.drawn):
            # All random rounds are one merged sample, and a top-up must leave each of its strata usable.
            earlier, taken = merged.strata, taken | merged.drawn
    if not (free := int((eligible & ~taken).sum())):
        raise Refusal(f"No {unit} is left that fits this round, so nothing was drawn.")
    if draw.size and draw.size > free:
        raise Refusal(f"You asked for {draw.size:,} {unit}s and only {free:,} fit. Ask for fewer, or for all.")
    draw = _pin_seed_and_mapper(ledger, draw)
    strata = plan_strata(ledger, draw, eligible, taken, earlier)
    chosen = _choose(responses, strata, taken, draw.seed)
    return DrawOutcome(ledger, round, draw, strata, chosen, mark_share(ledger, round, chosen, draw.seed))


def _should_top_up(ledger: Ledger, round: Round, draw: Draw, eligible: Mask, drawn: Mask) -> bool:
    """Whether a new round draws among the rest, as a top-up does. It takes enough of them.

    Asking more coders of a sampled response would take away its final label, and with it the finished figures.
    And a mapper's strata of pairs depend on the size of a draw, so they could cross the earlier ones thinly.
    """
    fewer = drawn & eligible & (ledger.demand.coders > 0) & (ledger.demand.coders < round.coders)
    settled = ledger.finals(ledger.codebook.primary).labels >= 0
    crossing = ledger.codebook.on_pairs and draw.mapper and drawn.any()
    return bool(
        (crossing or (fewer & settled).any()) and (eligible & ~drawn).sum() >= (draw.size or draw.per_system or 0)
    )


def _store(drawn: DrawOutcome, by: User | None) -> Round:
    ledger, round, study = drawn.ledger, drawn.round, drawn.ledger.study
    with changing(study):
        drawing = begin_drawing(study)
        if not round.pk:
            _check_unused(study, round.name)  # an import can bring rounds too
            round.drawing = drawing.pk
            round.save()
    if round.purpose == Round.Purpose.PRACTICE:  # coders get these in the order of the picks
        write_picks(drawing, round, list(find_answers(ledger, np.random.default_rng().permutation(drawn.rows))))
    else:
        if round.share:
            write_picks(drawing, round, *list_marked_picks(ledger, round, drawn.draw, drawn.rows, drawn.marked))
        else:
            write_picks(drawing, round, ((int(pk), None, "") for pk in np.sort(drawn.ids)))
        write_slots(drawing, round, drawn.ids)
    round.draws = [*round.draws, {key: value for key, value in asdict(drawn.draw).items() if value or value == 0}]
    strata = [make_stratum(round, each.name, ledger.responses.ids[each.rows], each.wanted) for each in drawn.strata]
    with changing(study, alone=any(each.confirm for each in [round, *ledger.rounds])):
        if round.purpose == Round.Purpose.PRACTICE and study.versions.count() != ledger.version.number:
            raise Refusal("The codebook changed while the round was drawn, so nothing was kept. Draw it again.")
        round.save(update_fields=["draws"])
        Stratum.objects.bulk_create(strata)
        drawing.delete()
        stage_slots(study)
        count = f"{len(drawn.rows):,} {study.codebook.unit}s"
        log_event(study, by, "drew", f"{count} into {round.name}, seed {drawn.draw.seed}")
    return round


def _pin_seed_and_mapper(ledger: Ledger, draw: Draw) -> Draw:
    """Fixes the seed and the mapper's version, so that the record says what happened."""
    if draw.seed is not None and not 0 <= draw.seed < 2**63:
        raise Refusal(f"A seed is a whole number from 0 up, not {draw.seed}.")
    if draw.mapper:
        mapper = pick_mapper(ledger.raters, draw.mapper)
        draw = replace(draw, mapper=f"{mapper.name}@{mapper.version}")
    return replace(draw, seed=secrets.randbelow(10**9) if draw.seed is None else draw.seed)


def describe_last_draw(round: Round) -> str:
    """In how many of its pairs each system is. Empty in any other study."""
    if not round.study.codebook.on_pairs:
        return ""
    responses, last = Responses(round.study), round.draws[-1]
    count = sum(round.strata.filter(draw=len(round.draws)).values_list("drawn", flat=True))
    ids = round.picks.order_by("-id").values_list("response_id", flat=True)[:count]
    return _describe_spread(responses, responses.mask_of(ids), last.get("per_system"), last.get("where", {}))


def _describe_spread(
    responses: Responses, rows: Mask | Positions, per_system: int | None, where: dict[str, str]
) -> str:
    if not (sides := responses.sides):
        return ""
    keys = responses.condition.codes[:, None] * len(sides.names) + sides.systems
    present = np.unique(keys[~responses.failed])
    counts = np.bincount(keys[rows].ravel(), minlength=keys.max() + 1)[present]
    each = "Under each condition, each" if len(responses.condition.names) > 1 else "Each"
    if counts.min() == counts.max():
        return f"{each} system is in {counts[0]:,} of the pairs in this draw."
    fewest, most = (sides.names[present[end] % len(sides.names)] for end in (counts.argmin(), counts.argmax()))
    spread = f"{each} system is in {counts.min():,} ({fewest}) to {counts.max():,} ({most}) of the pairs in this draw."
    why = " All systems share one sample, so its size is set by the system with the fewest pairs."
    return spread + why * bool(per_system and not where)


def _choose(responses: Responses, strata: list[PlannedStratum], taken: Mask, seed: int | None) -> Positions:
    """Random numbers follow the responses' keys, so a seed gives one sample whatever the import order."""
    keys = (responses.repeat, responses.condition, read_systems(responses), responses.item)
    ranks = [np.argsort(np.argsort(np.array(column.names, object)))[column.codes] for column in keys]
    order = np.empty(len(responses))
    order[np.lexsort(ranks)] = np.random.default_rng(seed).random(len(responses))
    order[taken] = np.inf
    return np.concatenate([each.rows[np.argsort(order[each.rows])[: each.wanted]] for each in strata])


def record_external_sample(source: Import, name: str, response_ids: Sequence[int], by: Sequence[str]) -> None:
    """A random sample that was drawn elsewhere, on the word of whoever imports its labels.

    Each system and condition that it touches is a stratum, split further by the attributes in `by`.
    Of pairs, each condition is.
    """
    responses = Responses(source.study)
    drawn = responses.mask_of(response_ids) & ~responses.failed
    draw = {"declared": True, **({"by": list(by)} if by else {})}
    round = Round.objects.create(study=source.study, source=source, name=name, coders=1, draws=[draw])
    columns = [*responses.blocks, *(read_by(responses, name) for name in by)]
    Stratum.objects.bulk_create(
        make_stratum(
            round, " · ".join(filter(None, names)) or "all responses", responses.ids[rows], int(drawn[rows].sum())
        )
        for names, rows in group_rows(*columns, within=~responses.failed)
        if drawn[rows].any()
    )
    insert_rows(
        Pick, ("round_id", "response_id", "reason"), ((round.pk, pk, "") for pk in responses.ids[drawn].tolist())
    )
