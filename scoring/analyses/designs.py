"""The ways to code a random sample that the planner compares, what each costs, and the round that each goes into."""

from dataclasses import dataclass, replace

from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import Ledger
from annotation.models import Rater, Round
from annotation.names import name_round
from annotation.rounds.sampling import RoundOptions
from annotation.rounds.waves import list_random_rounds
from annotation.studies import check_name
from annotation.text import count_of
from scoring.analyses.pilot import Pilot

SHARE = 0.25
DESIGNS = ("people", "double", "single", "overlap", "confirm")


@dataclass(frozen=True)
class CodingDesign:
    key: str
    options: RoundOptions
    round: str
    exists: bool = False
    """The round is there, and is to be topped up."""

    @property
    def uses_mapper(self) -> bool:
        return self.key != "people"

    @property
    def title(self) -> str:
        coders, share = count_of(self.options.coders, "coder"), self.options.confirm or self.options.overlap
        if self.options.confirm:
            return f"Mapper and 1 coder, confirmed: {coders} where they differ, and on {share:.0%} of the rest"
        if self.options.overlap:
            return f"Mapper and 1 coder, with overlap: {coders} on {share:.0%}"
        return f"Mapper and {coders}" if self.uses_mapper else f"People alone, {coders}"

    @property
    def caveat(self) -> str | None:
        unchecked = self.key in ("single", "overlap")
        return "One coder’s errors are in no interval: a single label is taken as right." if unchecked else None

    @property
    def flags(self) -> list[str]:
        """For `sample`, to make the round."""
        return [f"--{self.key}", f"{share:g}"] if (share := self.options.confirm or self.options.overlap) else []

    def cost(self, pilot: Pilot, differing: float) -> tuple[float, float]:
        """The ratings and decisions to expect for a response, if the first coder differs from the mapper so often."""
        options, disputes = self.options, pilot.expect_disputes()
        if options.confirm:
            unseen = (1 - options.confirm) * pilot.expect_hidden()
            return 1 + (options.coders - 1) * (1 - (1 - differing) * (1 - options.confirm)), disputes - unseen
        again = (options.overlap or 1) * (options.coders > 1)
        return 1 + (options.coders - 1) * again, disputes * again


def list_designs(
    ledger: Ledger, mapper: Rater, key: str | None = None, name: str | None = None
) -> tuple[list[CodingDesign], CodingDesign]:
    """Each with the newest round that has its terms, or a new one. And the one chosen: by default, the round's own."""
    if name is not None:
        check_name("round", name)
    rounds = [each for each in list_random_rounds(ledger) if each.mapper in ("", f"{mapper.name}@{mapper.version}")]
    named = next((each for each in ledger.rounds if each.name == name), None)
    if named and named not in rounds:
        raise Refusal(
            f"{name} is not a random round that can correct {ledger.title(mapper)}. Name another, or a new one."
        )
    fresh = name_round(ledger.rounds, "audit")
    designs = {
        "double": CodingDesign("double", RoundOptions(), fresh),
        "overlap": CodingDesign("overlap", RoundOptions(overlap=SHARE), fresh),
        "confirm": CodingDesign("confirm", RoundOptions(confirm=SHARE), fresh),
    }
    if key == "single":
        designs["single"] = CodingDesign("single", RoundOptions(coders=1), fresh)
    own = [_read_design(each) for each in [*rounds, *filter(None, [named])]]
    designs |= {each.key: each for each in own}
    designs["people"] = replace(designs["double"], key="people")
    if (key := key or (own[-1].key if own else "double")) not in designs:
        raise NotFound(f"There is no design {key[:80]!r}. {suggest(key, DESIGNS)}")
    if named and designs[key].round != name:
        raise Refusal(
            f"A top-up keeps a round’s terms, and {name} has those of the design {own[-1].key}. "
            "Choose that design, or name a new round."
        )
    if name and not named:
        designs[key] = replace(designs[key], round=name, exists=False)
    return [designs[each] for each in DESIGNS if each in designs], designs[key]


def _read_design(round: Round) -> CodingDesign:
    key = "confirm" if round.confirm else "overlap" if round.overlap else "double" if round.coders > 1 else "single"
    options = RoundOptions(round.coders, round.rule, overlap=round.overlap, confirm=round.confirm)
    return CodingDesign(key, options, round.name, exists=True)
