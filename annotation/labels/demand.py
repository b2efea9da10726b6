"""How many ratings the rounds ask of each response."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Codebook
from annotation.codebook.pooling import Pooling
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.labels.ratings import CurrentRatings
from annotation.labels.responses import Responses
from annotation.models import Exposure, Member, Pick, Release, Role, Round, Study
from annotation.storage.bulk import raw_batches


@dataclass(frozen=True)
class Request:
    """What one round asks. The arrays line up with the ledger's responses."""

    round: Round
    picked: Mask
    coders: Positions
    """0 for a response that it did not draw."""
    marked: Mask
    """In its random share."""
    chance: NDArray[np.float64]
    """Of being marked."""
    differing: Positions
    """The ids of the coders' current ratings that differ from that mapper."""


@dataclass(frozen=True)
class Demand:
    """What each response's most demanding round asks."""

    coders: Positions
    """0 outside a round, where one rating is enough."""
    fixed: Positions
    """Those that are asked for at once. A confirm round asks for the rest only after a first rating."""
    confirming: Mask
    """In a confirm round, where the number of ratings tells of the mapper's label."""
    majority: Mask
    stranded: Mask
    """It is short of ratings, and no one is left to give them."""


def differs(values: Mapping[str, str], mapped: Mapping[str, str | None], keys: Collection[str], book: Codebook) -> bool:
    """Whether a coder's answer differs from the mapper's in any of these fields, or the mapper labelled none.

    A field that is not the mapper's job is left to the random share.
    """
    pairs = ((key, code, mapped.get(key, code)) for key, code in values.items() if key in keys)
    return not mapped or any(code != other and book.field(key).differs(code, other or "") for key, code, other in pairs)


def load_requests(
    rounds: Sequence[Round],
    responses: Responses,
    ratings: CurrentRatings,
    coders: Positions,
    pooling: Pooling,
    scope: dict[str, object],
) -> dict[int, Request]:
    """By the round's id. `coders` are raters' ids."""
    picks, size = Pick.objects.filter(**scope), len(responses)
    (round_ids, response_ids), _ = load_columns(
        picks.filter(round__in=[round.pk for round in rounds] or [0]), ("round_id", "response_id")
    )
    keys_of, requests = cache(pooling.keys), {}
    for round in rounds:
        picked = responses.mask_of(response_ids[round_ids == round.pk])
        marked, unmapped, contested = np.zeros((3, size), bool)
        chance, expected, differing = np.zeros(size), {}, []
        for row, mark, own_chance, mapped, version in _read_marks(round, responses, scope):
            marked[row], chance[row] = mark, own_chance
            if round.confirm:
                expected[row] = {key: code for key, code in json.loads(mapped).items() if key in keys_of(version)}
                unmapped[row] = not any(expected[row].values())
        for pk, row, version, values in ratings.list_answers(coders, picked) if round.confirm else ():
            if differs(values, expected[row], keys_of(version), pooling.codebook):
                contested[row] = True
                differing.append(pk)
        asked = np.where(marked | unmapped | contested if round.share else picked, round.coders, picked)
        requests[round.pk] = Request(round, picked, asked, marked, chance, np.array(differing, np.int64))
    return requests


def _read_marks(
    round: Round, responses: Responses, scope: dict[str, object]
) -> Iterator[tuple[int, bool, float, str, int]]:
    if round.share:
        picks = Pick.objects.filter(round=round, **scope)
        for batch in raw_batches(picks.values_list("response_id", "marked", "chance", "mapped", "mapped_under_id")):
            rows = responses.rows_of(np.array([pick[0] for pick in batch], np.int64)).tolist()
            yield from ((row, *pick[1:]) for row, pick in zip(rows, batch, strict=True) if row >= 0)


def load_demand(
    study: Study,
    requests: Collection[Request],
    responses: Responses,
    rated: tuple[Positions, Positions],
    scope: dict[str, object],
) -> Demand:
    """`rated` pairs raters' ids with the ids of the responses that they have answered in full."""
    coders, fixed = np.zeros((2, len(responses)), np.int64)
    confirming, majority = np.zeros((2, len(responses)), bool)
    # The last to write wins: most coders, then unanimity.
    for request in sorted(requests, key=lambda request: request.round.rule == Round.Rule.UNANIMITY):
        if (round := request.round).purpose != Round.Purpose.PRACTICE:
            majority[request.picked & (request.coders >= coders)] = round.rule == Round.Rule.MAJORITY
            coders = np.maximum(coders, request.coders)
            fixed = np.maximum(fixed, request.picked if round.confirm else request.coders)
            confirming |= request.picked & bool(round.confirm)

    ended = Release.objects.filter(round__study=study, **scope).exclude(cause=Release.Cause.EXPIRED)
    (releasers, released), _ = load_columns(ended, ("coder_id", "response_id"))
    (viewers, seen), _ = load_columns(Exposure.objects.filter(coder__study=study, **scope), ("coder_id", "response_id"))
    team = find_team(study)
    active = [member.rater_id for member in team if not member.retired_at and not member.unblinded_at]
    who, rows = (
        np.concatenate([releasers, viewers, rated[0]]),
        responses.rows_of(np.concatenate([released, seen, rated[1]])),
    )
    out = np.unique((who * len(responses) + rows)[np.isin(who, active) & (rows >= 0)])
    someone_left = np.bincount(out % max(len(responses), 1), minlength=len(responses)) < len(active)
    # A team that is still too small is waiting for invitations, which is no dispute unless someone skipped.
    was_possible = (coders <= len(team)) | responses.mask_of(released)
    return Demand(coders, fixed, confirming, majority, stranded=(coders > 0) & was_possible & ~someone_left)


def find_team(study: Study) -> list[Member]:
    """Adjudicators and leads may code, but are counted on only once they have."""
    members = study.members.select_related("rater")
    return [m for m in members if m.role == Role.CODER or m.rater.ratings.filter(source=None).exists()]
