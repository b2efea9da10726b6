"""Which fields of a codebook are scored, on which statistics, and over which responses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from annotation.codebook import NONE, ChoiceField, Codebook, Field, MultipleField, NumberField, RubricScore, as_choice
from annotation.codebook.rubric import Untrapped
from annotation.errors import NotFound, suggest
from scoring.stats import scores
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.scores import AnswerKey, NoGold, ScoringKey
from scoring.stats.statistic import Statistic


def _list_off_scale(field: ChoiceField) -> list[int]:
    return [index for index, label in enumerate(field.labels) if label.off_scale]


def _define_usual(codebook: Codebook, field: ChoiceField) -> list[Statistic]:
    k, off = len(field.codes), _list_off_scale(field)
    sides = [scores.over_triage(k, off), scores.under_triage(k, off)] * field.ordinal
    return [scores.accuracy(), scores.macro_f1(k), *sides]


def _define_rates(codebook: Codebook, field: ChoiceField) -> Iterable[Statistic]:
    for rate in (rate for rate in codebook.rates if rate.all_pairs):
        sides = [(pair.gold, pair.label) for pair in rate.all_pairs]
        words = [", where gold is ".join(" or ".join(map(field.title_of, codes)) for codes in s[::-1]) for s in sides]
        pairs = [([*map(field.codes.index, gold)], [*map(field.outcomes.index, label)]) for gold, label in sides]
        yield scores.rate(rate.key, rate.title, pairs, rate.definition or f"Labelled {'; or '.join(words)}.")


DEFINITIONS: list[Callable[[Codebook, ChoiceField], Iterable[Statistic]]] = [_define_usual, _define_rates]
"""Each gives statistics over (gold, label). One that is added here is estimated, corrected, compared and shown."""


def define_against_gold(codebook: Codebook, field: Field) -> list[Statistic]:
    if isinstance(field, Untrapped):
        return [replace(scores.accuracy(), key=field.key, title=field.title, meaning=field.definition)]
    if field.key != codebook.primary.key or not codebook.takes_gold:
        return []
    return list({each.key: each for define in DEFINITIONS for each in define(codebook, as_choice(field))}.values())


def define_without_gold(codebook: Codebook, field: Field) -> list[Statistic]:
    if isinstance(field, RubricScore):
        meaning = field.definition or "The points of the met criteria, penalties included, over the positive points."
        details = {"unit": "share", "scale": (0.0 if field.floored else -1.0, 1.0), "higher_is_better": True}
        return [scores.mean(field.key, field.title, field.scores, field.bounds, meaning=meaning, **details)]
    if isinstance(field, NumberField):
        meaning = "On the scale from {:g} to {:g}. No answer counts as the lowest.".format(*field.bounds)
        return [scores.mean("mean", "Mean", field.scores, field.bounds, meaning=meaning)]
    if isinstance(field, MultipleField):
        meaning = "Given this label, alone or with others, of all responses."
        own = [scores.label_given(f"share:{x.code}", x.title, bit, meaning) for bit, x in enumerate(field.labels)]
        return [*own, scores.pass_rate("share_none", field.title_of(NONE), [0], "Given no label, of all responses.")]
    found = []
    for rate in (rate for rate in codebook.rates if not rate.all_pairs and codebook.find_rated(rate).key == field.key):
        meaning = rate.definition or f"Labelled {' or '.join(map(field.title_of, rate.label))}, of all responses."
        found.append(
            scores.pass_rate(rate.key, rate.title, [*map(as_choice(field).outcomes.index, rate.label)], meaning)
        )
    return found


def list_scored(codebook: Codebook) -> list[Field]:
    """The fields that have scores, the primary one first."""
    if codebook.on_pairs:
        return list(codebook.fields)
    fields = {field.key: field for field in (codebook.primary, *codebook.measurable, *codebook.composites)}
    return [f for f in fields.values() if define_against_gold(codebook, f) or define_without_gold(codebook, f)]


def make_key(field: ChoiceField, accepted: ArrayLike, rows: Ints | None = None) -> AnswerKey:
    return AnswerKey.of(accepted, rows, ordinal=field.ordinal, off=_list_off_scale(field))


def list_extremes(field: Field) -> Sequence[ArrayLike]:
    """Values that between them take each of the field's statistics as low and as high as it goes."""
    if isinstance(field, NumberField):
        return [end - field.span[0] for end in (field.bounds if getattr(field, "floored", False) else field.span)]
    return [0, field.no_answer - 1] if isinstance(field, MultipleField) else range(int(field.no_answer) + 1)


def describe_rubric(rows: Ints, points: Floats) -> dict[str, Any]:
    """What only the data can say of a rubric's score, from each criterion's response and points."""
    return {"stray": scores.find_stray(rows, points)} | ({} if (points < 0).any() else {"scale": (0.0, 1.0)})


@dataclass(frozen=True, eq=False)
class Scoring:
    """Statistics that are about the same responses, and read the same of each."""

    field: Field
    statistics: Sequence[Statistic]
    key: ScoringKey
    subject: ClassVar[str] = "response"

    @property
    def against_gold(self) -> bool:
        return isinstance(self.key, AnswerKey)


def list_scorings(
    codebook: Codebook,
    field: Field,
    gold: AnswerKey,
    scored: Bools,
    extremes: Sequence[ArrayLike] = (),
    **details: Any,
) -> list[Scoring]:
    """Against gold, and then without. The first is left out where there is no gold, unless that leaves nothing.

    `details` replace those of the statistics without gold.
    """
    found = []
    if own := [replace(each, **details) for each in define_without_gold(codebook, field)]:
        found.append(Scoring(field, own, NoGold.of(scored, *(extremes or list_extremes(field)))))
    if (not found or gold.given.any()) and (own := define_against_gold(codebook, field)):
        found.insert(0, Scoring(field, own, gold.keep(scored)))
    return found


def pick_metric(scorings: Sequence[Scoring], key: str) -> Scoring:
    """With only that statistic."""
    found = {each.key: replace(own, statistics=[each]) for own in scorings for each in own.statistics}
    if key not in found:
        raise NotFound(f"There is no metric {key[:80]!r}. {suggest(key, found)}")
    return found[key]
