"""The random share of an overlap or confirm round: its terms, and how a draw marks it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from annotation.errors import NotFound, Refusal
from annotation.labels import MISSING, Ledger
from annotation.labels.columns import Mask, Positions
from annotation.messages import Option
from annotation.models import Round
from annotation.names import pick_mapper
from annotation.rounds.design import Draw, read_systems

_ADVICE = "Give one above 0 and at most 1, such as 0.25 or 25%."


def parse_share(text: str) -> float:
    """From `0.25`, `0,25` or `25%`. A bare 25 is left for `check_shares` to refuse, since 1 could be either."""
    number = text.strip().replace(",", ".")
    try:
        return float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise Refusal(f"{text[:80]!r} is not a share. {_ADVICE}") from None


def check_shares(round: Round, draw: Draw) -> None:
    if round.overlap is not None and round.confirm is not None:
        raise Refusal("A confirm round has a random share of its own, so it takes no overlap. Choose one of the two.")
    if (share := round.overlap if round.confirm is None else round.confirm) is None:
        return
    if not 0 < share <= 1:
        raise Refusal(f"{share:g} is not a share that can be coded again. {_ADVICE}")
    if round.purpose == Round.Purpose.PRACTICE:
        raise Refusal("Every coder gets the whole of a practice round, so it takes no share. Leave the share out.")
    if round.coders < 2:
        remedy = Option("Give --coders 2 or more", "Ask for 2 coders or more")
        others = f": the other {round.study.codebook.unit}s still get only one."
        raise Refusal("A second look takes a second coder. ", remedy, others)
    if round.confirm and not draw.mapper:
        remedy = Option("Name it with --mapper.", "Choose it under “Stratify to correct this mapper’s scores”.")
        raise Refusal("A confirm round compares the first coder with a mapper. ", remedy)


def pin_confirmed(ledger: Ledger, round: Round, draw: Draw) -> Draw:
    """A top-up of a confirm round checks the same version of the same mapper."""
    if not round.confirm:
        return draw
    try:
        pinned = pick_mapper(ledger.raters, round.mapper)
    except NotFound:
        raise Refusal(
            f"{round.name} confirms {round.mapper}, whose labels are gone. Import them again, or draw a new round."
        ) from None
    if draw.mapper and pick_mapper(ledger.raters, draw.mapper) != pinned:
        raise Refusal(
            f"{round.name} confirms {round.mapper}, and a top-up keeps the round's terms. "
            f"Name no mapper, or draw a new round for {draw.mapper}."
        )
    return replace(draw, mapper=round.mapper)


def _find_chance(share: float, size: int) -> float:
    """A draw too small for its share still marks one response."""
    return max(share, 1 / max(size, 1))


def mark_share(ledger: Ledger, round: Round, rows: Positions, seed: int | None) -> Mask:
    """A systematic sample of a random order within systems: the chance is equal, and each system gets its share."""
    marked = np.zeros(len(rows), bool)
    if round.share:
        # A stream of its own, even where an earlier draw had the same seed.
        random = np.random.default_rng([seed or 0, 1 + sum(len(each.draws) for each in ledger.rounds if each.share)])
        columns = (ledger.responses.condition, read_systems(ledger.responses))
        order = np.lexsort([random.random(len(rows)), *(np.array(c.names)[c.codes[rows]] for c in columns)])
        steps = random.random() + _find_chance(round.share, len(rows)) * np.arange(len(rows) + 1)
        marked[order] = np.diff(np.floor(steps)) > 0
    return marked


def list_marked_picks(
    ledger: Ledger, round: Round, draw: Draw, rows: Positions, marked: Mask
) -> tuple[Iterator[tuple[Any, ...]], tuple[str, ...]]:
    """The rows and the columns for `write_picks`."""
    chance, mapped = _find_chance(round.share or 0, len(rows)), defaultdict[int, dict[str, str]](dict)
    if round.confirm:
        fields = ledger.codebook.fields
        given = ledger.sparse_labels(fields, [pick_mapper(ledger.raters, draw.mapper)])
        kept = np.isin(given.rows, rows) & (given.values != MISSING)
        for row, number, value in zip(given.rows[kept].tolist(), given.fields[kept], given.values[kept], strict=True):
            mapped[row][fields[number].key] = fields[number].decode(value) if value >= 0 else ""  # a failure

    def describe(row: int, mark: bool) -> tuple[Any, ...]:
        copy = (json.dumps(mapped[row]), ledger.version.pk) if round.confirm else (None, None)
        return int(ledger.responses.ids[row]), None, "", mark, chance, *copy

    picks = sorted(zip(rows.tolist(), marked.tolist(), strict=True))
    return (describe(*pick) for pick in picks), ("marked", "chance", "mapped", "mapped_under_id")
