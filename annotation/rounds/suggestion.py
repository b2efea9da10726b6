"""A first round that suits the study: an afternoon's coding, stratified by its mapper, for the people that it has."""

from contextlib import suppress
from dataclasses import dataclass, replace

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.columns import group_rows
from annotation.models import Role, Round
from annotation.names import name_round
from annotation.rounds.design import Draw, find_eligible, plan_strata
from annotation.text import count_of

_IN_ALL, _FEWEST_EACH, _MOST_EACH, _PAIRS = 300, 30, 100, 150
_COVERED = 0.8  # a round also takes every response that its mapper has no label for


@dataclass(frozen=True)
class Suggestion:
    name: str
    draw: Draw
    coders: int
    mapper: str
    """Also where all are drawn and it makes no difference, in case someone asks for fewer."""
    most: int
    """The number that draws them all: for each system, or of pairs and prompts in all."""

    @property
    def arguments(self) -> list[str]:
        """What follows `adjudica sample STUDY`."""
        draw = self.draw
        size = ["--per-system", str(draw.per_system)] if draw.per_system else ["--size", str(draw.size)]
        mapper = ["--mapper", draw.mapper] if draw.mapper else []
        return [
            self.name,
            *(size if draw.per_system or draw.size else ["--all"]),
            *mapper,
            "--coders",
            str(self.coders),
        ]


def suggest_round(ledger: Ledger, mapper: str = "") -> Suggestion:
    """`mapper` is by default the one that has labelled most."""
    coders = ledger.study.members.filter(role=Role.CODER, retired_at=None).count()
    answered, by_system = ~ledger.responses.failed, ledger.codebook.subject == "response"
    groups = [len(rows) for _, rows in group_rows(*ledger.responses.blocks, within=answered)] if by_system else []
    most = max(groups, default=int(answered.sum()))
    size = max(min(_IN_ALL // len(groups), _MOST_EACH, most // 2) // 10 * 10, _FEWEST_EACH) if groups else _PAIRS
    # A mapper's strata may need a larger draw. One of nearly all would save little.
    sizes = [each for each in (size, 2 * size) if each * 1.5 < most]
    plain = [Draw(per_system=each) if by_system else Draw(size=each) for each in sizes]
    mapper = mapper or _choose_mapper(ledger)
    draws = (replace(each, mapper=mapper) for each in plain)
    draw = next((each for each in draws if _can_draw(ledger, each)), plain[0] if plain else Draw())
    return Suggestion(
        name_round(ledger.rounds, "audit"), draw, 2 if coders > 1 else 1, draw.mapper if plain else mapper, most
    )


def _choose_mapper(ledger: Ledger) -> str:
    answered, primary = ~ledger.responses.failed, ledger.codebook.primary
    counts = {ledger.title(each): int((ledger.labels(each, primary)[answered] >= 0).sum()) for each in ledger.mappers}
    best = max(counts, key=counts.__getitem__, default="")
    return best if best and counts[best] >= max(_COVERED * answered.sum(), 1) else ""


def _can_draw(ledger: Ledger, draw: Draw) -> bool:
    with suppress(Refusal):
        eligible = find_eligible(ledger, draw)
        return bool(plan_strata(ledger, draw, eligible, eligible & False))
    return False


def warn_of_team(round: Round) -> list[str]:
    """Where it asks for more coders than the study has people."""
    people = round.study.members.filter(retired_at=None).count()
    if round.purpose == Round.Purpose.PRACTICE or round.source_id or people >= round.coders:
        return []
    redraw = "" if round.ratings.exists() else ", or remove this round and draw one for fewer"
    return [f"It asks for {round.coders} coders, and the study has {count_of(people, 'member')}. Invite more{redraw}."]
